import { blobUrl, call, newId } from "./api.js";
import { h } from "./dom.js";
import { attempt, checkLength, confirmed, dialog } from "./parts.js";
import { restart } from "./session.js";
import { clearStorage } from "./storage.js";
import { language, t } from "./words.js";

const LONGEST_NAME = 80;
const LONGEST_ABOUT = 1000;

export const allowNotifications = () => window.Notification?.requestPermission();

export const modelNote = ({ model, small }) =>
  h(".note", {}, h("small", {}, t("model")), h("strong", {}, model), h("p", {}, t(small ? "smallModel" : "otherModel")));

const toggle = (label, checked, detail) =>
  h("label.row", {}, h("span", {}, label, detail && h("small", {}, detail)), h("input", { type: "checkbox", role: "switch", checked }));

export const outreachSwitch = (checked) => toggle(t("outreach"), checked, t("outreachHow"));

const choice = (label, options, value) =>
  h("label.row", {}, label, h("select", {}, options.map(([key, text]) => new Option(text, key, false, key === value))));

// Gives the field's text if it was changed here, and else undefined, so that another tab's edit stands.
function editOf(field, limit) {
  const before = field.value.trim(); // as the field has it: it drops or changes line breaks
  return () => {
    const text = field.value.trim();
    if (text === before) return undefined;
    if ([...text].length > limit) field.focus();
    checkLength(text, limit);
    return text;
  };
}

export async function openSettings(abilities) {
  const profile = await call("GET", "me");
  const zones = [...new Set([profile.timezone ?? "", "UTC", ...Intl.supportedValuesOf("timeZone")])];
  const hours = profile.quiet_hours ?? { start: "22:00", end: "08:00" };
  const time = (label, value) => h("label", {}, label, h("input", { type: "time", required: true, value }));
  const name = h("input", { value: profile.name ?? "", autocomplete: "nickname", dir: "auto" });
  const about = h("textarea", { value: profile.about ?? "", placeholder: t("aboutHow"), rows: 3, dir: "auto" });
  const [newName, newAbout] = [editOf(name, LONGEST_NAME), editOf(about, LONGEST_ABOUT)];
  const fields = {
    name: h("label.row", {}, t("yourName"), name),
    about: h("label.field", {}, t("about"), about),
    language: choice(t("language"), [["en", "English"], ["zh", "中文"]], language),
    theme: choice(t("theme"), [["", t("auto")], ["light", t("light")], ["dark", t("dark")]], localStorage.theme),
    zone: choice(t("timezone"), zones.map((zone) => [zone, zone.replaceAll("_", " ")]), profile.timezone ?? ""),
    outreach: outreachSwitch(profile.outreach),
    quiet: toggle(t("quiet"), Boolean(profile.quiet_hours)),
  };
  const [start, end] = [time(t("from"), hours.start), time(t("until"), hours.end)];

  const save = attempt(async (event) => {
    event.preventDefault();
    const outreach = fields.outreach.control.checked;
    if (outreach) allowNotifications();
    await call("PATCH", "me", {
      name: newName(),
      about: newAbout(),
      timezone: fields.zone.control.value || null,
      ...(fields.language.control.value !== language && { language: fields.language.control.value }),
      outreach,
      quiet_hours: fields.quiet.control.checked ? { start: start.control.value, end: end.control.value } : null,
    });
    document.documentElement.dataset.theme = localStorage.theme = fields.theme.control.value;
    localStorage.language = fields.language.control.value;
    if (localStorage.language !== language) location.reload();
    box.close();
  });
  const download = attempt(async () => h("a", { href: await blobUrl("me/export"), download: "openher.json" }).click());
  const erase = attempt(async () => {
    if (!(await confirmed(t("erase"), t("eraseSure")))) return;
    const { everos } = await call("DELETE", "me");
    localStorage.erasure = newId(); // other tabs follow
    await leaveNothing();
    const remark = { pending: "erasePending", "unreachable, not erased": "notErased" }[everos];
    if (remark) alert(t(remark));
    restart();
  });
  const signOut = async () => {
    localStorage.removeItem("token"); // other tabs follow
    await leaveNothing();
    restart();
  };

  const box = dialog(t("settings"),
    h("form", { onsubmit: save }, Object.values(fields), h(".hours", {}, start, end), h(".buttons", {}, h("button.primary", {}, t("save")))),
    modelNote(abilities),
    h(".buttons.spread", {},
      h("button", { onclick: download }, t("export")),
      h("button.danger", { onclick: erase }, t("erase")),
      h("button", { onclick: signOut }, t("signOut"))));
}

async function leaveNothing() {
  await clearStorage();
  const worker = await navigator.serviceWorker?.getRegistration();
  for (const notification of (await worker?.getNotifications?.()) ?? []) notification.close();
}
