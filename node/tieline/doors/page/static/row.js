// A row of the flow, which opens in place.

import { detail, trace } from "./detail.js";
import { $, draw, h, plain, sync } from "./dom.js";
import { body, callState, heading, isRing, lastLine, outcome } from "./letter.js";
import { ago, avatar, name } from "./words.js";

export function row(first) {
  const content = h("div.content");
  const toggle = h("button.toggle", {
    "aria-expanded": "false",
    "aria-label": `Open the entry from ${first.from}`,
  });
  const element = h("article.row", { "data-id": first.id }, avatar(first.from), content, toggle);
  let opened = null;

  element.update = (item) => {
    if (opened && item.clipped) return; // An open row is kept up to date, whole, by its detail.
    element.item = item;
    element.dataset.state = item.state;
    element.classList.toggle("for-you", item.to.includes("operator"));
    draw(content, item, () => [
      h("header", h("p", heading(item)), ago(item.at)),
      body(item),
      isRing(item) && lastLine(item.call),
      outcome(item),
    ]);
  };
  element.toggle = () => {
    opened?.remove();
    opened = opened ? null : element.appendChild(detail(first.id, element.update));
    element.classList.toggle("open", Boolean(opened));
    toggle.ariaExpanded = Boolean(opened);
  };
  element.addEventListener("click", ({ target }) => {
    const isPlain = !opened?.contains(target) && target.isConnected && getSelection().isCollapsed;
    if (target === toggle || isPlain) element.toggle();
  });
  element.update(first);
  return element;
}

/** Calls under way stay above the flow, however much has come since they rang. */
export function showCalls(calls) {
  const make = plain("div.live-call", (call) =>
    h(
      "button",
      { onclick: () => trace(call.id) },
      h("span.kind.call", "call"),
      h("span.who", name(call.caller), h("span.arrow", " ↔ "), name(call.callee)),
      h("bdi.about", call.subject),
      callState(call),
    ),
  );
  sync($("#calls"), calls, (call) => call.id, make);
}
