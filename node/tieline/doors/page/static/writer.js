// A box to write in as the operator. Its draft is whole, and what is sent again arrives once.

import { draw, h, once, setText } from "./dom.js";
import { draftOf, filesOf, keep, keepFiles } from "./drafts.js";
import { ask, known, Lost } from "./node.js";
import { toast } from "./sheet.js";
import { bytes, number, sentence } from "./words.js";

/**
 * `place` is the address at which the draft is found again, and `controls` are further fields of it.
 * Nothing can be sent until `aim` has said where to.
 */
export function writer({ key, place, controls = {}, onSent }) {
  const { limits } = known();
  const text = h("textarea", { rows: 1, dir: "auto" });
  const summary = h("input.summary", {
    "aria-label": "Summary",
    maxlength: limits.summary,
    placeholder: `A summary, which a text past ${number(limits.unsummed)} characters needs`,
  });
  const picker = h("input", { type: "file", multiple: "", hidden: "", onchange: pick });
  const attach = h("button.button", { type: "button", onclick: () => picker.click() }, "Attach");
  const send = h("button.button.primary", { title: "Ctrl+Enter" });
  const [choices, chosen, hint] = [h("p.verdicts"), h("p.chosen"), h("p.hint")];
  const [change, fault] = [h("p.change", { role: "status" }), h("p.error", { role: "alert" })];
  const buttons = h("p.buttons", picker, attach, send);
  const form = h("form.writer", { onsubmit }, change, choices, text, buttons, summary, chosen, hint, fault);
  const fields = { ...controls, text, summary };
  const first = valuesOf(fields);
  let [aim, files, tried, isSending] = [null, [], null, false];

  function save() {
    const values = valuesOf(fields);
    const isWorthKeeping =
      text.value || files.length || tried || JSON.stringify(values) !== JSON.stringify(first);
    const isUnsent = Boolean(text.value.trim() || files.length);
    keep(
      key,
      isWorthKeeping && { values, files: files.length, tried, place, label: aim.label, isUnsent },
      form,
    );
    show();
  }

  function show() {
    summary.hidden = text.value.length <= limits.unsummed;
    const chip = (file) => {
      const remove = () => (setFiles(files.filter((other) => other !== file)), attach.focus());
      const button = h(
        "button.link",
        { type: "button", "aria-label": `Remove ${file.name}`, onclick: remove },
        "Remove",
      );
      return h("span.file", h("bdi", file.name), h("span.aside", bytes(file.size)), button);
    };
    chosen.replaceChildren(...files.map(chip));
  }

  function setFiles(now) {
    files = now;
    keepFiles(key, files).catch(() =>
      complain("The browser has no room for the files, so a reload drops them."),
    );
    save();
  }

  async function pick() {
    const picked = [...picker.files];
    const large = picked.find((file) => file.size > limits.file);
    if (large) complain(`${large.name} is past the limit of ${bytes(limits.file)}.`);
    else if (files.length + picked.length > limits.files)
      complain(`A message takes ${limits.files} files at most.`);
    else {
      complain("");
      // A copy, as the browser cannot read a chosen file again once it has changed on disk.
      const copy = async (file) => new File([await file.arrayBuffer()], file.name);
      await Promise.all(picked.map(copy)).then(
        (copies) => setFiles([...files, ...copies]),
        () => complain("The browser cannot read that file."),
      );
    }
    picker.value = "";
  }

  const complain = (words) => fault.replaceChildren(...(words ? sentence(words) : []));

  function onsubmit(event) {
    event.preventDefault();
    if (text.value.trim() || aim.isOptional) post(text.value, files);
    else text.focus();
  }

  /** What may have arrived is tried again as it was, even if the box has been aimed elsewhere since. */
  async function post(words, enclosed) {
    if (isSending) return;
    const mark = JSON.stringify([
      words,
      valuesOf({ ...controls, summary }),
      enclosed.map((file) => file.name + file.size),
    ]);
    if (tried?.mark !== mark) {
      const tldr = summary.hidden || words !== text.value ? "" : summary.value.toWellFormed();
      const request = { ...aim.fields(), text: words.toWellFormed(), tldr, key: crypto.randomUUID() };
      tried = { mark, act: aim.act, request };
      save();
    }
    setSending(true);
    try {
      const { told = "Said." } = await ask(tried.act, tried.request, enclosed);
      tried = null;
      if (words === text.value) clear();
      save();
      complain("");
      onSent?.();
      toast(told);
    } catch (error) {
      if (!(error instanceof Lost)) tried = null;
      save();
      complain(error.message);
    } finally {
      setSending(false);
    }
  }

  /** Nothing is disabled, as that would drop the focus. */
  function setSending(now) {
    isSending = text.readOnly = now;
    send.ariaDisabled = now;
  }

  function clear() {
    for (const [name, field] of Object.entries(fields)) field.value = first[name];
    if (files.length) setFiles([]);
  }

  form.key = key;
  form.hasWords = () => Boolean(text.value || files.length);
  form.restore = async () => {
    const draft = draftOf(key);
    for (const [name, field] of Object.entries(fields)) field.value = (draft?.values ?? first)[name] ?? "";
    tried = draft?.tried ?? null;
    files = draft?.files ? await filesOf(key) : [];
    if (files.length < draft?.files)
      complain("The browser did not keep this draft's files. Attach them again.");
    show();
  };
  /** `changed` says what has become of the thing that is being answered. */
  form.aim = (now) => {
    aim = now;
    text.placeholder = `${aim.label}…`;
    text.ariaLabel = aim.label;
    attach.hidden = aim.act === "say";
    setText(send, aim.verb);
    setText(hint, aim.hint ?? "");
    setText(change, aim.changed ?? "");
    draw(choices, aim.choices ?? [], (offered) =>
      offered.map((choice) =>
        h("button.button", { type: "button", dir: "auto", onclick: once(() => post(choice, [])) }, choice),
      ),
    );
  };
  for (const field of Object.values(fields)) {
    field.addEventListener("input", save);
    field.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onsubmit(event);
    });
  }
  form.restore();
  return form;
}

const valuesOf = (fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.value]));
