// A task: what the board and the opened entry say of it, and what the person can do about it.

import { link } from "./address.js";
import { commitLine } from "./commits.js";
import { h, once } from "./dom.js";
import { ask } from "./node.js";
import { toast } from "./sheet.js";
import { ago, coded, cost, name, names, tag } from "./words.js";

export const COLUMNS = { queued: "", working: "busy", blocked: "warn", done: "good", failed: "fault" };

const holders = (task) =>
  task.holders.length
    ? [names(task.holders.map(({ seat }) => seat)), task.others > 0 && ` and ${task.others} more`]
    : ["the room ", h("bdi", task.room)];

const spent = ({ run }) =>
  run && h("span", { title: "What its agent has reported, for its whole run" }, cost(run));

export const card = (task) => [
  link("brief", { entry: task.id }, h("bdi", coded(task.brief))),
  h("p.route", name(task.from), h("span.arrow", " → "), holders(task)),
  h("p.note", h("bdi", coded(task.note))),
  task.answer?.commits &&
    link("link", { entry: task.answer.id, part: "diff" }, commitLine(task.answer.commits)),
  h(
    "p.facts",
    h("span", "sent ", ago(task.at)),
    task.state === "answered" && task.answer && h("span", "ended ", ago(task.answer.at)),
    spent(task),
  ),
];

export function taskBar(task) {
  const act = (verb, question, request, fields) => {
    async function onclick() {
      if (!confirm(question)) return;
      const told = await ask(request, fields).then(
        ({ notices }) => notices?.join(" ") ?? "Withdrawn.",
        (error) => error.message,
      );
      toast(told);
    }
    return h("button.button", { onclick: once(onclick) }, verb);
  };
  const { id, run } = task;
  const isOpen = task.state === "open";
  return [
    h(
      "div",
      h(
        "p",
        tag(task.column, COLUMNS[task.column]),
        " ",
        h("span.route", holders(task)),
        run && h("span.aside", " · ", spent(task)),
      ),
      isOpen && h("p.hint", h("bdi", coded(task.note))),
      isOpen &&
        !task.may_withdraw &&
        h("p.hint", "Only the page of its sender's machine can withdraw it or hand it on."),
    ),
    h(
      "p.verdicts",
      task.holders.some(({ seat }) => seat.includes("#")) &&
        link("button", { form: "follow", entry: id }, "Follow up"),
      task.is_local && task.column !== "done" && link("button", { form: "hand", entry: id }, "Hand on"),
      run?.is_going
        ? act("Stop", `Stop ${run.seat}? Its task ends as failed, with what it has committed.`, "stop", {
            seat: run.seat,
          })
        : task.may_withdraw &&
            act("Withdraw", "Withdraw this task? Whoever has read it is told not to act on it.", "withdraw", {
              id,
            }),
    ),
  ];
}
