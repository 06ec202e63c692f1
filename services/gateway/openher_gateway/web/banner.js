// Says why the model cannot answer yet, and how far it is, for as long as that lasts.
import { call } from "./api.js";
import { h } from "./dom.js";
import { signedIn } from "./session.js";
import { language, t } from "./words.js";

const WORKING = ["downloading", "preparing", "loading"];
const WORKING_POLL_MS = 1000;
const WAITING_POLL_MS = 3000;

// Changed in place, so that a screen reader hears each step once and not each figure.
export function statusView() {
  const title = h("span", { role: "status" });
  const detail = h("small", { dir: "auto" });
  const bar = h("progress");
  function update({ state, progress, message }) {
    const working = WORKING.includes(state);
    const known = typeof progress === "number";
    const step = t(`model_${state}`);
    if (title.textContent !== step) title.textContent = bar.ariaLabel = step;
    // The server's words are English. While it works, they stand in for ours or are left out.
    const inFull = working && language === "en" && message;
    title.classList.toggle("unseen", Boolean(inFull));
    const percent = known ? `${Math.floor(progress * 100)}%` : "";
    detail.textContent = working && !inFull ? percent : message;
    bar.hidden = !working;
    if (known) bar.value = progress;
    else bar.removeAttribute("value");
  }
  return Object.assign(h(".status", {}, h("p", {}, title, " ", detail), bar), { update });
}

export const banner = h(".banner", { hidden: true });
const view = statusView();
let abilities, timer, asking;

// Keeps `shared` up to date, since a smaller model may take the place of the one that it names.
export function watchModel(shared) {
  abilities = shared;
  signedIn.addEventListener("abort", draw);
  draw();
}

export async function refreshBanner() {
  if (asking) return;
  asking = true;
  Object.assign(abilities, await call("GET", "abilities").catch(() => ({})));
  asking = false;
  draw();
}

function draw() {
  const { status } = abilities;
  clearTimeout(timer);
  banner.hidden = signedIn.aborted || status.state === "ready";
  if (banner.hidden) return banner.replaceChildren();
  if (!banner.firstChild) banner.append(view);
  view.update(status);
  timer = setTimeout(refreshBanner, WORKING.includes(status.state) ? WORKING_POLL_MS : WAITING_POLL_MS);
}
