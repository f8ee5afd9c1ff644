// The keyboard: one key to each panel, and j and k to walk the one that has the focus.

import { address, open } from "./address.js";
import { $ } from "./dom.js";
import { rowsInView } from "./place.js";

const FLOW = "#rows .opener, #rows .toggle-fold";
const STOPS = { waiting: ".need", board: ".brief", digest: ".brief", map: ".pick", strays: ".stray > a" };

function walk(by) {
  const panel =
    document.activeElement.closest("#waiting, #board, #digest, #map, #strays")?.id ?? address().view;
  const isFlow = !Object.hasOwn(STOPS, panel);
  const stops = [
    ...(isFlow ? document.querySelectorAll(FLOW) : $(`#${panel}`).querySelectorAll(STOPS[panel])),
  ];
  const at = stops.findIndex((stop) => stop.contains(document.activeElement));
  (at < 0 ? (isFlow && rowsInView(FLOW)[0]) || stops[0] : stops[at + by])?.focus();
}

/** A panel that is on screen already is only given the focus. */
function reach(panel, view = panel) {
  if (!$(`#${panel}`).offsetParent) open({ view });
  $(`#${panel}`).focus();
}

const KEYS = {
  w: () => reach("waiting"),
  f: () => reach("flow", ""),
  b: () => reach("board"),
  d: () => reach("digest"),
  m: () => reach("map"),
  n: () => reach("strays"),
  u: () => reach("chart", "map"),
  "/": () => (reach("flow", ""), $("#filters").elements.words.focus()),
  c: () => open({ form: "message" }),
  t: () => open({ form: "task" }),
  "?": () => open({ form: "keys" }),
  j: () => walk(1),
  k: () => walk(-1),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("#sheet").open) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape")
      event.target.parentElement.closest("[tabindex]")?.focus({ preventScroll: true });
  } else if (Object.hasOwn(KEYS, event.key) && document.body.dataset.view) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
