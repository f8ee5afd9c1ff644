// What lies over the page or replaces part of it: the sheet, the toast, and the tabs of a narrow screen.

import { $, h } from "./dom.js";
import { sentence } from "./words.js";

const sheet = $("#sheet");
let fading;

export function openSheet(title, content) {
  $("#sheet-title").textContent = title;
  $("#sheet-body").replaceChildren(content);
  sheet.showModal();
}

export const closeSheet = () => sheet.close();

export function toast(words) {
  $("#toast").replaceChildren(h("p", sentence(words)));
  clearTimeout(fading);
  fading = setTimeout(() => $("#toast").replaceChildren(), 3000 + words.length * 50);
}

export function showTab(tab) {
  document.body.dataset.tab = tab;
  for (const button of $("#tabs").children) button.ariaPressed = button.dataset.tab === tab;
  dispatchEvent(new Event("tab"));
}

$("#sheet-close").addEventListener("click", closeSheet);
sheet.addEventListener("mousedown", ({ target }) => target === sheet && closeSheet());
sheet.addEventListener("close", () => sheet.open || $("#sheet-body").replaceChildren());
