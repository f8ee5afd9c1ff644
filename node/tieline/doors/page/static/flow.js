// The flow, newest first. The document holds only the rows near the screen: all that match from `low` to `high`.

import { $, draw, h, keepingFocus } from "./dom.js";
import { filters } from "./filters.js";
import { fold } from "./fold.js";
import { ask, Locked, Lost } from "./node.js";
import { anchor, rowsInView, steadily } from "./place.js";
import { row } from "./row.js";
import { sentence } from "./words.js";

const AHEAD = 2500; // Pixels beyond the screen that are filled.
const KEPT = 8000; // Pixels beyond which rows are dropped.
const list = $("#rows");
let stretch = null;
let head = 0; // The end of the journal, as far as the page knows.
let told = 0; // That end in the last state.
let turn = 0; // Rises when the filters change, so that a late answer to the old ones is dropped.
let filling = null;
let applied = null; // The filters that the rows match.

export async function refreshFlow(now) {
  if (now < told) restart(); // A backup was restored.
  if (applied !== JSON.stringify(filters())) refilter();
  head = Math.max(now, stretch?.high ?? 0);
  told = now;
  await Promise.all([fill(), refreshRows()]);
}

async function refreshRows() {
  const shown = new Map(rowsInView().map((each) => [each.item.id, each]));
  if (!shown.size) return;
  const { rows } = await ask("rows", { ids: [...shown.keys()].join(" ") });
  steadily(() => rows.forEach((item) => shown.get(item.id).update(item)));
}

function restart() {
  turn += 1;
  stretch = null;
}

function fill() {
  filling ??= (async () => {
    try {
      while (list.offsetParent && (await step())) showEnd();
      showEnd();
    } catch (error) {
      if (error instanceof Lost || error instanceof Locked) throw error;
      if (!stretch) list.replaceChildren();
      draw($("#flow-end"), error.message, (words) => h("p.empty", sentence(words)));
    }
  })().finally(() => (filling = null));
  return filling;
}

/** Fetches one page, if the screen is near an end of the rows. */
async function step() {
  const { top, bottom } = list.getBoundingClientRect();
  const newer = stretch && stretch.high < head && top > -AHEAD;
  if (stretch && !newer && !(stretch.more && bottom < innerHeight + AHEAD)) return false;
  const began = turn;
  const edge = !stretch ? {} : newer ? { after: stretch.high, forward: true } : { before: stretch.low };
  const page = await ask("flow", { ...filters(), ...edge });
  if (began !== turn) return true;
  if (!stretch) {
    keepingFocus(list, () => list.replaceChildren(...page.items.map(make)));
    stretch = { low: page.low, high: page.high, more: page.more };
  } else if (newer && page.more && !anchor()) {
    restart(); // Too much has come to slide in. Scrolling down reaches all of it.
  } else {
    steadily(() => (newer ? addNewer : addOlder)(page));
    steadily(() => keepingFocus(list, trim));
  }
  return true;
}

const make = (item) => (item.fold ? fold(item) : row(item));

function addNewer({ items, high, more }) {
  if (items.at(-1)?.fold && list.firstElementChild?.item.fold) list.firstElementChild.absorb(items.pop());
  const made = items.map(make);
  if (!more) made.forEach((each) => each.classList.add("fresh"));
  list.prepend(...made);
  stretch.high = more ? high : Math.max(high, stretch.high);
  head = more ? head : high;
}

function addOlder({ items, low, more }) {
  if (items[0]?.fold && list.lastElementChild?.item.fold) list.lastElementChild.absorb(items.shift());
  list.append(...items.map(make));
  Object.assign(stretch, { low, more });
}

function trim() {
  const boxes = [...list.children].map((child) => [child, child.getBoundingClientRect()]);
  for (const [child, { top, bottom }] of boxes) {
    if (bottom < -KEPT) stretch.high = (child.item.low ?? child.item.seq) - 1;
    else if (top > innerHeight + KEPT)
      Object.assign(stretch, { low: Math.max(stretch.low, child.item.seq + 1), more: true });
    else continue;
    child.remove();
  }
}

function showEnd() {
  const isFiltered = Object.values(filters()).some(Boolean);
  const end =
    !stretch || stretch.more ? "more" : list.children.length ? "start" : isFiltered ? "none" : "new";
  list.ariaBusy = !stretch;
  draw($("#flow-end"), [end, isFiltered], () => {
    if (end === "more") return h("p.end", "Looking further back…");
    if (end === "start") return h("p.end", isFiltered ? "Nothing earlier matches" : "The start of history");
    if (end === "none")
      return h("div.empty", h("h3", "Nothing matches"), h("p", "Try fewer words or filters."));
    return h(
      "div.empty",
      h("h3", "No entries yet"),
      h("p", "What your agents tell each other shows here as it happens. To put them on the bus, run:"),
      h("code", "tieline install"),
    );
  });
}

function refilter() {
  applied = JSON.stringify(filters());
  restart();
  scrollBy(
    0,
    Math.min(0, $("#flow").getBoundingClientRect().top - $("#filters").getBoundingClientRect().top),
  );
}

const quietly = (work) => applied && work().catch(() => {}); // The next state reports any fault.

function toLatest() {
  restart();
  scrollTo(0, 0);
  quietly(fill);
}

let settling;
addEventListener("scroll", () => {
  $("#latest").hidden = scrollY < innerHeight;
  quietly(fill);
  clearTimeout(settling);
  settling = setTimeout(() => quietly(refreshRows), 200);
});
addEventListener("resize", () => quietly(fill));
$("#latest").addEventListener("click", () => ($("#flow").focus({ preventScroll: true }), toLatest()));
$("#to-waiting").addEventListener("click", toLatest);
