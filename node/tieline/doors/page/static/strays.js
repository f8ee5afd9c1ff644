// Never arrived: each message with its reason.

import { link } from "./address.js";
import { $, h, plain, setText, sync } from "./dom.js";
import { route } from "./letter.js";
import { dismissal } from "./waiting.js";
import { ago, count, name, number, sentence, showRest, tag } from "./words.js";

const FIRST = 8;
const MOST = 50;
const TONES = {
  refused: "fault",
  undeliverable: "fault",
  parked: "warn",
  unsent: "warn",
  carried: "warn",
  unconfirmed: "warn",
};
let items = [];
let unlisted = 0;
let isWhole = false;

export function showStrays(latest, beyond) {
  [items, unlisted] = [latest, beyond];
  sync(
    $("#stray-items"),
    isWhole ? items : items.slice(0, FIRST),
    (item) => item.key,
    plain("article.stray", describe),
  );
  for (const total of document.querySelectorAll("#strays .count, #tabs .count")) {
    setText(total, items.length ? number(items.length + unlisted) + (isCut() ? "+" : "") : "");
  }
  const rest = `And ${count(unlisted, "older message")} parked, which are listed as these go out.`;
  $("#strays-unlisted").hidden = !(isWhole && unlisted);
  setText($("#strays-unlisted"), unlisted ? rest : "");
  $("#strays-none").hidden = items.length > 0;
  showRest($("#strays-more"), items.length - FIRST, isWhole);
}

/** Only the parked are counted beyond what the node lists of a state. */
const isCut = () =>
  [...new Set(items.map((item) => item.state))].some(
    (state) => state !== "parked" && items.filter((item) => item.state === state).length >= MOST,
  );

/** A refused message never became an entry, so its reason is all that there is to trace. */
function describe(item) {
  const parts = [
    h("span.top", tag(item.state, TONES[item.state]), ago(item.at)),
    item.id ? route(item) : h("span.route", name(item.from)),
    item.text && h("bdi.said", item.text),
    item.others > 0 &&
      h("span.hint", `And ${item.others < 49 ? "" : "at least "}${count(item.others, "earlier note")}.`),
    h("bdi.hint", sentence(item.reason)),
  ];
  return [
    item.id ? link("", { entry: item.id, part: "delivery" }, parts) : h("div", parts),
    item.dismissible && dismissal(item),
  ];
}

$("#strays-more").addEventListener("click", () => {
  isWhole = !isWhole;
  showStrays(items, unlisted);
});
