// Talking to the node. The page holds every position itself, so a restart of the node leaves no gap.

// Milliseconds. The node answers a wait for changes within 4 s, but may need another machine for the rest.
const [PATIENCE, LONG_PATIENCE] = [12_000, 180_000];
const QUICK = ["state", "flow", "rows", "entry", "board"];

export class Lost extends Error {
  message = "The node did not answer. Nothing you typed is lost: try again when it is back.";
}
export class Locked extends Error {}

let latest = null;
/** The node's latest state. */
export const known = () => latest;

export const pause = (length) => new Promise((resolve) => setTimeout(resolve, length));

// Any site can link here with a proof of its own making, so one is kept only once it has worked.
const address = new URLSearchParams(location.hash.slice(1));
let given = address.get("proof");
address.delete("proof");
if (given) history.replaceState(null, "", address.size ? `/#${address}` : "/");

// An answer waits for a click under way, so that what was pressed is still there when it is let go.
let click = null;
addEventListener("pointerdown", () => {
  const lifted = new Promise((resolve) => addEventListener("pointerup", resolve, { once: true }));
  click = Promise.race([lifted.then(() => pause(0)), pause(500)]);
});

export const ask = (name, fields = {}, files = []) => request(name, bodyOf(fields, files), "json");
export const askForBytes = (name, fields) => request(name, bodyOf(fields, []), "blob");

function bodyOf(fields, files) {
  if (!files.length) return JSON.stringify(fields);
  const form = new FormData();
  form.append("fields", JSON.stringify(fields));
  for (const file of files) form.append("file", file);
  return form;
}

async function request(name, body, shape) {
  const proof = encodeURIComponent(given ?? localStorage.getItem("proof") ?? "");
  let response, answer;
  try {
    response = await fetch(`/page/${name}`, {
      method: "POST",
      headers: { "x-tieline-proof": proof },
      body,
      signal: AbortSignal.timeout(QUICK.includes(name) ? PATIENCE : LONG_PATIENCE),
    });
    answer = await response[response.ok ? shape : "json"]();
  } catch {
    throw new Lost();
  }
  if (given && response.ok) localStorage.setItem("proof", given);
  given = null;
  await click;
  if (response.ok) return answer;
  if (answer.kind === "Interrupted") throw new Lost();
  throw new (response.status === 401 ? Locked : Error)(answer.error);
}

/** Hands over each new state, for ever. It rests between two, the longer the more the last one cost. */
export async function follow(onState, onFault) {
  for (let seen = ""; ;) {
    try {
      // A browser allows six connections to the node, so a tab that nobody looks at holds none open.
      const state = await ask("state", { seen: document.hidden ? "" : seen });
      seen = state.version;
      latest = state;
      const began = performance.now();
      await onState(state);
      const took = Math.min(performance.now() - began, 1500);
      const hidden = document.hidden;
      const shown = new AbortController();
      await Promise.race([
        pause(Math.max(hidden ? 3000 : 200, state.cost * 10_000, took * 2)),
        new Promise((resolve) => document.addEventListener("visibilitychange", resolve, shown)),
      ]);
      shown.abort();
    } catch (error) {
      seen = "";
      onFault(error);
      await pause(error instanceof Locked ? 3000 : 1000);
    }
  }
}
