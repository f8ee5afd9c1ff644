// Shows what the address names: a view of the page, and what lies over it.

import { address, link, onAddress } from "./address.js";
import { refreshBoard } from "./board.js";
import { aboutTask, newMessage } from "./compose.js";
import { leaveDigest, refreshDigest } from "./digest.js";
import { $, h } from "./dom.js";
import { openedEntry } from "./entry.js";
import { refreshFlow } from "./flow.js";
import { known, Locked, Lost } from "./node.js";
import { openedDialog } from "./permit.js";
import { hideSheet, showSheet } from "./sheet.js";
import { sentence } from "./words.js";

const TABS = { flow: "Flow", board: "Board", digest: "Digest", map: "Machines", strays: "Never arrived" };
const OWN = { board: refreshBoard, digest: refreshDigest }; // The other views come with each state.
const SHEETS = { message: newMessage, task: newMessage, follow: aboutTask, hand: aboutTask, keys };
let [sheet, named] = [null, ""];

$("#tabs").append(
  ...Object.entries(TABS).map(([view, label]) => {
    const tab = link("", { view: view === "flow" ? "" : view }, label, view === "strays" && h("span.count"));
    tab.dataset.view = view;
    return tab;
  }),
);

function keys() {
  return { title: "Keys", element: $("#keys").content.firstElementChild.cloneNode(true) };
}

/** Returns once all that is shown is as the node has it. */
export async function refreshViews() {
  const { view: asked } = address();
  const view = Object.hasOwn(TABS, asked) || asked === "waiting" ? asked : "flow";
  document.body.dataset.view = view;
  for (const tab of $("#tabs").children) tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  if (view !== "digest") leaveDigest();
  await Promise.all([OWN[view]?.() ?? refreshFlow(known().head), refreshSheet()]);
}

async function refreshSheet() {
  const where = address();
  const { entry = "", part = "", form = "", to = "" } = where;
  const name = entry || Object.hasOwn(SHEETS, form) ? JSON.stringify([entry, part, form, to]) : "";
  if (name !== named) {
    [named, sheet] = [name, null];
    if (!name) return hideSheet();
    const opening = Object.hasOwn(SHEETS, form)
      ? SHEETS[form](where)
      : (openedDialog(entry) ?? openedEntry(where));
    // A form that needs nothing from the node is there for the very next key.
    const made = opening instanceof Promise ? await opening.catch(refused) : opening;
    if (name === named) showSheet((sheet = made));
  }
  await sheet?.refresh?.();
}

function refused(error) {
  if (!(error instanceof Lost || error instanceof Locked)) {
    return { title: "Not possible", element: h("p.error", sentence(error.message)) };
  }
  named = ""; // The next state tries again.
  throw error;
}

// The next state reports any fault.
onAddress(() => known() && refreshViews().catch(() => {}));
