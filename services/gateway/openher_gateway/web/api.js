// The HTTP side of the public interface.
import { endSession, signedIn, token } from "./session.js";

export class Problem extends Error {}

// `candidate` is a token to try in place of the user's. Its refusal signs nobody out.
export async function request(method, path, body, candidate) {
  const raw = body instanceof Blob;
  const response = await fetch(`v1/${path}`, {
    method,
    body: raw || !body ? body : JSON.stringify(body),
    headers: {
      Authorization: `Bearer ${candidate ?? token}`,
      "Content-Type": raw ? body.type : "application/json",
    },
    signal: signedIn,
  });
  if (response.ok) return response;
  const { detail, code, starting } = await response.json().catch(() => ({ detail: response.statusText }));
  if (code === "unauthorized" && !candidate) endSession(detail);
  throw Object.assign(new Problem(detail), { code, starting, status: response.status });
}

export const call = async (...details) => (await request(...details)).json();
export const blobUrl = async (path) => URL.createObjectURL(await (await request("GET", path)).blob());
export const beingPath = (persona, ...parts) =>
  ["beings", persona.id, ...parts].map(encodeURIComponent).join("/");
export const newId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
