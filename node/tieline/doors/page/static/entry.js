// An entry opened: its conversation, its delivery, its diff or its run's log, and a box to answer in.

import { link } from "./address.js";
import { aimAt, boxUnder, takesWords } from "./answering.js";
import { diff } from "./commits.js";
import { conversation } from "./conversation.js";
import { delivery } from "./delivery.js";
import { draw, h } from "./dom.js";
import { draftOf } from "./drafts.js";
import { ask, Lost } from "./node.js";
import { follow, steadily } from "./place.js";
import { runLog } from "./runlog.js";
import { taskBar } from "./task.js";
import { sentence } from "./words.js";

export function openedEntry({ entry: id, part = "" }) {
  const [bar, tabs, body] = [
    h("div.task-bar"),
    h("nav.tabs", { "aria-label": "Parts of the entry" }),
    h("div"),
  ];
  const [fault, foot] = [h("div"), h("div.foot")];
  const element = h("div.opened", h("div.head", fault, bar, tabs), body, foot);
  let [pages, shown, box, turn] = [1, null, null, 0];

  function make({ entry, task }) {
    if (part === "delivery") return delivery();
    if (part === "diff" && entry.commits) return diff(entry);
    if (part === "log" && task?.run) return runLog(task.run);
    return conversation(id, () => ((pages += 1), refresh()));
  }

  function show(found) {
    const { entry, task, thread } = found;
    const withCommits = entry.commits ? entry : thread.findLast((line) => line.commits);
    const parts = [
      ["", entry.call ? "Call" : "Conversation", id],
      ["delivery", "Delivery", id],
      ["diff", "Diff", withCommits?.id],
      ["log", "Log", task?.run && id],
    ].filter(([, , target]) => target);
    draw(bar, task, () => task && taskBar(task));
    draw(tabs, parts, () =>
      parts.map(([name, label, target]) =>
        Object.assign(link("", { entry: target, part: name }, label), {
          ariaCurrent: name === part ? "page" : null,
        }),
      ),
    );
    const isFirst = !shown;
    shown ??= body.appendChild(make(found));
    shown.update?.(found);
    // A box that is there stays, whatever becomes of the entry.
    if (!box && (takesWords(entry) || draftOf(`entry ${id}`)) && ["", "diff"].includes(part))
      box = foot.appendChild(boxUnder(id));
    box?.aim(aimAt(entry));
    if (isFirst && ((entry.call?.live && !part) || part === "log")) follow();
    else if (isFirst && thread[0]?.id !== id)
      body.querySelector(".thread:not(.alone) .this")?.scrollIntoView();
  }

  async function refresh() {
    const began = ++turn;
    try {
      const found = await ask("entry", { id, pages });
      if (began !== turn && shown) return;
      steadily(() => show(found));
      draw(fault, "", () => null);
    } catch (error) {
      if (error instanceof Lost) return; // The sheet says that itself.
      const unsent = !box && draftOf(`entry ${id}`)?.values.text;
      draw(fault, [error.message, unsent], () => [
        h("p.error", sentence(error.message)),
        unsent && [h("p.hint", "Your unsent words:"), h("p.text", unsent)],
      ]);
    }
  }

  return { title: "Entry", element, refresh };
}
