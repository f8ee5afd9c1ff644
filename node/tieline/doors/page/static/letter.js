// How one entry is written: who to whom, its text, what it carries, and what became of it.

import { commitBlock, commitLine } from "./commits.js";
import { draw, h } from "./dom.js";
import { fileList, fileTags } from "./files.js";
import { prose } from "./prose.js";
import { ago, coded, name, names, span, tag } from "./words.js";

const LATE = 60; // Seconds on the way, past which an entry says so.
const STATES = {
  open: "",
  answered: "good",
  withdrawn: "faint",
  replaced: "faint",
  expired: "faint",
  parked: "warn",
};
const RESULTS = { done: "good", failed: "fault", blocked: "warn", working: "" };
const CALLS = {
  ringing: ["ringing", "warn"],
  open: ["in progress", "good"],
  ended: ["ended", ""],
  voicemail: ["voicemail", "warn"],
};

const isRing = (item) => item.call?.id === item.id;
const isStep = (item) => item.call && !isRing(item);
const kindOf = (item) =>
  isRing(item) ? "call" : item.kind === "message" ? item.type.toLowerCase() : item.kind;
export const callState = (call) => tag(...CALLS[call.state]);

export function route({ from, to, room, call }) {
  const more = to.length > 3 && ` and ${to.length - 3} more`;
  return h(
    "span.route",
    name(from),
    to.length > 0 && [h("span.arrow", " → "), names(to.slice(0, 3)), more],
    room ? [" in ", h("bdi", room)] : !call && " · direct",
  );
}

function heading(item) {
  const kind = kindOf(item);
  const who = isStep(item) ? name(item.from) : route(item);
  return [
    kind !== "line" && h(`span.kind.${kind}`, kind),
    " ",
    who,
    " ",
    item.remote && tag("remote", "remote"),
  ];
}

const quote = (said, kind = "") =>
  said && h(`p.quote.${kind}`, name(said.from), " ", h("bdi", coded(said.text)));

function outcome(item) {
  const delay = item.received - item.at;
  const fates = item.outcome.filter(([tone]) => tone !== "calm" || !isStep(item));
  return [
    isRing(item) ? callState(item.call) : item.state in STATES && tag(item.state, STATES[item.state]),
    item.result in RESULTS && tag(item.result, RESULTS[item.result]),
    item.routine && tag("routine", "faint"),
    fates.map(([tone, phrase]) => h(`span.fate.${tone}`, phrase)),
    delay > LATE && h("span.fate.warn", `arrived ${span(delay)} after it was written`),
  ];
}

/**
 * Each part is drawn anew only when it changes, so a selection or an open preview outlasts a receipt.
 * `isBrief` is for a row of the flow, and `actions` gives what stands beside the time.
 */
export function letter({ isBrief = false, actions = () => null } = {}) {
  const [head, above, words, carried, below, fate] = [
    h("header"),
    h("div"),
    h("div"),
    h("div.carried"),
    h("div"),
    h("p.outcome"),
  ];
  const element = h("div.content", head, above, words, carried, below, fate);
  let found = [];
  element.update = (item, { asWritten = false } = {}) => {
    const { id, text, clipped, files, commits, call } = item;
    const subjects = [isRing(item) && call.subject, item.tldr].filter(Boolean);
    if (item.found?.length) found = item.found;
    element.dataset.state = item.state;
    draw(head, [item.state, item.clipped, asWritten], () => [
      h("p", heading(item)),
      h("span.actions", actions(item), ago(item.at)),
    ]);
    draw(above, [isBrief && item.re, subjects], () => [
      isBrief && quote(item.re),
      subjects.map((each) => h("p.subject", { dir: "auto" }, each)),
    ]);
    draw(words, [text, clipped, asWritten], () => {
      if (text && found.length)
        return h(
          "p.text.found",
          { dir: "auto" },
          found.map((piece, n) => (n % 2 ? h("mark", piece) : piece)),
        );
      return text && prose(clipped ? `${text}…` : text, { isBrief, asWritten });
    });
    draw(carried, [files, commits], () =>
      isBrief
        ? [fileTags(files), commits && commitLine(commits)]
        : [fileList(id, files), commits && commitBlock(id, commits)],
    );
    const last = isBrief && [isRing(item) ? call.last : item.reply, isRing(item) && call.ending];
    draw(below, last, () => last && [quote(last[0], "last"), last[1] && h("p.quote", h("bdi", last[1]))]);
    draw(fate, [item.state, item.outcome, call?.state], () => outcome(item));
  };
  return element;
}
