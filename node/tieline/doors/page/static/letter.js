// How one entry is written: who to whom, its text, and what became of it.

import { h } from "./dom.js";
import { ago, bytes, name, names, span, tag } from "./words.js";

const LATE = 60; // Seconds on the way, past which an entry says so.
const STATES = {
  open: "",
  answered: "good",
  withdrawn: "faint",
  replaced: "faint",
  expired: "faint",
  parked: "warn",
};
const CALLS = {
  ringing: ["ringing", "warn"],
  open: ["in progress", "good"],
  ended: ["ended", ""],
  voicemail: ["voicemail", "warn"],
};

export const kindOf = (item) =>
  item.call ? "call" : item.kind === "notice" ? "notice" : item.type.toLowerCase();
export const isRing = (item) => item.call?.id === item.id;

export function route({ from, to, room, call }) {
  const more = to.length > 3 && ` and ${to.length - 3} more`;
  return h(
    "span.route",
    name(from),
    to.length > 0 && [h("span.arrow", " → "), names(to.slice(0, 3)), more],
    room ? [" in ", h("bdi", room)] : !call && " · direct",
  );
}

export function heading(item) {
  const kind = kindOf(item);
  return [h(`span.kind.${kind}`, kind), " ", route(item), " ", item.remote && tag("remote", "remote")];
}

export const words = ({ text, clipped }) => h("p.text", { dir: "auto" }, text, clipped && "…");

export function body(item) {
  return [
    item.re && h("p.quote", name(item.re.from), " ", h("bdi", item.re.text)),
    isRing(item) && h("p.subject", { dir: "auto" }, item.call.subject),
    item.tldr && h("p.subject", { dir: "auto" }, item.tldr),
    words(item),
    item.files.length > 0 &&
      h(
        "p.files",
        item.files.map((file) => h("span.tag", h("bdi", file.name), ` · ${bytes(file.size)}`)),
      ),
  ];
}

export function lastLine({ last, ending }) {
  return [
    last && h("p.quote.last", name(last.from), " ", h("bdi", last.text)),
    ending && h("p.quote", h("bdi", ending)),
  ];
}

export const callState = (call) => tag(...CALLS[call.state]);

const fate = ([tone, phrase]) => h(`span.fate.${tone}`, phrase);

export function outcome(item) {
  const delay = item.received - item.at;
  return h(
    "p.outcome",
    isRing(item) ? callState(item.call) : item.state in STATES && tag(item.state, STATES[item.state]),
    item.routine && tag("routine", "faint"),
    item.outcome.map(fate),
    delay > LATE && h("span.fate.warn", `arrived ${span(delay)} after it was written`),
  );
}

export function threadLine(item, shown, onOpen) {
  const step = item.call && !["line", "ring"].includes(item.kind) ? item.kind : !item.call && kindOf(item);
  const open = h("button.link", { onclick: () => onOpen(item.id) }, item.clipped ? "Read all" : "Trace");
  return h(
    `li.${item.id === shown ? "this" : ""}`,
    h(
      "p.by",
      name(item.from),
      " ",
      step && h(`span.kind.${step}`, step),
      " ",
      ago(item.at),
      " ",
      item.id !== shown && open,
    ),
    item.text && words(item),
    h("p.outcome", item.outcome.filter(([tone]) => tone !== "calm").map(fate)),
  );
}
