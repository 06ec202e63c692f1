// What she remembers: search it, add to it, correct it, or have her forget.
import { beingPath, call } from "./api.js";
import { h, iconButton } from "./dom.js";
import { attempt, confirmed, reportRemoval, rewrite } from "./parts.js";
import { finishRemoval } from "./related.js";
import { remindersSection } from "./reminders.js";
import { dayOf, nameOf, t } from "./words.js";

const TYPING_PAUSE_MS = 200;
const LONGEST_MEMORY = 500;

function labelOf(persona, kind, category) {
  if (!category) return t(`kind_${kind}`);
  const outdated = kind === "past" && ["wish", "her_life"].includes(category); // no other is ever replaced
  return t(`${outdated ? "past" : "category"}_${category}`, nameOf(persona));
}

export function memoryPanel(persona, connection, signal) {
  const list = h("ul.memories", { "aria-live": "polite" });
  let pause;
  const search = h("input", {
    type: "search",
    placeholder: t("search"),
    "aria-label": t("search"),
    oninput: () => (clearTimeout(pause), (pause = setTimeout(refresh, TYPING_PAUSE_MS))),
  });

  const refresh = attempt(async () => {
    const q = search.value.trim();
    const { memories } = await call("GET", `${beingPath(persona, "memories")}?${new URLSearchParams({ q })}`);
    if (q !== search.value.trim()) return;
    list.replaceChildren(...(memories.length ? memories.map(item) : [h("li.quiet", {}, t(q ? "noMatches" : "noMemories"))]));
  });

  async function followUp(outcome) {
    const showChanges = () => (refresh(), connection.report({ type: "forgotten" }));
    showChanges();
    await finishRemoval(persona, outcome, "forget");
    if (outcome.related) showChanges();
  }

  function item({ id, kind, category, text, at }) {
    const path = beingPath(persona, "memories", id);
    const correct = attempt(async () => {
      let outcome;
      await rewrite(t("correct"), text, LONGEST_MEMORY, async (better) => (outcome = await call("PATCH", path, { text: better })));
      if (outcome) await followUp(outcome);
    });
    const forget = attempt(async () => {
      if (await confirmed(t("forget"), t("forgetSure"))) await followUp(await call("DELETE", path));
    });
    return h(`li.note.${kind}`, {}, h("p", { dir: "auto" }, text),
      h("footer", {}, h("small", {}, `${labelOf(persona, kind, category)} · ${dayOf(at)}`), iconButton("edit", t("correct"), correct), iconButton("trash", t("forget"), forget)));
  }

  const keep = attempt(async () => {
    const save = (text) => call("POST", beingPath(persona, "memories"), { text });
    if (!(await rewrite(t("keepWhat", nameOf(persona)), "", LONGEST_MEMORY, save))) return;
    search.value = ""; // or it might hide the new one
    await refresh();
  });

  const title = t("startOver", nameOf(persona));
  const startOver = attempt(async () => {
    if (await confirmed(title, t("startOverSure"))) await call("DELETE", beingPath(persona)).then(reportRemoval).then(refresh);
  });
  refresh();
  return h(".panel", {}, search, remindersSection(persona, connection, signal),
    h("section", {}, h(".heading", {}, h("h3", {}, t("memories")), h("button", { onclick: keep }, t("keep"))), list),
    h("button.danger", { onclick: startOver }, title));
}
