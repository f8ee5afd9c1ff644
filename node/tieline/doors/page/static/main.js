// Hands each state of the node to the parts of the page, and says whether the node is there.

import { showChart } from "./chart.js";
import { compose, hasDraft, offer } from "./compose.js";
import { trace } from "./detail.js";
import { $, draw, h, setText } from "./dom.js";
import { showFilters } from "./filters.js";
import { refreshFlow } from "./flow.js";
import "./keys.js";
import { showMap } from "./map.js";
import { follow, Locked, Lost } from "./node.js";
import { steadily } from "./place.js";
import { showCalls } from "./row.js";
import { showTab } from "./sheet.js";
import { noteDialogs, openDialog } from "./permit.js";
import { showStrays } from "./strays.js";
import { showWaiting } from "./waiting.js";
import { clock, sentence, tick } from "./words.js";

let last = null;

async function onState(state) {
  const isUpgraded = last && last.build !== state.build;
  if (isUpgraded && !hasDraft()) return location.reload();
  const isFirst = !last;
  last = { ...state, build: last?.build ?? state.build };
  const me = state.mesh.this_machine;
  tick(state.now);
  steadily(() => {
    showLink("live", "Live", state.fault ?? state.mesh.notices.join(" "));
    draw($("#here"), [me.host, me.role], () => [h("b", me.host), me.role && ` · ${me.role}`]);
    showWaiting(state.waiting, state.unlisted.asks);
    showCalls(state.calls);
    showFilters(state);
  });
  showMap(state);
  showStrays(state.strays, state.unlisted.parked);
  showChart(state.chart);
  offer(state);
  noteDialogs(state.waiting);
  if (isFirst) openNamed();
  if (document.hidden) return;
  await refreshFlow(state.head);
  await Promise.all([...document.querySelectorAll(".opened")].map((opened) => opened.refresh()));
}

/** A notification's link names an entry. */
function openNamed() {
  const id = new URLSearchParams(location.hash.slice(1)).get("entry");
  if (id && !openDialog(id)) trace(id);
}

function onFault(error) {
  if (error instanceof Locked) return showLink("locked", "", "");
  const since = last ? ` What you see is as of ${clock(last.now)}.` : "";
  const words = `The page has lost the node.${since} It catches up by itself when the node is back: \`tieline up\`.`;
  steadily(() => showLink("lost", "Offline", error instanceof Lost ? words : error.message + since));
}

function showLink(link, label, banner) {
  document.body.dataset.link = link;
  setText($("#link"), label);
  $("#banner").hidden = !banner;
  draw($("#banner"), banner, sentence);
  const total = last ? last.waiting.length + last.unlisted.asks : 0;
  const waiting = link !== "locked" && total ? `(${total}) ` : "";
  const host = last ? ` · ${last.mesh.this_machine.host}` : "";
  document.title = `${waiting}${link === "lost" ? "Offline · " : ""}tieline${host}`;
}

$("#compose").addEventListener("click", () => compose());
$("#tabs").addEventListener("click", ({ target }) => {
  const tab = target.closest("button")?.dataset.tab;
  if (tab) showTab(tab);
});
addEventListener("hashchange", openNamed);
addEventListener("beforeunload", (event) => hasDraft() && event.preventDefault());
setInterval(() => document.hidden || tick(), 5000);
follow(onState, onFault);
