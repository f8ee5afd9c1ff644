// The search box and the three filters, which only mirror the address.

import { address, go, onAddress } from "./address.js";
import { $, draw, h } from "./dom.js";
import { known } from "./node.js";

const form = $("#filters");
const fields = form.elements;
const NONE = { words: "", room: "", seat: "", type: "" };
let typing = null;

export function filters() {
  const { words = "", room = "", seat = "", type = "" } = address();
  return { words: words.trim(), room, seat, type };
}

export function showFilters() {
  const [{ rooms, seats }, now] = [known(), filters()];
  const projects = [...new Set(seats.map(({ name }) => name.split("#")[0]))].sort();
  choices(fields.room, now.room, { "": "All rooms", "@": "Direct" }, { Rooms: rooms });
  choices(
    fields.seat,
    now.seat,
    { "": "All seats", operator: "operator" },
    { Projects: projects, Seats: seats.map(({ seat }) => seat).sort() },
  );
  fields.type.value = now.type;
  if (!typing && fields.words.value.trim() !== now.words) fields.words.value = now.words;
  $("#clear").hidden = !Object.values(now).some(Boolean);
  for (const select of form.querySelectorAll("select")) select.classList.toggle("set", select.value !== "");
}

/** A choice that is in use outlasts its seat. */
function choices(select, chosen, fixed, groups) {
  const isListed = Object.hasOwn(fixed, chosen) || Object.values(groups).flat().includes(chosen);
  const option = (value, label = value) => h("option", { value }, label);
  draw(select, [groups, !isListed && chosen], () => [
    Object.entries(fixed).map((pair) => option(...pair)),
    !isListed && option(chosen),
    Object.entries(groups).map(
      ([label, values]) =>
        values.length > 0 &&
        h(
          "optgroup",
          { label },
          values.map((value) => option(value)),
        ),
    ),
  ]);
  select.value = chosen;
}

/** One search is one step of Back, however many keys it took. */
function apply(changes) {
  clearTimeout(typing);
  typing = null;
  const words = fields.words.value.toWellFormed().trim();
  go({ words, ...changes }, { replace: !changes && Boolean(filters().words) });
}

form.addEventListener("input", ({ target }) => {
  if (target !== fields.words) return apply({ [target.name]: target.value });
  clearTimeout(typing);
  typing = setTimeout(apply, 150);
});
$("#clear").addEventListener("click", () => (fields.words.focus(), apply(NONE)));
form.addEventListener("submit", (event) => event.preventDefault());
onAddress(() => known() && showFilters());
