// A row of the flow.

import { link, open } from "./address.js";
import { $, h, plain, sync } from "./dom.js";
import { callState, letter } from "./letter.js";
import { avatar, name } from "./words.js";

export function row(first) {
  const content = letter({ isBrief: true });
  const opener = link("opener", { entry: first.id });
  opener.ariaLabel = `Open the entry from ${first.from}`;
  const element = h("article.row", { "data-id": first.id }, avatar(first.from), content, opener);
  element.update = (item) => {
    element.item = item;
    element.classList.toggle("for-you", item.to.includes("operator"));
    content.update(item);
  };
  element.addEventListener("click", ({ target }) => {
    if (target.closest("a") || !getSelection().isCollapsed) return;
    opener.focus({ preventScroll: true });
    open({ entry: first.id });
  });
  element.update(first);
  return element;
}

/** Calls under way stay above the flow, however much has come since they rang. */
export function showCalls(calls) {
  const make = plain("div.live-call", (call) =>
    link(
      "",
      { entry: call.id },
      h("span.kind.call", "call"),
      h("span.who", name(call.caller), h("span.arrow", " ↔ "), name(call.callee)),
      h("bdi.about", call.subject),
      callState(call),
    ),
  );
  sync($("#calls"), calls, (call) => call.id, make);
}
