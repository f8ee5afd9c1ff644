// An entry opened: its way to each recipient, its thread or transcript, and a box to answer in.

import { writer } from "./compose.js";
import { draw, h } from "./dom.js";
import { body, heading, outcome, threadLine } from "./letter.js";
import { ask } from "./node.js";
import { steadily } from "./place.js";
import { openSheet } from "./sheet.js";
import { ago, clock, count, name, seconds, sentence, span, tag } from "./words.js";

const FIRST = 4; // Recipients shown until all are asked for.
const TONES = {
  answered: "good",
  working: "good",
  read: "good",
  parked: "warn",
  unsent: "warn",
  carried: "warn",
  undeliverable: "fault",
  expired: "faint",
  withdrawn: "faint",
};

/** `onEntry` gets the entry, whole, each time that it is fetched. */
export function detail(id, onEntry) {
  const [ways, thread, answer, fault] = [h("section"), h("section"), h("div"), h("div")];
  const element = h("div.opened", fault, thread, answer, ways);
  const wanted = { pages: 1, all: false };
  const widen = (change) => () => (Object.assign(wanted, change()), element.refresh());

  element.refresh = async () => {
    try {
      const found = await ask("entry", { id, pages: wanted.pages });
      steadily(() => show(found));
      draw(fault, "", () => null);
    } catch (error) {
      draw(fault, error.message, (words) => h("p.error", sentence(words)));
    }
  };

  function show({ entry, recipients, totals, thread: lines, earlier }) {
    onEntry(entry);
    draw(ways, [recipients, wanted.all], () => [
      h(
        "h3",
        "Delivery ",
        recipients.length > 1 && h("span.aside", totals),
        h("code.id", { title: "The entry's id" }, id),
      ),
      recipients.length
        ? recipients.slice(0, wanted.all ? Infinity : FIRST).map(way)
        : h("p.hint", unheard(entry)),
      !wanted.all &&
        recipients.length > FIRST &&
        h(
          "button.link",
          { onclick: widen(() => ({ all: true })) },
          `Show all ${count(recipients.length, "recipient")}`,
        ),
    ]);
    draw(
      thread,
      lines,
      () =>
        lines.length > 1 && [
          h("h3", entry.call ? "Transcript" : "Thread"),
          earlier &&
            h("button.link", { onclick: widen(() => ({ pages: wanted.pages + 1 })) }, "Show earlier lines"),
          h(
            "ol.thread",
            lines.map((line) => threadLine(line, id, trace)),
          ),
        ],
    );
    const box = boxFor(entry);
    draw(answer, [box?.label, box?.choices], () => box && writer(box));
  }

  element.refresh();
  return element;
}

/** An entry that may lie far back in the flow, opened over the page. */
export function trace(id) {
  const content = h("div.content");
  const show = (item) =>
    draw(content, item, () => [h("header", h("p", heading(item)), ago(item.at)), body(item), outcome(item)]);
  openSheet("Trace", h("article.traced", content, detail(id, show)));
}

function boxFor(entry) {
  if (entry.call?.live) {
    return {
      key: `say ${entry.call.id}`,
      act: "say",
      fields: () => ({ call: entry.call.id }),
      verb: "Say",
      label: "Speak into the call",
    };
  }
  if (entry.from === "operator" || entry.kind === "notice" || entry.state === "parked") return null;
  return {
    key: `reply ${entry.id}`,
    act: "reply",
    fields: () => ({ re: entry.id }),
    verb: "Reply",
    choices: entry.state === "open" ? entry.choices : [],
    label: `Reply to ${entry.from}`,
  };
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
    state !== "answered" && h("p.hint", explanation),
    note && h("p.quote", h("bdi", note)),
  );
}
