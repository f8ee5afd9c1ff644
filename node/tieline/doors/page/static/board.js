// The board: the tasks of every machine, each in the column of its state.

import { link } from "./address.js";
import { $, draw, h, keepingFocus, plain, setText, sync } from "./dom.js";
import { ask, known } from "./node.js";
import { card, COLUMNS } from "./task.js";
import { count, number, showRest } from "./words.js";

const FIRST = 6;
const columns = Object.entries(COLUMNS).map(([state, tone]) => column(state, tone));
$("#board-columns").append(...columns);

export async function refreshBoard() {
  const { tasks, unlisted } = await ask("board");
  const latest = (task) => (task.state === "answered" && task.answer?.at) || task.at;
  tasks.sort((a, b) => latest(b) - latest(a));
  keepingFocus($("#board-columns"), () => columns.forEach((each) => each.update(tasks)));
  setText($("#board-note"), note(tasks.length, unlisted));
  draw(
    $("#on-call"),
    known().on_call,
    (projects) =>
      projects.length > 0 && [
        "On call:",
        projects.map(({ project }) => link("tag", { form: "task", to: project }, project)),
      ],
  );
}

function note(listed, unlisted) {
  if (unlisted) return `And ${count(unlisted, "older task")}, still open. The flow has them, under Requests.`;
  return listed
    ? ""
    : "No task is open, and none has ended in the last week. Every request is a task, whoever sends it.";
}

function column(state, tone) {
  const [total, list, more] = [h("span.count"), h("div.cards"), h("button.link", { hidden: "" })];
  const title = h("h3", { id: `column-${state}` }, state[0].toUpperCase() + state.slice(1), " ", total);
  const element = h(
    `section.column.${tone}`,
    { "data-column": state, "aria-labelledby": title.id, tabindex: -1 },
    title,
    list,
    more,
  );
  let [own, isWhole] = [[], false];
  element.update = (tasks) => {
    own = tasks.filter((task) => task.column === state);
    setText(total, number(own.length));
    sync(list, isWhole ? own : own.slice(0, FIRST), (task) => task.id, plain("article.card", card));
    showRest(more, own.length - FIRST, isWhole);
  };
  more.addEventListener("click", () => ((isWhole = !isWhole), element.update(own)));
  return element;
}
