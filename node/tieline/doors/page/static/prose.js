// A text as Markdown or as code. It shows as written at once, and then as the tree that the node makes of it.

import { h } from "./dom.js";
import { ask, pause } from "./node.js";
import { steadily } from "./place.js";

const MARKED = /[*`|~]|https?:\/\/|^\s*([-+>]|#+|\d+[.)])\s|^(diff --git |---)/m;
const LONG = 8192; // Characters past which a text is laid out only where it is on screen.
const PIECE = /[^]{1,4096}(?:\n|$)|[^]{1,4096}/gu;
const BLOCKS = 200; // That are added in one frame.
const REMEMBERED = 300;
const trees = new Map();
let queue = Promise.resolve();

/** `name` is the file that it is from. If `isBrief`, nothing in it takes the focus. */
export function prose(text, { name = "", isBrief = false, asWritten = false } = {}) {
  const element = h(`div.text.${text.length > LONG ? "long" : ""}`, { dir: "auto" });
  const plain = () => element.append(...(name ? [h("pre", pieces(text))] : [pieces(text)].flat()));
  const key = `${name}/${text}`;
  if (asWritten || !(name || MARKED.test(text)) || trees.get(key) === null) plain();
  else if (trees.has(key)) fill(element, trees.get(key), isBrief);
  else {
    plain();
    // One at a time, as a browser has few connections to the node. If it fails, the text stays as written.
    queue = queue
      .then(() => pause(0))
      .then(() => element.isConnected && fetchInto(element, key, { text, name }, isBrief))
      .catch(() => {});
  }
  return element;
}

async function fetchInto(element, key, request, isBrief) {
  const tree = trees.has(key) ? trees.get(key) : await ask("markup", request);
  trees.set(key, tree);
  if (trees.size > REMEMBERED) trees.delete(trees.keys().next().value);
  if (tree) steadily(() => fill(element, tree, isBrief));
}

function fill(element, tree, isBrief, from = 0) {
  const made = tree.slice(from, from + BLOCKS).flatMap((node) => build(node, isBrief));
  element[from ? "append" : "replaceChildren"](...made);
  if (from + BLOCKS < tree.length) requestAnimationFrame(() => fill(element, tree, isBrief, from + BLOCKS));
}

const pieces = (text) =>
  text.length > LONG ? text.match(PIECE).map((piece) => h("span.piece", piece)) : text;

function build(node, isBrief) {
  if (typeof node === "string") return pieces(node);
  const [tag, attributes, ...children] = node;
  const element = h(
    tag,
    attributes,
    children.map((child) => build(child, isBrief)),
  );
  if (tag === "a")
    Object.assign(element, { target: "_blank", rel: "noreferrer noopener", tabIndex: isBrief ? -1 : 0 });
  if (tag !== "table") return element;
  return h("div.wide", isBrief ? {} : { tabindex: 0, role: "group", "aria-label": "Table" }, element);
}
