// What she is to write about at a set time. Times are the device's, like all that the client shows.
import { beingPath, call, Problem } from "./api.js";
import { h, iconButton } from "./dom.js";
import { ask, attempt, checkLength } from "./parts.js";
import { dayOf, t, timeOf } from "./words.js";

const LONGEST_REMINDER = 500;
const HOUR_MS = 3_600_000;
const FURTHEST_MS = 3652 * 24 * HOUR_MS;
// After these, one may have been set, sent or removed.
const OUTDATING = ["ready", "deleted", "reload", "forgotten"];

// A moment as a datetime-local field has it.
const onTheClock = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

export function remindersSection(persona, connection, signal) {
  const list = h("ul", { "aria-live": "polite" });
  let asked = 0;
  let drawn;

  const refresh = attempt(async () => {
    const turn = ++asked;
    const { reminders } = await call("GET", beingPath(persona, "reminders"));
    // Drawn only on a change, so that a button keeps the focus while she talks.
    const now = JSON.stringify(reminders);
    if (turn !== asked || now === drawn) return;
    drawn = now;
    const focused = list.contains(document.activeElement);
    list.replaceChildren(...(reminders.length ? reminders.map(item) : [h("li.quiet", {}, t("noReminders"))]));
    if (focused) adder.focus();
  });

  function item({ id, text, at }) {
    const remove = () => call("DELETE", beingPath(persona, "reminders", id)).catch((error) => {
      if (error.status !== 404) throw error; // else it was sent or cancelled meanwhile
    });
    const cancel = async () => {
      if (await ask(t("cancelReminder"), h("p.note", { dir: "auto" }, text), t("remove"), remove)) refresh();
    };
    return h("li.note", {}, h("p", { dir: "auto" }, text),
      h("footer", {}, h("small", {}, h("time", { dateTime: at }, `${dayOf(at)} · ${timeOf(at)}`)), iconButton("trash", t("cancelReminder"), cancel)));
  }

  async function add() {
    const now = Date.now();
    const what = h("textarea", { required: true, autofocus: true, rows: 3, dir: "auto" });
    const when = h("input", {
      type: "datetime-local",
      required: true,
      min: onTheClock(now),
      max: onTheClock(now + FURTHEST_MS),
      value: onTheClock(now + HOUR_MS),
    });
    const fields = [h("label.field", {}, t("remindOf"), what), h("label.field", {}, t("when"), when)];
    const added = await ask(t("addReminder"), fields, t("save"), async () => {
      const reminder = { text: what.value.trim(), at: new Date(when.value).toISOString() };
      if (!reminder.text) throw new Problem(t("blankReminder"));
      checkLength(reminder.text, LONGEST_REMINDER);
      what.readOnly = when.readOnly = true;
      await call("POST", beingPath(persona, "reminders"), reminder).finally(() => (what.readOnly = when.readOnly = false));
    });
    if (added) refresh();
  }

  const adder = h("button", { onclick: add }, t("addReminder"));
  connection.addEventListener("frame", ({ detail }) => {
    if (detail.role === "being" || OUTDATING.includes(detail.type)) refresh();
  }, { signal });
  refresh();
  return h("section.reminders", {}, h(".heading", {}, h("h3", {}, t("reminders")), adder), list);
}
