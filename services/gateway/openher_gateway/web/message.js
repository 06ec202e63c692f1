// One message, with its media and what can be done to it.
import { askAge } from "./age.js";
import { beingPath, blobUrl, call } from "./api.js";
import { h, iconButton } from "./dom.js";
import { attempt, confirmed, explain, rewrite } from "./parts.js";
import { finishRemoval } from "./related.js";
import { nameOf, t, timeOf } from "./words.js";

export const LONGEST_MESSAGE = 16_000;
export const bubble = (text) => h("p.bubble", { dir: "auto" }, text);

export function messageItem(connection, message, signal) {
  const { persona } = connection;
  const { id, role, text, modality, at } = message;
  const item = Object.assign(h(`li.${role}.${message.notice ?? ""}`), { message });
  if (role === "notice") return item.append(h("p", { dir: "auto", role: message.notice === "crisis" ? "alert" : null }, text)), item;

  const path = beingPath(persona, "messages", id);
  const thought = h("p.thought", { hidden: true, role: "status" });
  const actions = {
    thought: async ({ currentTarget }) => {
      if (thought.hidden) thought.textContent = (await call("GET", beingPath(persona, "monologues", id))).monologue || t("noThought");
      thought.hidden = !thought.hidden;
      currentTarget.ariaExpanded = !thought.hidden;
    },
    regenerate: async ({ currentTarget }) => {
      currentTarget.disabled = true;
      await regenerate(connection, id);
      currentTarget.disabled = false;
    },
    edit: () => rewrite(t("edit"), text, LONGEST_MESSAGE, (better) => edit(connection, id, better)),
    delete: async () => (await confirmed(t("delete"), t("deleteSure"))) && finishRemoval(persona, await call("DELETE", path), "delete"),
  };
  const button = (name, icon) => {
    const made = iconButton(icon, t(name), attempt(actions[name]));
    made.classList.add(name);
    if (name === "thought") made.ariaExpanded = false;
    return made;
  };
  const lines = modality === "split" ? text.split("\n").filter((line) => line.trim()) : [text];
  const tools = role === "user"
    ? [modality === "text" && button("edit", "edit")]
    : [button("thought", "thought"), message.reply_to.length > 0 && button("regenerate", "redo")];
  item.tabIndex = -1; // a tap brings up its tools
  item.append(
    h("span.unseen", {}, `${role === "user" ? t("you") : nameOf(persona)}: `),
    h(".body", {}, thought, message.media && media(persona, message, signal), text !== "📷" || !message.media ? lines.map(bubble) : [],
      message.hidden && h("small", {}, t("hidden", nameOf(persona)))),
    h(".tools", {}, h("time", { dateTime: at }, timeOf(at)), tools, button("delete", "trash")),
  );
  return item;
}

// A failure is shown where the socket's report of it goes, so that it is told once.
async function regenerate(connection, id) {
  try {
    await call("POST", beingPath(connection.persona, "regenerate"));
  } catch (error) {
    connection.report({ type: "error", id, message: explain(error) });
    if (error.code === "confirm_age" && (await askAge(error.message))) await regenerate(connection, id);
  }
}

// Resolves once the new words are safe, which is long before her reply ends the call.
async function edit(connection, id, text) {
  const done = new AbortController();
  const stored = new Promise((resolve) => connection.addEventListener("frame", ({ detail }) => {
    if (detail.role === "user" && detail.text === text) resolve();
  }, { signal: done.signal }));
  try {
    await Promise.race([stored, call("PATCH", beingPath(connection.persona, "messages", id), { text })]);
  } catch (error) {
    const { code, message } = error;
    if (code !== "confirm_age" && code !== "unauthorized") throw error;
    // It goes once they have answered, or signed in again.
    connection.outbox.add({ text, replaces: id, error: code === "confirm_age" && { code, message } });
    if (code === "confirm_age") askAge(message);
  } finally {
    done.abort();
  }
}

function media(persona, { id, modality, media: { status, synthetic } }, signal) {
  if (status === "failed") return null;
  if (status === "pending") return h("p.making", {}, t("pending", t(modality)));
  const player = modality === "photo"
    ? h("img", { alt: t("photo") })
    : h("audio", { controls: true, "aria-label": t("voice") });
  const figure = h("figure", {}, player, synthetic && h("figcaption", {}, t("synthetic")));
  blobUrl(beingPath(persona, "media", id)).then((url) => {
    player.src = url;
    signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  }, () => figure.remove());
  return figure;
}
