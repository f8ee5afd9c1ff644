// Writing as the operator. A draft outlasts its box, and a send that is tried again arrives once.

import { h } from "./dom.js";
import { ask } from "./node.js";
import { closeSheet, openSheet, toast } from "./sheet.js";
import { number, sentence } from "./words.js";

const TYPES = ["REQUEST", "QUESTION", "FACT"];
const drafts = new Map();
let known = { seats: [], rooms: [], tldr: Infinity };

export const offer = (state) => (known = state);
export const hasDraft = () => [...document.querySelectorAll("textarea")].some((box) => box.value.trim());

/** `fields` gives the rest of the request when it is sent. Each of `choices` is a button that sends itself. */
export function writer({ key, act, fields, verb, label, onSent, choices = [] }) {
  const text = h("textarea", { rows: 1, placeholder: `${label}…`, "aria-label": label, dir: "auto" });
  const tldr = h("input", {
    "aria-label": "Summary",
    placeholder: `A summary, which a text past ${number(known.tldr)} characters needs`,
  });
  const send = h("button.button.primary", { title: "Ctrl+Enter" }, verb);
  const fault = h("p.error", { role: "alert" });
  const pick = (choice) => h("button.button", { type: "button", dir: "auto", onclick: () => post(choice) }, choice);
  const form = h("form.writer", choices.length > 0 && h("p.verdicts", choices.map(pick)), text, send, tldr, fault);
  const draft = drafts.get(key) ?? { text: "" };

  function changed() {
    draft.text = text.value;
    tldr.hidden = text.value.length <= known.tldr;
    if (draft.text) drafts.set(key, draft);
    else drafts.delete(key);
  }

  function submit(event) {
    event.preventDefault();
    if (text.value.trim()) post(text.value);
    else text.focus();
  }

  async function post(words) {
    if (send.disabled) return;
    const request = { ...fields(), text: words.toWellFormed(), tldr: tldr.hidden ? "" : tldr.value };
    if (draft.request !== JSON.stringify(request)) {
      Object.assign(draft, { request: JSON.stringify(request), id: crypto.randomUUID() });
    }
    send.disabled = text.readOnly = true;
    try {
      const sent = await ask(act, act === "say" ? request : { ...request, request_id: draft.id });
      text.value = tldr.value = fault.textContent = draft.request = "";
      changed();
      onSent?.();
      toast(
        ["Sent.", sent.wakes?.length && `It wakes ${listed(sent.wakes)}.`, ...sent.notices]
          .filter(Boolean)
          .join(" "),
      );
    } catch (error) {
      fault.replaceChildren(...sentence(error.message));
    } finally {
      send.disabled = text.readOnly = false;
    }
  }

  text.value = draft.text;
  changed();
  text.addEventListener("input", changed);
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
  });
  form.addEventListener("submit", submit);
  return form;
}

const listed = (seats) => (seats.length > 4 ? `${seats.length} seats` : seats.join(", "));

export function compose(seat = "") {
  const addresses = known.seats.flatMap((each) => [each.seat, each.seat.split("#")[0]]);
  const to = h("input", {
    list: "addresses",
    value: seat,
    placeholder: "A seat or a project",
    autocomplete: "off",
    spellcheck: "false",
  });
  const room = h(
    "select",
    h("option", { value: "" }, "None (direct)"),
    known.rooms.map((each) => h("option", each)),
  );
  const type = h(
    "select",
    TYPES.map((each) => h("option", { value: each }, each[0] + each.slice(1).toLowerCase())),
  );
  const hint = h("p.hint");
  const explain = () => {
    const whom = to.value.trim();
    to.placeholder = room.value ? "Everyone in the room" : "A seat or a project";
    hint.textContent = `It goes out under the name operator. ${
      !room.value
        ? "Only its addressee can read it."
        : whom
          ? "Everyone in the room can read it, and only its addressees are woken."
          : type.value === "FACT"
            ? "A fact to a room wakes nobody."
            : "It wakes the whole room."
    }`;
  };
  const fields = () => ({
    type: type.value,
    to: to.value.trim() ? [to.value] : [],
    room: room.value,
    direct: !room.value,
  });
  const box = writer({
    key: "new",
    act: "send",
    fields,
    verb: "Send",
    label: "Your message",
    onSent: closeSheet,
  });
  const choices = h(
    "div.choices",
    { oninput: explain },
    h("label", h("span", "To"), to),
    h("label", h("span", "Room"), room),
    h("label", h("span", "Type"), type),
    h(
      "datalist",
      { id: "addresses" },
      [...new Set(addresses)].sort().map((value) => h("option", { value })),
    ),
  );
  explain();
  openSheet("New message", h("div.composer", choices, box, hint));
  (seat ? box.elements[0] : to).focus();
}
