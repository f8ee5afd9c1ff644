// Building and updating elements. A string only ever becomes a text node.

export const $ = (selector, root = document) => root.querySelector(selector);

/** h("p.hint", {title: "…", onclick}, ...children). What is null, false or "" is left out. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return fill(document.createElement(tag), classes, children);
}

export function svg(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

function fill(element, classes, children) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

const present = (children) => children.flat(3).filter((child) => child || child === 0);
const drawn = new WeakMap();

/** Fills an element anew only if its data changed, so that a selection or the focus in it lasts. */
export function draw(element, data, make) {
  const now = JSON.stringify(data);
  if (drawn.get(element) === now) return;
  drawn.set(element, now);
  keepingFocus(element, () => element.replaceChildren(...present([make(data)])));
}

/** If the change takes away what has the focus, its like gets it, or else what held it. */
export function keepingFocus(root, change) {
  const held = document.activeElement;
  if (held === root || !root.contains(held)) return change();
  const around = [];
  for (let each = held; (each = each.parentElement.closest("[tabindex]"));) around.push(each);
  change();
  if (document.activeElement === held) return;
  const isLike = (other) => (held.href ? other.href === held.href : other.textContent === held.textContent);
  // Only a link is the same in another item. A button there would act on something else.
  const like = (held.href || drawn.has(root)) && [...root.querySelectorAll("a, button")].find(isLike);
  [held, like, ...around].find((each) => each?.isConnected)?.focus({ preventScroll: true });
}

/** For a button whose like may slide under the pointer between the two presses of a double click. */
export const once = (act) => (event) =>
  event.detail > 1 || event.currentTarget.ariaDisabled === "true" || act();

/** Makes the children match the items. `make` returns an element with an `update(item)` method. */
export const sync = (parent, items, key, make) => keepingFocus(parent, () => match(parent, items, key, make));

function match(parent, items, key, make) {
  const wanted = new Map(items.map((item) => [key(item), item]));
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.key)) kept.set(child.key, child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  for (const [name, item] of wanted) {
    const child = kept.get(name) ?? Object.assign(make(item), { key: name });
    child.update(item);
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** A maker for `sync` of elements that hold nothing but what their item says. */
export const plain = (spec, make) => () => {
  const element = h(spec);
  return Object.assign(element, { update: (item) => draw(element, item, make) });
};

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
