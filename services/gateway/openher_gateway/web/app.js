// Signs in, keeps a socket to everyone the user has met, and shows the screen that the address names.
import { ageAnswers } from "./age.js";
import { call, request } from "./api.js";
import { banner, refreshBanner, watchModel } from "./banner.js";
import { chat } from "./chat.js";
import { Connection } from "./connection.js";
import { h, icon, iconButton } from "./dom.js";
import { attempt, portrait, toast } from "./parts.js";
import { beginSession, ownerOf, signedIn } from "./session.js";
import { openSettings } from "./settings.js";
import { clearStorage, readUnsent } from "./storage.js";
import { adultsOnly, signIn, starting, unreachable, welcome } from "./welcome.js";
import { inOurs, language, nameOf, t } from "./words.js";

document.documentElement.lang = language;
document.documentElement.dataset.theme = localStorage.theme ?? "";
navigator.serviceWorker?.register("worker.js");

const connections = new Map();
const unread = new Set();
const rail = h("nav.rail", { "aria-label": t("everyone") });
const main = h("main");
let personas, abilities, current, leaving, unsent;
const unsentTo = (persona) => unsent.filter((entry) => entry.persona === persona.id);

function connectionTo(persona) {
  if (!connections.has(persona.id)) {
    const connection = new Connection(persona, unsentTo(persona));
    connection.addEventListener("frame", ({ detail }) => detail.role === "being" && announce(persona, detail));
    connection.addEventListener("frame", ({ detail }) => ["error", "ready"].includes(detail.type) && refreshBanner());
    connections.set(persona.id, connection);
  }
  return connections.get(persona.id);
}

async function announce(persona, message) {
  if (persona === current && !document.hidden) return;
  if (persona !== current && !unread.has(persona.id)) {
    unread.add(persona.id);
    // Marked in place: drawing the screen again would lose its focus and scroll.
    for (const link of document.querySelectorAll("a")) if (link.hash === linkTo(persona)) link.append(dot(persona));
  }
  if (window.Notification?.permission !== "granted") return;
  const worker = await navigator.serviceWorker.ready;
  worker.showNotification(nameOf(persona), { body: message.text, tag: persona.id, icon: "web/icon-192.png" });
}

const linkTo = (persona) => `#/${encodeURIComponent(persona.id)}`;
const dot = (persona) => unread.has(persona.id) && h("span.dot", { role: "img", "aria-label": t("unread") });
const settingsButton = () => iconButton("settings", t("settings"), attempt(() => openSettings(abilities)));

function drawRail() {
  const known = personas.filter((persona) => connections.has(persona.id));
  rail.replaceChildren(
    h("a.round", { href: "#/", title: t("everyone"), "aria-label": t("everyone") }, icon("everyone")),
    h(".known", {}, known.map((persona) =>
      h("a", { href: linkTo(persona), title: nameOf(persona), "aria-current": persona === current },
        portrait(persona), h("span.unseen", {}, nameOf(persona)), dot(persona)))),
    settingsButton(),
  );
}

function gallery() {
  const first = (persona) => 2 * connections.has(persona.id) + (persona.id === "luna");
  const cards = personas.toSorted((a, b) => first(b) - first(a)).map((persona) =>
    h("li", {}, h("a.card", { href: linkTo(persona) }, portrait(persona), dot(persona),
      h("h2", {}, nameOf(persona), h("small", {}, [persona.age, persona.mbti].filter(Boolean).join(" · "))),
      h("p", {}, inOurs(persona.bio)),
      h(".tags", {}, (inOurs(persona.tags) ?? []).slice(0, 3).map((tag) => h("span", {}, tag))))));
  return h("section.gallery", {},
    h("header", {}, h("", {}, h("h1", {}, t("gallery")), h("p", {}, t("galleryHow"))), settingsButton()),
    h("ul", {}, cards));
}

function route() {
  leaving?.abort();
  leaving = new AbortController();
  current = personas.find((persona) => linkTo(persona) === location.hash);
  unread.delete(current?.id);
  document.title = current ? `${nameOf(current)} · OpenHer` : "OpenHer";
  main.replaceChildren(current ? chat(current, connectionTo(current), abilities, leaving.signal) : gallery());
  drawRail();
  if (matchMedia("(pointer: fine)").matches) main.querySelector("textarea")?.focus();
}

const linkedToken = () => new URLSearchParams(location.hash.slice(1)).get("token");

// A link's token replaces the stored one only once the server has accepted it. Returns why it did not.
async function followLink() {
  const candidate = linkedToken()?.trim();
  if (candidate === undefined) return;
  let refusal;
  try {
    if (ownerOf(candidate)) await request("GET", "me", undefined, candidate);
    else refusal = t("damagedLink");
  } catch (error) {
    if (error.status !== 401) throw error;
    refusal = error.message;
  }
  if (!refusal) localStorage.token = candidate;
  history.replaceState(null, "", location.pathname);
  return refusal;
}

function followAgeAnswer({ detail: { adult, helpline } }) {
  if (adult) return connections.forEach(({ outbox }) => outbox.flush());
  for (const { outbox } of connections.values()) outbox.entries.forEach(({ id }) => outbox.remove(id));
  leaving.abort();
  adultsOnly(abilities, helpline);
}

async function start() {
  addEventListener("hashchange", () => linkedToken() === null || location.reload());
  let profile, refusal;
  signedIn.addEventListener("abort", () => {
    leaving?.abort();
    signIn(refusal ?? signedIn.reason);
  });
  try {
    refusal = await followLink();
    beginSession();
    [profile, { personas }, abilities] = await Promise.all(["me", "personas", "abilities"].map((path) => call("GET", path)));
  } catch (error) {
    if (error.starting) return starting(error.starting);
    return signedIn.aborted || unreachable();
  }
  watchModel(abilities);
  if (!personas.some((persona) => persona.met) && profile.adult === null) await clearStorage(); // erased from another device
  if (profile.adult === null) profile = await welcome(profile, abilities);
  unsent = await readUnsent();
  if (signedIn.aborted) return;
  if (profile.adult) {
    personas.filter((persona) => persona.met || unsentTo(persona).length).forEach(connectionTo);
    document.body.replaceChildren(banner, rail, main);
    addEventListener("hashchange", route, { signal: signedIn });
    ageAnswers.addEventListener("answer", followAgeAnswer);
    route();
  } else adultsOnly(abilities);
  if (refusal) toast(t("stillSignedIn", refusal));
  refusal = undefined;
}

start();
