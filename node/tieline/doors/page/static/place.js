// Keeps what a person reads in its place while rows come and go above it.

import { $ } from "./dom.js";

const isInView = (element) => {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > $("#filters").getBoundingClientRect().bottom && top < innerHeight;
};

export const rowsInView = (selector = "#rows .row") =>
  [...document.querySelectorAll(selector)].filter(isInView);

/** The row that must not move. There is none while the latest rows are simply watched. */
export function anchor() {
  if (document.activeElement.closest("#waiting")) return null;
  const isScrolled =
    $("#rows").getBoundingClientRect().top < $("#filters").getBoundingClientRect().bottom - 4;
  return rowsInView("#rows .row.open")[0] ?? (isScrolled ? rowsInView("#rows > *")[0] : null);
}

new ResizeObserver(() => {
  document.documentElement.style.setProperty("--bar", `${$("#bar").offsetHeight}px`);
}).observe($("#bar"));

export function steadily(change) {
  const held = anchor();
  const before = held?.getBoundingClientRect().top;
  change();
  const moved = held?.isConnected && held.getBoundingClientRect().top - before;
  if (moved) scrollBy(0, moved);
}
