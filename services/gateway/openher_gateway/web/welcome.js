// The screens before the first conversation.
import { call } from "./api.js";
import { banner, statusView } from "./banner.js";
import { h } from "./dom.js";
import { attempt, confirmed } from "./parts.js";
import { allowNotifications, modelNote, openSettings, outreachSwitch } from "./settings.js";
import { t } from "./words.js";

function show(title, ...content) {
  const heading = h("h1", { tabIndex: -1 }, title);
  document.body.replaceChildren(banner, h("main.sheet", {}, h("img", { src: "web/icon.svg", alt: "" }), heading, ...content));
  document.title = "OpenHer";
  heading.focus();
}

export function signIn(cause) {
  const field = h("input", { required: true, "aria-label": t("link"), placeholder: t("link") });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = `token=${field.value.trim().split("token=").at(-1)}`;
  };
  show(t("signIn"), h("p", {}, cause, " ", t("signInHow")), h("form", { onsubmit }, field, h("button.primary", {}, t("signIn"))));
}

export function unreachable() {
  show(t("unreachable"), h("button.primary", { onclick: () => location.reload() }, t("retry")));
}

// A first start downloads before it can sign anyone in. The address keeps its token until the reload.
export async function starting(status) {
  const view = statusView();
  show(t("starting"), h("p", {}, t("startingHow")), view);
  for (let failures = 0; status; ) {
    view.update(status);
    await new Promise((resolve) => setTimeout(resolve, 500));
    try {
      status = (await (await fetch("readyz")).json()).starting;
      failures = 0;
    } catch {
      if (++failures > 3) return unreachable(); // one can fail as the gateway takes over
    }
  }
  location.reload();
}

export function adultsOnly(abilities, helpline) {
  const link = h("a", { href: "https://findahelpline.com", target: "_blank", rel: "noreferrer" }, "findahelpline.com");
  show("OpenHer", h("p", {}, t("adultsOnly")), helpline && h("p.note", {}, helpline), h("p", {}, t("findHelp"), link),
    h("button", { onclick: attempt(() => openSettings(abilities)) }, t("settings")));
}

export function welcome(profile, abilities) {
  return new Promise((resolve) => {
    const outreach = outreachSwitch(profile.outreach);
    const begin = attempt(async () => {
      const allowed = outreach.control.checked;
      if (allowed) allowNotifications();
      const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
      if (!profile.timezone) await call("PATCH", "me", { timezone }).catch(() => {}); // it may be unknown
      resolve(await call("PATCH", "me", { adult: true, outreach: allowed }));
    });
    const adult = () => show(t("welcome"), modelNote(abilities), outreach, h("button.primary", { onclick: begin }, t("begin")));
    const minor = attempt(async () => {
      if (await confirmed(t("minor"), t("minorSure"))) resolve(await call("PATCH", "me", { adult: false }));
    });
    show(t("welcome"), h("p", {}, t("whatItIs")),
      h("button.primary", { onclick: adult }, t("adult")), h("button", { onclick: minor }, t("minor")));
  });
}
