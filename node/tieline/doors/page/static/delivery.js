// An entry's way to each recipient.

import { draw, h } from "./dom.js";
import { clock, count, name, seconds, sentence, span, tag } from "./words.js";

const FIRST = 8; // Recipients shown until all are asked for.
export const TONES = {
  answered: "good",
  working: "good",
  read: "good",
  parked: "warn",
  unsent: "warn",
  carried: "warn",
  blocked: "warn",
  stalled: "warn",
  waiting: "warn",
  undeliverable: "fault",
  expired: "faint",
  withdrawn: "faint",
};

export function delivery() {
  const element = h("section.part");
  let isWhole = false;
  element.update = (found) => {
    const { entry, recipients, totals } = found;
    const widen = () => ((isWhole = true), element.update(found));
    draw(element, [recipients, isWhole], () => [
      h("p.hint", recipients.length > 1 && `${totals}. `, "Its id is ", h("code.id", entry.id), "."),
      recipients.length
        ? recipients.slice(0, isWhole ? Infinity : FIRST).map(way)
        : h("p.hint", unheard(entry)),
      !isWhole &&
        recipients.length > FIRST &&
        h("button.link", { onclick: widen }, `Show all ${count(recipients.length, "recipient")}`),
    ]);
  };
  return element;
}

function unheard(entry) {
  return entry.remote
    ? "This machine knows of no recipient. The sender's knows more."
    : "It went to no seat's inbox.";
}

function way({ seat, state, remote, hops, explanation, note }) {
  const steps = hops.map((hop, n) => {
    const gap = Math.max(0, seconds(hop.at) - seconds(hops[0].at));
    const when = !n ? clock(hop.at) : gap < 1 ? `+${Math.round(gap * 1000)} ms` : `+${span(gap)}`;
    return h(`li.${hop.state === "undeliverable" ? "fault" : "done"}`, h("b", hop.state), h("span", when));
  });
  if (!hops.some((hop) => hop.state === state))
    steps.push(h(`li.${TONES[state] ?? ""}`, h("b", state), h("span", "now")));
  return h(
    `div.way.${remote ? "remote" : ""}`,
    h("p", name(seat), " ", tag(state, TONES[state])),
    h("ol.hops", steps),
    state !== "answered" && h("p.hint", sentence(explanation)),
    note && h("p.quote", h("bdi", note)),
  );
}
