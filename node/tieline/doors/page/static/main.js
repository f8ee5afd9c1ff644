// Hands each state of the node to the parts of the page, and says whether what they show is current.

import { open } from "./address.js";
import { showChart } from "./chart.js";
import { $, draw, h, setText } from "./dom.js";
import { showFilters } from "./filters.js";
import "./keys.js";
import { showMap } from "./map.js";
import { follow, known, Locked, Lost } from "./node.js";
import { steadily } from "./place.js";
import { showCalls } from "./row.js";
import { showStrays } from "./strays.js";
import { refreshViews } from "./views.js";
import { showWaiting } from "./waiting.js";
import { clock, sentence, tick } from "./words.js";

const OVERDUE = 10_000; // Milliseconds without a whole refresh, after which the page is not called live.
let build = null;
let current = null; // When all that is shown was last true: by the node's clock, and by this one.

async function onState(state) {
  build ??= state.build;
  if (build !== state.build) return location.reload();
  const me = state.mesh.this_machine;
  tick(state.now);
  steadily(() => {
    draw($("#here"), [me.host, me.role, state.profile], () => [
      h("b", me.host),
      me.role && ` · ${me.role}`,
      state.profile && ` · profile ${state.profile}`,
    ]);
    showWaiting();
    showCalls(state.calls);
    showFilters();
  });
  showMap(state);
  showStrays(state.strays, state.unlisted.parked);
  showChart(state.chart);
  const trouble = state.fault ?? state.mesh.notices.join(" ");
  if (!current) showLink("live", "Live", trouble);
  if (document.hidden && current) return showLink("behind", "Catching up", "");
  await refreshViews();
  current = { node: state.now, here: Date.now() };
  steadily(() => showLink("live", "Live", trouble));
}

const asOf = () => (current ? ` What you see is as of ${clock(current.node)}.` : "");

function onFault(error) {
  if (error instanceof Locked) return showLink("locked", "", "");
  const words = `The page has lost the node.${asOf()} It catches up by itself when the node is back: \`tieline up\`.`;
  steadily(() => showLink("lost", "Offline", error instanceof Lost ? words : error.message + asOf()));
}

/** A tab that slept, or whose requests hang, hears of no fault. */
function checkAge() {
  const isOld = current && Date.now() - current.here > OVERDUE;
  if (isOld && ["live", "behind"].includes(document.body.dataset.link)) {
    steadily(() => showLink("behind", "Catching up", `The page is catching up.${asOf()}`));
  }
}

function showLink(link, label, banner) {
  document.body.dataset.link = link;
  if (link === "locked") $("#sheet").close();
  setText($("#link"), label);
  for (const place of document.querySelectorAll(".banner")) {
    place.hidden = !banner;
    draw(place, banner, sentence);
  }
  const state = known();
  const total = state && link !== "locked" ? state.waiting.length + state.unlisted.asks : 0;
  const host = state ? ` · ${state.mesh.this_machine.host}` : "";
  document.title = `${total ? `(${total}) ` : ""}${link === "lost" ? "Offline · " : ""}tieline${host}`;
}

for (const button of document.querySelectorAll("[data-form]")) {
  button.addEventListener("click", () => open({ form: button.dataset.form }));
}
document.addEventListener("visibilitychange", checkAge);
setInterval(() => document.hidden || checkAge(), 1000);
setInterval(() => document.hidden || tick(), 5000);
follow(onState, onFault);
