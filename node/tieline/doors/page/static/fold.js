// A run of routine entries as one line, which expands.

import { draw, h } from "./dom.js";
import { filters } from "./filters.js";
import { ask } from "./node.js";
import { steadily } from "./place.js";
import { row } from "./row.js";
import { toast } from "./sheet.js";
import { ago, count, names } from "./words.js";

export function fold(first) {
  const line = h("button.toggle-fold", { "aria-expanded": "false" });
  const rows = h("div.folded");
  const earlier = h("button.link", { hidden: "" }, "Show earlier ones");
  const element = h("div.fold", line, rows, earlier);
  let shown = null; // The positions that are expanded.
  let queue = Promise.resolve();

  function show(item) {
    element.item = item;
    draw(line, item, () => [
      h(
        "span.summary",
        h("b", count(item.fold, "routine entry", "routine entries")),
        " from ",
        names(item.seats),
      ),
      ago(item.at),
    ]);
    earlier.hidden = !shown || shown.low <= item.low;
  }

  /** One fetch at a time, each from where the last ended. */
  function load(forward) {
    queue = queue.then(() => fetchPage(shown, forward)).catch((error) => toast(error.message));
  }

  async function fetchPage(range, forward) {
    if (!range) return;
    const { low, seq } = element.item;
    const edges = forward ? { after: range.high, before: seq + 1 } : { after: low - 1, before: range.low };
    const page = await ask("flow", { ...filters(), ...edges, forward, unfolded: true });
    if (range !== shown) return;
    steadily(() => rows[forward ? "prepend" : "append"](...page.items.map(row)));
    Object.assign(range, forward ? { high: page.high } : { low: page.low });
    show(element.item);
    if (page.more && (forward || !page.items.length)) await fetchPage(range, forward);
  }

  element.absorb = (other) => {
    const [newer, older] = other.seq > element.item.seq ? [other, element.item] : [element.item, other];
    const seats = [...new Set([...newer.seats, ...older.seats])].slice(0, 4);
    show({ ...newer, low: older.low, fold: newer.fold + older.fold, seats });
    if (newer === other) load(true);
  };
  line.addEventListener("click", () => {
    shown = shown ? null : { low: element.item.seq + 1, high: element.item.seq };
    line.ariaExpanded = Boolean(shown);
    rows.replaceChildren();
    earlier.hidden = true;
    load(false);
  });
  earlier.addEventListener("click", () => load(false));
  show(first);
  return element;
}
