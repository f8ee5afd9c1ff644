// The forms: a new message, a new task, a follow-up to a task, and handing one on.

import { guestsIn } from "./answering.js";
import { h } from "./dom.js";
import { ask, known } from "./node.js";
import { closeSheet } from "./sheet.js";
import { name } from "./words.js";
import { writer } from "./writer.js";

const TYPES = { REQUEST: "Request", QUESTION: "Question", FACT: "Fact" };
const DIRECT =
  "No other agent can read it. It shows on the page of its addressee's machine, and of every admin's.";

const labelled = (label, field) => h("label", h("span", label), field);
const isGuest = () => known().mesh.this_machine.role === "guest";
const isOnCall = (typed) =>
  known().on_call.some(({ project }) => [project, project.split("@")[0]].includes(typed));
const isProject = (typed) => /^(?!operator(@|$))[^#,]+$/.test(typed);

function addressee(value) {
  const { seats, on_call: onCall } = known();
  const present = seats
    .filter((each) => each.liveness !== "gone")
    .flatMap(({ seat }) => [seat.split("#")[0], seat]);
  const options = new Map([
    ...present.toSorted().map((each) => [each, null]),
    ...onCall.map(({ project, agent }) => [project, `on call: ${agent}`]),
  ]);
  return [
    h("input", {
      list: "addresses",
      value,
      placeholder: "A seat or a project",
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
    }),
    h(
      "datalist",
      { id: "addresses" },
      [...options].map(([each, label]) => h("option", { value: each, label })),
    ),
  ];
}

export function newMessage({ form, to: seat = "" }) {
  const isTask = form === "task";
  const [to, addresses] = addressee(seat);
  const rooms = isGuest() ? known().mesh.this_machine.rooms : known().rooms;
  const options = [...rooms.map((each) => h("option", each))];
  options[isGuest() ? "push" : "unshift"](h("option", { value: "" }, "None (direct)"));
  const room = h("select", options);
  const type = h(
    "select",
    Object.entries(TYPES).map(([value, label]) => h("option", { value }, label)),
  );
  const box = writer({
    key: `${form} ${seat}`,
    place: { form, to: seat },
    controls: { to, room, type },
    onSent: closeSheet,
  });

  const whom = () => to.value.trim().toLowerCase();
  const isQueued = () =>
    type.value === "REQUEST" && isProject(whom()) && !isOnCall(whom()) && (isTask || !room.value);
  const fields = () => ({
    type: type.value,
    to: whom() ? [whom()] : [],
    room: room.value,
    direct: !room.value,
    any: isQueued(),
  });

  function reach() {
    if (type.value !== "FACT" && isOnCall(whom()))
      return "That project is on call, so an agent can start there for it.";
    if (isQueued()) return "It goes to the first agent of that project that is free.";
    if (whom() || !room.value) return "";
    return type.value === "FACT" ? "A fact to a room wakes nobody." : "It may wake every seat in the room.";
  }

  function aim() {
    to.placeholder = room.value ? "Everyone in the room" : "A seat or a project";
    const readers = room.value ? "Everyone in the room can read it." : DIRECT;
    const hint = [reach(), readers, guestsIn(room.value)].filter(Boolean).join(" ");
    box.aim({ act: "send", fields, verb: "Send", label: isTask ? "The task" : "Your message", hint });
  }

  aim();
  const row = h(
    "div.choices",
    { oninput: aim },
    labelled("To", to),
    labelled("Room", room),
    !isTask && labelled("Type", type),
    addresses,
  );
  return {
    title: isTask ? "New task" : "New message",
    element: h("div.composer", row, box),
    first: to.value ? box.querySelector("textarea") : to,
  };
}

/** `form` is `follow` or `hand`, and `entry` a task. */
export async function aboutTask({ form, entry: id }) {
  const { task } = await ask("entry", { id });
  if (!task?.holders.length && form === "follow")
    throw new Error("No seat has that task, so none can be written to.");
  if (!task) throw new Error("That task has been withdrawn or handed on.");
  const [to, addresses] = addressee(form === "follow" ? task.holders[0].seat : "");
  const box = writer({
    key: `${form} ${id}`,
    place: { form, entry: id },
    controls: { to },
    onSent: closeSheet,
  });
  const typed = () => (to.value.trim() ? [to.value] : []);
  if (form === "follow") {
    const fields = () => ({ type: "REQUEST", re: task.answer?.id ?? task.id, to: typed() });
    box.aim({
      act: "send",
      fields,
      verb: "Send",
      label: "Your follow-up",
      hint: `It is a new task in the same conversation. ${guestsIn(task.room)}`,
    });
  } else {
    to.placeholder = "The next free agent of its project";
    const answer = task.from === "operator" ? "" : ` The answer comes to you, and no longer to ${task.from}.`;
    const hint = `It goes out anew, with its files, its commits and what has been said.${answer}`;
    box.aim({
      act: "send",
      fields: () => ({ reassign: task.id, to: typed() }),
      verb: "Hand on",
      label: "A note for whoever gets it",
      hint,
      isOptional: true,
    });
  }
  const about = h("p.quote", name(task.from), " ", h("bdi", task.brief));
  return {
    title: form === "follow" ? "Follow up" : "Hand on",
    element: h("div.composer", about, h("div.choices", labelled("To", to), addresses), box),
    first: form === "follow" ? box.querySelector("textarea") : to,
  };
}
