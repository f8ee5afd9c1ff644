// What is waiting on you. An item that is being written under stays, and says what has become of it.

import { link, open } from "./address.js";
import { aimAt, boxUnder } from "./answering.js";
import { $, draw, h, setText, sync } from "./dom.js";
import { discard, drafts } from "./drafts.js";
import { letter } from "./letter.js";
import { ask, known } from "./node.js";
import { permit } from "./permit.js";
import { toast } from "./sheet.js";
import { ago, count, name, number, sentence, showRest } from "./words.js";

const FIRST = 5;
const KINDS = {
  permit: ["Dialog", "dialog"],
  dialog: ["Dialog", "dialog"],
  outage: ["Outage", "outage"],
  ask: ["Ask", "ask"],
  loop: ["Loop", "loop"],
  cap: ["Cap", "capped machine"],
  stall: ["Stalled", "stalled ask"],
  agent: ["Check", "deed to check", "deeds to check"],
};
const list = $("#waiting-items");
let isWhole = false;

export function showWaiting() {
  const { waiting: items, unlisted } = known();
  const total = items.length + unlisted.asks;
  const shown = withThoseInUse(items);
  const heading = () =>
    total
      ? ["Waiting on you ", h("span.count", number(total)), " ", h("span.aside", tally(items, unlisted.asks))]
      : "Nothing is waiting on you";
  sync(list, shown, (item) => item.key, make);
  draw($("#waiting-title"), tally(items, unlisted.asks), heading);
  showRest(
    $("#waiting-more"),
    isWhole ? items.length - FIRST : items.filter((item) => !shown.includes(item)).length,
    isWhole,
  );
  const rest =
    isWhole && unlisted.asks
      ? `And ${count(unlisted.asks, "newer ask")}, which are listed as these are answered.`
      : "";
  setText($("#waiting-unlisted"), rest);
  const unsent = showDrafts(shown);
  $("#waiting").classList.toggle("clear", !total);
  $("#to-waiting").hidden = !(shown.length || unsent);
  draw($("#to-waiting"), [tally(items, unlisted.asks), unsent], () =>
    total ? heading() : "Your unsent words",
  );
}

function tally(items, unlisted) {
  const kinds = Object.values(KINDS).map(([label, ...nouns]) => {
    const n = items.filter((item) => KINDS[item.kind][0] === label).length + (label === "Ask" ? unlisted : 0);
    return n && count(n, ...nouns);
  });
  return [...new Set(kinds.filter(Boolean))].join(", ");
}

function withThoseInUse(items) {
  const shown = items.slice(0, isWhole ? Infinity : FIRST);
  [...list.children].forEach((child, at) => {
    const { key } = child.item;
    if (!child.isInUse() || shown.some((item) => item.key === key)) return;
    shown.splice(at, 0, items.find((item) => item.key === key) ?? { ...child.item, isOver: true });
  });
  return shown;
}

/** Those whose box is not in sight. Gives their number. */
function showDrafts(shown) {
  const unseen = drafts().filter(
    ({ key, isUnsent }) =>
      isUnsent && !shown.some(({ entry }) => key === `entry ${entry?.id}` && !entry.clipped),
  );
  const line = ({ key, place, label, values }) =>
    h(
      "li",
      link("brief", place, h("b", label), " ", h("bdi", values.text.slice(0, 80))),
      h("button.link", { onclick: () => discard(key), "aria-label": `Discard ${label}` }, "Discard"),
    );
  const data = unseen.map(({ key, label, values }) => [key, label, values.text.slice(0, 80)]);
  draw($("#drafts"), data, () => unseen.length > 0 && [h("span.label", "Drafts"), h("ul", unseen.map(line))]);
  return unseen.length;
}

function make(first) {
  const element = h(`article.need.${first.kind}`, { tabindex: -1 }, h("span.label", KINDS[first.kind][0]));
  let isDone = false;
  const done = () => ((isDone = true), showWaiting());
  const { update, written } = ({ ask: makeAsk, permit: makePermit }[first.kind] ?? makeNotice)(
    element,
    first,
    done,
  );
  const isTyping = () =>
    element.contains(document.activeElement) && document.activeElement.matches("textarea, input");
  element.isInUse = () => Boolean(written?.hasWords() || (isTyping() && !isDone));
  element.update = (item) => update((element.item = item));
  return element;
}

/** An ask that is too long to show whole is answered only where it is. */
function makeAsk(element, { entry: { id, clipped } }, done) {
  const content = letter({ actions: () => link("link", { entry: id }, "Open") });
  const [box, foot] = [!clipped && boxUnder(id, done), h("div.under")];
  element.append(content, ...(box ? [box] : []), foot);
  const show = (entry) => (content.update({ ...entry, outcome: [] }), box && box.aim(aimAt(entry)));
  function update(item) {
    if (!item.isOver) show(item.entry);
    else
      ask("entry", { id }).then(
        ({ entry }) => show(entry),
        () => {},
      ); // The next state tries again.
    if (box) box.hidden = item.dismissible && !box.hasWords();
    draw(foot, item.dismissible, () => [
      item.dismissible &&
        h("p.hint", "Its machine is out of the mesh, so no answer can reach it. ", dismissal(item)),
      clipped && link("button.primary", { entry: id }, "Read all of it, and answer"),
    ]);
  }
  return { update, written: box || null };
}

function makePermit(element, { dialog }, done) {
  const content = element.appendChild(permit(dialog, done));
  return { update: (item) => content.update(item.isOver ? null : item.dialog), written: content };
}

function makeNotice(element) {
  const content = element.appendChild(h("div.content"));
  return { update: (item) => draw(content, item, describe) };
}

export const dismissal = ({ key }) =>
  h(
    "button.link",
    { onclick: () => ask("dismiss", { key }).catch((error) => toast(error.message)) },
    "Dismiss",
  );

function describe(item) {
  const [title, ...rest] = WORDS[item.kind](item);
  const actions = h(
    "span.actions",
    item.kind === "loop" && link("link", { form: "message", to: item.who[0] }, "Write"),
    item.id && link("link", { entry: item.id, part: "delivery" }, "Trace"),
    item.dismissible && dismissal(item),
    item.at && ago(item.at),
  );
  return [h("header", h("p", title), actions), rest];
}

const WORDS = {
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
    h("p.hint", sentence(reason)),
  ],
};

$("#waiting-more").addEventListener("click", () => {
  isWhole = !isWhole;
  showWaiting();
});
$("#to-waiting").addEventListener("click", () => {
  if (!$("#waiting").offsetParent) open({ view: "waiting" });
  scrollTo(0, 0);
  $("#waiting").focus();
});
addEventListener("drafts", () => known() && showWaiting());
new IntersectionObserver(
  ([{ isIntersecting }]) => $("#to-waiting").classList.toggle("near", isIntersecting),
  {
    rootMargin: "-60px 0px 0px",
  },
).observe($("#waiting"));
