// Which view is shown. It lives in the address alone, so a reload, Back and a copied link all keep it.

import { h } from "./dom.js";

/** What lies over the page. A link to one of these replaces the rest of them. */
export const NO_SHEET = { entry: "", part: "", form: "", to: "" };

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const written = (parts) => `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;

export function onAddress(callback) {
  addEventListener("address", () => callback(address()));
}

export function go(changes, { replace = false } = {}) {
  const next = written({ ...address(), ...changes });
  if (next !== written(address())) history[replace ? "replaceState" : "pushState"](null, "", next);
  dispatchEvent(new Event("address"));
}

export const open = (changes) => go({ ...NO_SHEET, ...changes });

/** A real link, which also keeps the view behind a sheet when it is followed in this tab. */
export function link(spec, changes, ...children) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(changes);
  }
  return h(`a.${spec}`, { href: written(changes), onclick }, ...children);
}

addEventListener("hashchange", () => dispatchEvent(new Event("address")));
