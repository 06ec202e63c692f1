// A conversation, with the view into her and her memory beside it.
import { composer } from "./composer.js";
import { h, icon, iconButton } from "./dom.js";
import { memoryPanel } from "./memory.js";
import { bubble } from "./message.js";
import { mindPanel } from "./mind.js";
import { attempt, portrait } from "./parts.js";
import { Thread } from "./thread.js";
import { inOurs, nameOf, t } from "./words.js";

const failure = (message, ...buttons) => h("li.notice", {}, h("p", { dir: "auto", role: "alert" }, message), buttons);

export function chat(persona, connection, abilities, signal) {
  const name = nameOf(persona);
  const thread = new Thread(connection, signal);
  const { outbox } = connection;
  const status = h("p", { role: "status" });
  const announcer = h(".unseen", { "aria-live": "polite" });
  const dots = h("li.being", { "aria-hidden": true }, h("p.bubble.dots", {}, h("i"), h("i"), h("i")));
  const [hers, mine, errors] = [h("ol.messages"), h("ol.messages.unsent"), h("ol.messages")];
  const intro = h(".intro", {}, portrait(persona), h("p", {}, inOurs(persona.bio)));
  const scroller = h(".scroller", { tabIndex: 0, role: "region", "aria-label": name },
    h(".column", {}, thread.more, intro, thread.list, mine, hers, errors));
  let preview;

  function send(fields) {
    outbox.add(fields);
    scroller.scrollTop = 0; // the bottom: it is laid out from there, so new words never move it
  }

  function unsentItems(entry) {
    const { id, text, file, error, accepted } = entry;
    const label = file && t(file.type.startsWith("image/") ? "photo" : "voice");
    const item = h("li.user", {}, bubble([label, text].filter(Boolean).join(": ")));
    const discard = h("button", { onclick: () => outbox.remove(id) }, t("discard"));
    if (error) return [item, failure(error.message, h("button", { onclick: () => outbox.send(entry) }, t("retry")), discard)];
    if (file) return [item, h("li.notice", {}, t("sending"))];
    return connection.offline && !accepted ? [item, h("li.notice", {}, t("notSent"))] : [item];
  }

  // Drawn only on a change, so that a button keeps the focus and an alert is read once.
  let drawn;
  function showUnanswered() {
    const { error, offline } = connection;
    for (const { id } of outbox.entries) if (thread.get(id)) outbox.remove(id); // it had arrived after all
    const unsent = outbox.entries;
    const failed = error && thread.get(error.id);
    const now = [offline, error, failed, ...unsent];
    if (drawn?.length === now.length && now.every((each, index) => each === drawn[index])) return;
    drawn = now;
    mine.replaceChildren(...unsent.flatMap(unsentItems));
    // An error that names her reply is a failed Regenerate: her words must never be sent as the user's.
    const retry = error?.retryable && failed?.role === "user"
      && h("button", { onclick: () => connection.say(failed.id, failed.text) }, t("retry"));
    // The banner has the progress, which in the error's own words would soon be stale.
    const mark = error?.code === "model_loading" ? failure(t("willAnswer", name)) : error && failure(error.message, retry);
    errors.replaceChildren(...(error && (failed || !error.id) ? [mark] : []));
  }

  function showTyping(active) {
    status.textContent = t(connection.offline ? "offline" : active ? "typing" : "ai");
    if (!active) preview = undefined;
    if (!preview) hers.replaceChildren(...(active ? [dots] : []));
  }

  const reload = attempt(async () => {
    await thread.load({ afresh: true });
    showUnanswered();
  });
  const reconcile = () => thread.reconcile().then(showUnanswered, () => {});
  const handlers = {
    ready() {
      showTyping(false);
      if (thread.list.firstChild) reconcile();
      else reload();
    },
    offline: () => (status.textContent = t("offline")),
    typing: ({ active }) => showTyping(active),
    delta({ text, draft }) {
      if (preview?.draft !== draft) {
        preview = Object.assign(bubble(""), { draft });
        hers.replaceChildren(h("li.being", { "aria-hidden": true }, preview));
      }
      preview.append(text);
    },
    message(message) {
      if (message.role === "being") showTyping(false);
      if (message.role !== "user") announcer.textContent = message.text;
      thread.put([message]);
    },
    media: ({ id, media }) => thread.get(id) && thread.put([{ ...thread.get(id), media }]),
    deleted({ ids }) {
      thread.remove(ids);
      if (thread.list.firstChild) reconcile(); // others may have been hidden from her with them
    },
    reload,
    forgotten: reconcile,
    error: ({ code }) => code === "reload" && reload(),
  };
  connection.addEventListener("frame", ({ detail }) => {
    handlers[detail.type]?.(detail);
    showUnanswered();
  }, { signal });
  outbox.addEventListener("change", showUnanswered, { signal });
  showUnanswered();
  showTyping(connection.typing);
  if (connection.ready) reload();

  const side = h("aside", { hidden: true, onkeydown: ({ key }) => key === "Escape" && opened.click() });
  let opened, closing;
  function panelButton(symbol, title, panel) {
    const button = iconButton(symbol, title, () => {
      closing?.abort();
      opened?.setAttribute("aria-expanded", false);
      opened = opened === button ? undefined : button;
      side.hidden = !opened;
      if (!opened) return button.focus();
      closing = new AbortController();
      button.ariaExpanded = true;
      side.ariaLabel = title;
      const close = iconButton("close", t("close"), () => button.click());
      side.replaceChildren(h("header", {}, h("h2", {}, title), close), panel(persona, connection, AbortSignal.any([signal, closing.signal])));
      close.focus();
    }, { "aria-expanded": false });
    return button;
  }

  const header = h("header", {},
    h("a.round.back", { href: "#/", "aria-label": t("back") }, icon("back")),
    portrait(persona), h(".who", {}, h("h1", {}, name), status),
    panelButton("mind", t("mind", name), mindPanel),
    panelButton("memory", t("memory", name), memoryPanel));
  return h(".talk", {}, h("section.chat", {}, header, scroller, composer(persona, abilities, { send, signal }), announcer), side);
}
