// What is waiting on you.

import { compose, writer } from "./compose.js";
import { trace } from "./detail.js";
import { $, draw, h, setText, sync } from "./dom.js";
import { route, words } from "./letter.js";
import { ask } from "./node.js";
import { permit } from "./permit.js";
import { toast } from "./sheet.js";
import { ago, count, name, number, showRest, tag } from "./words.js";

const FIRST = 5;
const LABELS = {
  ask: "Ask",
  dialog: "Dialog",
  permit: "Dialog",
  loop: "Loop",
  cap: "Cap",
  stall: "Stalled",
  outage: "Stalled",
  agent: "Check",
};
let items = [];
let unlisted = 0;
let isWhole = false;

export function showWaiting(latest, beyond) {
  [items, unlisted] = [latest, beyond];
  const total = items.length + unlisted;
  $("#waiting").classList.toggle("clear", !items.length);
  draw($("#waiting-title"), total, (n) =>
    n ? ["Waiting on you ", h("span.count", number(n))] : "Nothing is waiting on you",
  );
  sync($("#waiting-items"), isWhole ? items : items.slice(0, FIRST), (item) => item.key, make);
  showRest($("#waiting-more"), items.length - FIRST, isWhole);
  $("#to-waiting").hidden = !items.length;
  setText($("#to-waiting"), `${number(total)} waiting`);
  const rest = `And ${count(unlisted, "newer ask")}: see tieline pending --operator --page 2.`;
  $("#waiting-unlisted").hidden = !(isWhole && unlisted);
  setText($("#waiting-unlisted"), unlisted ? rest : "");
}

function make({ kind, entry }) {
  const content = h("div.content");
  const answer = { act: "reply", fields: () => ({ re: entry.id }), verb: "Answer", choices: entry?.choices };
  const box = entry && writer({ ...answer, key: `reply ${entry.id}`, label: `Answer ${entry.from}` });
  const element = h(`article.need.${kind}`, h("span.label", LABELS[kind]), content, box);
  return Object.assign(element, { update: (item) => draw(content, item, describe) });
}

const action = (label, onclick) => h("button.link", { onclick }, label);

function describe(item) {
  const [title, ...rest] = WORDS[item.kind](item);
  const dismiss = () => ask("dismiss", { key: item.key }).catch((error) => toast(error.message));
  const actions = h(
    "span.actions",
    item.entry && action("Open", () => trace(item.entry.id)),
    item.kind === "loop" && action("Write", () => compose(item.who[0])),
    item.id && action("Trace", () => trace(item.id)),
    (item.id || item.kind === "agent") && action("Dismiss", dismiss),
    item.at && ago(item.at),
  );
  return [h("header", h("p", title), actions), rest];
}

const WORDS = {
  ask: ({ entry }) => [
    [route(entry), " ", entry.remote && tag("remote", "remote")],
    entry.tldr && h("p.subject", { dir: "auto" }, entry.tldr),
    words(entry),
  ],
  dialog: ({ seat }) => {
    const isOld = seat.remote && seat.liveness === "unknown";
    return [
      [
        name(seat.seat),
        isOld ? " was stuck on a permission dialog when last heard" : " is stuck on a permission dialog",
      ],
      h(
        "p.hint",
        `Answer it in its own window on ${seat.host}.`,
        seat.doing && [" Its work: ", h("bdi", seat.doing)],
      ),
    ];
  },
  permit: ({ dialog }) => permit(dialog),
  loop: ({ who, count: n }) => [
    [name(who[0]), " and ", name(who[1]), " kept waking each other"],
    h("p.hint", `The loop limit stopped ${count(n, "wake-up")}. A word from you lets them go on.`),
  ],
  cap: ({ who, count: n }) => [
    [h("b", who[0]), " is over its cap on wake-ups at ", h("b", who[1])],
    h("p.hint", `${count(n, "entry", "entries")} arrived and woke nobody.`),
  ],
  agent: ({ reason }) => [h("bdi", reason), h("p.hint", "An agent did this. Check that you wanted it.")],
  stall: ({ reason, text }) => [reason, h("p.quote", h("bdi", text))],
  outage: ({ host, count: n, reason }) => [
    [
      `${n < 50 ? count(n, "entry has", "entries have") : "50 or more entries have"} not reached `,
      h("b", host),
    ],
    h("p.hint", reason),
  ],
};

$("#waiting-more").addEventListener("click", () => {
  isWhole = !isWhole;
  showWaiting(items, unlisted);
});
new IntersectionObserver(
  ([{ isIntersecting }]) => $("#to-waiting").classList.toggle("near", isIntersecting),
  {
    rootMargin: "-60px 0px 0px",
  },
).observe($("#waiting"));
