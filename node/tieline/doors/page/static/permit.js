// A permission dialog: its tool, its whole input, and the buttons that answer it.

import { h, once, setText } from "./dom.js";
import { ask, known } from "./node.js";
import { closeSheet, toast } from "./sheet.js";
import { ago, name } from "./words.js";

const find = (id) => known().waiting.find((item) => item.dialog?.id === id)?.dialog;

/** `update` takes the dialog, or nothing once it has closed. */
export function permit(first, onTaken) {
  const reason = h("input", {
    placeholder: "If you deny it, you may say why",
    "aria-label": "Why it is denied",
    maxlength: 300,
  });
  const [change, fault] = [h("p.change", { role: "status" }), h("p.error", { role: "alert" })];
  let isSending = false;

  const button = (kind, label, act, fields) => {
    async function onclick() {
      if (isSending) return;
      isSending = true;
      try {
        const { state } = await ask(act, { id: first.id, ...fields() });
        reason.value = "";
        onTaken?.();
        toast(state === "approved" ? "Approved." : "Denied.");
      } catch (error) {
        toast(error.message);
        setText(fault, error.message);
      } finally {
        isSending = false;
      }
    }
    return h(kind, { onclick: once(onclick) }, label);
  };
  const buttons = [
    button("button.button.primary", "Approve", "approve", () => ({})),
    !first.where && button("button.button", "Approve for this task", "approve", () => ({ task: true })),
    button("button.button", "Deny", "deny", () => ({ reason: reason.value.toWellFormed() })),
  ].filter(Boolean);
  const element = h(
    "div.content",
    h("header", h("p", name(first.seat), " asks to use ", h("b", h("bdi", first.tool))), ago(first.ts)),
    h("pre.input", first.input),
    change,
    first.answerable
      ? h("p.verdicts", buttons, reason)
      : h("p.hint", "Answer it in its own window: ", h("bdi", first.where)),
    fault,
  );
  element.hasWords = () => Boolean(reason.value);
  element.update = (dialog) => {
    setText(
      change,
      !dialog
        ? "This dialog has closed."
        : dialog.state === "open"
          ? ""
          : "It has an answer, which its session has yet to take.",
    );
    for (const each of buttons) each.ariaDisabled = dialog?.state !== "open";
  };
  element.update(first);
  return element;
}

/** For the sheet, if `id` names one that waits. */
export function openedDialog(id) {
  if (!find(id)) return null;
  const element = permit(find(id), closeSheet);
  return { title: "Dialog", element, refresh: () => element.update(find(id)) };
}
