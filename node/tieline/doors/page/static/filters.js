// The search box and the three filters.

import { $, draw, h } from "./dom.js";
import { showTab } from "./sheet.js";

const form = $("#filters");
const fields = form.elements;
let changed, typing;
let applied = Object.fromEntries(new FormData(form));

export const filters = () => applied;
export const onFilter = (callback) => (changed = callback);

export function showFilters({ rooms, seats }) {
  choices(fields.room, [["", "All rooms"], ["@", "Direct"], ...rooms.map((room) => [room, room])]);
  choices(fields.seat, [
    ["", "All seats"],
    ...["operator", ...seats.map(({ seat }) => seat)].map((s) => [s, s]),
  ]);
}

/** A choice that is in use outlasts its seat. */
function choices(select, pairs) {
  const chosen = select.value;
  if (!pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);
  draw(select, pairs, () => pairs.map(([value, label]) => h("option", { value }, label)));
  select.value = chosen;
}

export function filterBySeat(seat) {
  fields.seat.value = seat;
  showTab("flow");
  apply();
}

function apply() {
  clearTimeout(typing);
  applied = Object.fromEntries(new FormData(form));
  applied.words = applied.words.toWellFormed().trim();
  $("[type=reset]", form).hidden = !Object.values(applied).some(Boolean);
  for (const select of form.querySelectorAll("select")) select.classList.toggle("set", select.value !== "");
  changed();
}

function applyIn(delay) {
  clearTimeout(typing);
  typing = setTimeout(apply, delay);
}

form.addEventListener("input", ({ target }) => (target === fields.words ? applyIn(150) : apply()));
form.addEventListener("reset", () => applyIn(0));
form.addEventListener("submit", (event) => event.preventDefault());
