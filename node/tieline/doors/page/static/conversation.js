// An entry among the others of its thread or call, the oldest first.

import { link } from "./address.js";
import { h, sync } from "./dom.js";
import { letter } from "./letter.js";

export function conversation(id, onEarlier) {
  const earlier = h("button.link", { onclick: onEarlier, hidden: "" }, "Show earlier ones");
  const list = h("ol.thread");
  const element = h("section.part", earlier, list);
  element.update = (found) => {
    const lines = found.thread.map((line) => (line.id === id ? found.entry : line));
    if (!lines.includes(found.entry)) lines.unshift(found.entry);
    earlier.hidden = !found.earlier;
    list.classList.toggle("alone", lines.length === 1);
    sync(
      list,
      lines,
      (line) => line.id,
      (line) => make(line.id === id),
    );
  };
  return element;
}

function make(isOpened) {
  let [shown, asWritten] = [null, false];
  const flip = () => ((asWritten = !asWritten), element.update(shown));
  const actions = (item) => {
    if (isOpened)
      return item.text && h("button.link", { "aria-pressed": String(asWritten), onclick: flip }, "Source");
    return link("link", { entry: item.id }, item.clipped ? "Read all" : "Open");
  };
  const content = letter({ actions });
  const element = h(`li.${isOpened ? "this" : ""}`, content);
  element.update = (item) => content.update((shown = item), { asWritten });
  return element;
}
