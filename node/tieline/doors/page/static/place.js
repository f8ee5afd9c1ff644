// Keeps what a person reads in its place while things come and go around it.

import { $ } from "./dom.js";

const NEAR = 40; // Pixels from the sheet's end within which it follows what is added.
const sheet = $("#sheet-body");
let followed = false; // What the sheet held when it was told to follow.

const ceiling = () =>
  Math.max(...[$("#bar"), $("#filters")].map((each) => each.getBoundingClientRect().bottom));

const isInView = (element) => {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > ceiling() && top < innerHeight;
};

export const rowsInView = (selector = "#rows .row") =>
  [...document.querySelectorAll(selector)].filter(isInView);

/** The row that must not move. There is none while the latest rows are simply watched. */
export function anchor() {
  if (document.activeElement.closest("#waiting")) return null;
  const isScrolled = $("#rows").getBoundingClientRect().top < ceiling() - 4;
  return isScrolled ? rowsInView("#rows > *")[0] : null;
}

new ResizeObserver(() => {
  document.documentElement.style.setProperty("--bar", `${$("#bar").offsetHeight}px`);
}).observe($("#bar"));

/** The sheet goes to its end, and stays there as lines come, unless the person scrolls away. */
export function follow() {
  followed = sheet.firstElementChild;
  sheet.scrollTop = sheet.scrollHeight;
}

export function steadily(change) {
  const isAtEnd = sheet.scrollHeight - sheet.scrollTop - sheet.clientHeight < NEAR;
  const follows = isAtEnd && (followed === sheet.firstElementChild || sheet.scrollTop > 0);
  const held = anchor();
  const before = held?.getBoundingClientRect().top;
  change();
  const moved = held?.isConnected && held.getBoundingClientRect().top - before;
  if (moved) scrollBy(0, moved);
  if (follows) sheet.scrollTop = sheet.scrollHeight;
}
