// The keyboard: / searches, c writes, j and k walk the flow, and Escape closes what is open.

import { compose } from "./compose.js";
import { $ } from "./dom.js";
import { rowsInView } from "./place.js";
import { showTab } from "./sheet.js";

const STOPS = "#rows .toggle, #rows .toggle-fold";

function walk(by) {
  const stops = [...document.querySelectorAll(STOPS)];
  const at = stops.indexOf(
    document.activeElement.closest(".row")?.querySelector(".toggle") ?? document.activeElement,
  );
  (at < 0 ? (rowsInView(STOPS)[0] ?? stops[0]) : stops[at + by])?.focus();
}

const KEYS = {
  "/": () => (showTab("flow"), $("#filters").elements.words.focus()),
  c: () => compose(),
  j: () => walk(1),
  k: () => walk(-1),
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || $("#sheet").open) return;
  const open = event.target.closest(".row.open");
  if (event.key === "Escape" && open) {
    $(".toggle", open).focus();
    open.toggle();
  } else if (event.key in KEYS && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
