// What an agent on call says and does, as it happens.

import { h, setText } from "./dom.js";
import { ask, pause } from "./node.js";
import { steadily } from "./place.js";

const KEPT = 300_000; // Characters. The start of a longer log is dropped.

export function runLog(first) {
  const [log, note] = [h("pre.log", { role: "log", "aria-live": "off" }), h("p.hint", { role: "status" })];
  const dropped = h(
    "p.hint",
    { hidden: "" },
    "The start is left out. For all of it, run ",
    h("code", `tieline logs ${first.seat}`),
    ".",
  );
  const element = h("section.part", dropped, log, note);
  let [run, after, length] = [first, 0, 0];

  function add(text) {
    log.append(h("span", text));
    for (length += text.length; length > KEPT && log.children.length > 1; dropped.hidden = false) {
      length -= log.firstChild.textContent.length;
      log.firstChild.remove();
    }
  }

  /** Another machine's log costs an errand each time, so it is asked for less often. */
  async function follow() {
    let isComplete = false;
    for (await pause(0); element.isConnected; await pause(run.seat.includes("@") ? 2500 : 700)) {
      if (document.hidden || (isComplete && !run.is_going)) continue;
      try {
        const wasGoing = run.is_going;
        for (let piece; (piece = await ask("log", { seat: run.seat, after })).text && element.isConnected;) {
          after = piece.position;
          steadily(() => add(piece.text));
        }
        isComplete = !wasGoing;
        setText(note, isComplete ? "The agent has stopped." : "Following the agent…");
      } catch (error) {
        setText(note, error.message);
      }
    }
  }

  element.update = ({ task }) => (run = task?.run ?? run);
  follow();
  return element;
}
