// One being's WebSocket. It reconnects and resumes.
import { stopMinor } from "./age.js";
import { call } from "./api.js";
import { Outbox } from "./outbox.js";
import { signedIn, token } from "./session.js";

const STALE_AFTER_MS = 20_000;
const REFUSED = 1008;

export class Connection extends EventTarget {
  #socket;
  #retry;
  #failures = 0;
  #after = null;
  #revision = null;
  #helpline;
  ready = false;
  offline = false;
  typing = false;
  error; // why she has not answered, until she tries again

  constructor(persona, unsent) {
    super();
    this.persona = persona;
    this.outbox = new Outbox(this, unsent);
    this.#open();
    let hiddenAt;
    signedIn.addEventListener("abort", () => this.#close());
    addEventListener("online", () => this.#open());
    document.addEventListener("visibilitychange", () => {
      // After a phone has slept, a socket can look open and be dead.
      if (document.hidden) hiddenAt = Date.now();
      else if (!this.ready || Date.now() - hiddenAt > STALE_AFTER_MS) this.#open();
    });
  }

  say(id, text) {
    if (this.ready) this.#socket.send(JSON.stringify({ type: "say", id, text }));
  }

  // Tells this tab's listeners of something that was learned over HTTP.
  report(frame) {
    this.#receive(frame);
  }

  #close() {
    clearTimeout(this.#retry);
    if (this.#socket) Object.assign(this.#socket, { onclose: null, onmessage: null }).close();
    this.ready = false;
  }

  #open() {
    this.#close();
    if (signedIn.aborted) return;
    let doubted = false;
    const url = new URL(`v1/beings/${encodeURIComponent(this.persona.id)}/ws`, location);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = (this.#socket = new WebSocket(url));
    socket.onopen = () =>
      socket.send(
        JSON.stringify({ type: "hello", token, after: this.#after, revision: this.#revision }),
      );
    socket.onmessage = (event) => {
      const frame = JSON.parse(event.data);
      if (frame.code === "unauthorized") {
        // A late hello is refused in the same words as an expired token, so HTTP settles which.
        doubted = true;
        call("GET", "me").catch(() => {});
      } else if (frame.type === "error" && frame.retryable && !frame.id) {
        // The gateway is busy or leaving, and closes next. Reconnecting is the whole answer.
      } else this.#receive(frame);
    };
    socket.onclose = (event) => {
      this.ready = false;
      if (event.code === REFUSED && !doubted) return;
      this.#receive({ type: "offline" });
      // Spread out, so that all who lost one gateway do not reach the next together.
      const wait = Math.min(800 * 2 ** this.#failures++, 10_000) * (0.25 + Math.random());
      this.#retry = setTimeout(() => this.#open(), wait);
    };
  }

  #receive(frame) {
    if (frame.type === "offline") Object.assign(this, { offline: true, typing: false });
    if (frame.type === "ready") {
      Object.assign(this, { ready: true, offline: false, typing: false });
      this.#failures = 0;
      this.#after ??= frame.seq;
      this.#revision = frame.revision ?? this.#revision;
    }
    const outdated = frame.type === "ready" || frame.type === "reload" || frame.type === "accepted"
      || frame.role === "being" || frame.active || frame.ids?.includes(this.error?.id);
    if (outdated) this.error = undefined;
    if (frame.type === "error" && frame.code !== "reload") this.error = frame;
    if (frame.type === "message") this.#after = frame.seq;
    if (frame.type === "reload" || frame.code === "reload") this.#after = frame.started_over ? 0 : null;
    if (frame.type === "typing") this.typing = frame.active;
    this.dispatchEvent(new CustomEvent("frame", { detail: frame }));
    if (frame.notice === "crisis") this.#helpline = frame.text;
    if (frame.code === "minor") stopMinor(frame.message, this.#helpline).catch(() => {});
  }
}
