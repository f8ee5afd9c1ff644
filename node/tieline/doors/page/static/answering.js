// Where the words under an entry go, and what has become of it meanwhile.

import { known } from "./node.js";
import { writer } from "./writer.js";

const CHANGES = {
  answered: "This ask has been answered. What you send now is a comment.",
  replaced: "Its writer has replaced this with a newer entry.",
  withdrawn: "Its writer has withdrawn this.",
  expired: "This has expired.",
};

/** One draft for each entry, wherever its box stands. */
export const boxUnder = (id, onSent) => writer({ key: `entry ${id}`, place: { entry: id }, onSent });

export const takesWords = (entry) =>
  entry.call?.live || !(entry.from === "operator" || entry.kind === "notice" || entry.state === "parked");

export function aimAt(entry) {
  if (entry.call?.live) {
    return { act: "say", fields: () => ({ call: entry.call.id }), verb: "Say", label: "Speak into the call" };
  }
  if (entry.from.includes("#run-") && ["done", "failed"].includes(entry.result)) {
    // That agent has stopped, and only a new ask resumes it.
    const fields = () => ({ type: "REQUEST", re: entry.id });
    return { act: "send", fields, verb: "Send", label: "Follow up", hint: guestsIn(entry.room) };
  }
  const isForYou = entry.to.some((seat) => /^operator(@|$)/.test(seat));
  const isAsked = isForYou && entry.state === "open";
  const changed = isForYou || entry.state !== "answered" ? CHANGES[entry.state] : "";
  return {
    act: "reply",
    fields: () => ({ re: entry.id }),
    verb: isAsked ? "Answer" : "Reply",
    label: `${isAsked ? "Answer" : "Reply to"} ${entry.from}`,
    choices: entry.state === "open" ? entry.choices : [],
    changed: entry.call ? `The call has ended. This goes to ${entry.from} alone.` : changed,
    hint: guestsIn(entry.room),
  };
}

export function guestsIn(room) {
  const guests = known().mesh.peers.filter(
    (peer) => peer.role === "guest" && peer.standing === "member" && peer.rooms.includes(room),
  );
  return guests.length
    ? `A guest's machine can read this: ${guests.map((peer) => peer.host).join(", ")}.`
    : "";
}
