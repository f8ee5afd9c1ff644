// Talking to the node. The page holds every position itself, so a restart of the node leaves no gap.

const PATIENCE = 12_000; // The node answers a wait for changes within 4 s.

export class Lost extends Error {
  message = "The node did not answer. Nothing you typed is lost: try again when it is back.";
}
export class Locked extends Error {}

const pause = (length) => new Promise((resolve) => setTimeout(resolve, length));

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

export async function ask(name, fields = {}) {
  const proof = encodeURIComponent(given ?? localStorage.getItem("proof") ?? "");
  let response, answer;
  try {
    response = await fetch(`/page/${name}`, {
      method: "POST",
      headers: { "content-type": "application/json", "x-tieline-proof": proof },
      body: JSON.stringify(fields),
      signal: AbortSignal.timeout(PATIENCE),
    });
    answer = await response.json();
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

/** Hands over each new state, for ever. However heavy the traffic, states take a tenth of the node's time at most. */
export async function follow(onState, onFault) {
  for (let seen = ""; ;) {
    try {
      // A browser allows six connections to the node, so a tab that nobody looks at holds none open.
      const state = await ask("state", { seen: document.hidden ? "" : seen });
      seen = state.version;
      await onState(state);
      const hidden = document.hidden;
      const shown = new AbortController();
      await Promise.race([
        pause(Math.max(hidden ? 3000 : 200, state.cost * 10_000)),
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
