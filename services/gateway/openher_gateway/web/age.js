// The question that the server's `confirm_age` calls for.
import { call } from "./api.js";
import { h } from "./dom.js";
import { attempt, confirmed, dialog } from "./parts.js";
import { t } from "./words.js";

// Fires "answer", with { adult, helpline }, once the server has stored one.
export const ageAnswers = new EventTarget();
let asking;

// The server's words are any helpline, then its question. Words that are not recognised are shown whole.
const SERVERS_QUESTION = /(This companion is only for adults\.|这个陪伴服务只面向成年人。).*/;

// Resolves to whether they said that they are an adult. `said` is the error's message.
export function askAge(said) {
  const helpline = said.replace(SERVERS_QUESTION, "").trim();
  asking ??= openQuestion();
  if (helpline) Object.assign(asking.helpline, { textContent: helpline, hidden: false });
  return asking.answered;
}

// The server has stopped them. What it `said` stays in view, with any helpline that it gave before.
export async function stopMinor(said, earlier = "") {
  if ((await call("GET", "me")).adult !== false) return; // an old error, since cleared by the operator
  const helpline = said.includes(earlier) ? said : `${earlier} ${said}`;
  ageAnswers.dispatchEvent(new CustomEvent("answer", { detail: { adult: false, helpline } }));
}

function openQuestion() {
  const helpline = h("p.note", { dir: "auto", role: "alert", hidden: true });
  const answer = async (declared) => {
    const { adult } = await call("PATCH", "me", { adult: declared });
    box.close(adult ? "adult" : "");
    ageAnswers.dispatchEvent(new CustomEvent("answer", { detail: { adult, helpline: helpline.textContent } }));
  };
  const minor = async () => (await confirmed(t("minor"), t("minorSure"))) && answer(false);
  // It may open in mid-sentence, so the focus goes where no key can answer.
  const box = dialog(t("askAge"), helpline, h("p", { tabIndex: -1, autofocus: true }, t("askAgeWhy")),
    h(".buttons", {},
      h("button", { onclick: attempt(minor) }, t("minor")),
      h("button", { onclick: attempt(() => answer(true)) }, t("adult"))));
  const answered = new Promise((resolve) => box.addEventListener("close", () => {
    asking = undefined;
    resolve(box.returnValue === "adult");
  }));
  return { helpline, answered };
}
