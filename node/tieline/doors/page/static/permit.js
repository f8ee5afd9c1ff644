// A permission dialog: its tool, its whole input, and the buttons that answer it.

import { draw, h } from "./dom.js";
import { ask } from "./node.js";
import { closeSheet, openSheet, toast } from "./sheet.js";
import { name } from "./words.js";

let dialogs = [];

export const noteDialogs = (waiting) => (dialogs = waiting.map((item) => item.dialog).filter(Boolean));
const find = (id) => dialogs.find((dialog) => dialog.id === id);

/** Its title, and then the rest. */
export function permit(dialog, onTaken) {
  const button = (kind, label, act, fields) => {
    async function onclick() {
      try {
        const { state } = await ask(act, { id: dialog.id, ...fields });
        onTaken?.();
        toast(state === "approved" ? "Approved." : "Denied.");
      } catch (error) {
        toast(error.message);
      }
    }
    return h(kind, { onclick, disabled: dialog.state !== "open" }, label);
  };
  const verdicts = () =>
    h(
      "p.verdicts",
      button("button.button.primary", "Approve", "approve"),
      !dialog.where && button("button.button", "Approve for this task", "approve", { task: true }),
      button("button.button", "Deny", "deny"),
    );
  return [
    [name(dialog.seat), " asks to use ", h("b", h("bdi", dialog.tool))],
    h("pre.input", dialog.input),
    dialog.answerable ? verdicts() : h("p.hint", "Answer it in its own window: ", h("bdi", dialog.where)),
  ];
}

/** Opens it over the page, if `id` names one that waits. */
export function openDialog(id) {
  if (!find(id)) return false;
  const element = h("article.traced.opened");
  element.refresh = () =>
    draw(element, find(id) ?? "closed", (dialog) => {
      if (dialog === "closed") return h("p.hint", "This dialog has closed.");
      const [title, ...rest] = permit(dialog, closeSheet);
      return [h("p", title), rest];
    });
  element.refresh();
  openSheet("Dialog", element);
  return true;
}
