// What lies over the page: the sheet and the toast.

import { open } from "./address.js";
import { $, h } from "./dom.js";
import { sentence } from "./words.js";

const [sheet, body, toasts] = [$("#sheet"), $("#sheet-body"), $("#toast")];
let [opener, fading] = [null, null];

/** `first` is what takes the focus. */
export function showSheet({ title, element, first }) {
  $("#sheet-title").textContent = title;
  sheet.classList.toggle("tall", element.matches(".opened"));
  body.replaceChildren(element);
  body.scrollTop = 0;
  if (!sheet.open) {
    opener = document.activeElement;
    sheet.showModal();
    sheet.append(toasts); // All outside is inert, and lies under it.
  }
  (first ?? body).focus();
}

/** The focus goes back to what opened it, or to its like if that has been drawn anew. */
export function hideSheet() {
  sheet.close();
  body.replaceChildren();
  document.body.append(toasts);
  const twin = opener?.hash && document.querySelector(`#columns a[href="${CSS.escape(opener.hash)}"]`);
  const panel = ["#board", "#digest", "#flow", "#waiting", "#tabs a"].map((each) => $(each));
  [opener !== document.body && opener, twin, ...panel]
    .find((each) => each?.offsetParent)
    ?.focus({ preventScroll: true });
}

export const closeSheet = () => open({});

export function toast(words) {
  toasts.replaceChildren(h("p", sentence(words)));
  clearTimeout(fading);
  fading = setTimeout(() => toasts.replaceChildren(), 4000 + words.length * 50);
}

$("#sheet-close").addEventListener("click", closeSheet);
sheet.addEventListener("cancel", ({ target }) => target === sheet && closeSheet()); // A file picker's bubbles.
// The second press of a double click on a row falls on the backdrop.
sheet.addEventListener("mousedown", (event) => {
  if (event.target !== sheet) return;
  event.preventDefault();
  if (event.detail < 2) closeSheet();
});
