// Names, times and counts, as the page writes them.

import { h, setText } from "./dom.js";

const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
];
const CLOCK = new Intl.DateTimeFormat([], {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});
const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
let offset = 0; // The node's clock less this one's: they differ at the far end of `ssh -L`.

export const number = (n) => n.toLocaleString("en");
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const seconds = (at) => (typeof at === "string" ? Date.parse(at) / 1000 : at);
export const clock = (at) => CLOCK.format(seconds(at) * 1000);

export function span(length) {
  const [unit, size] = UNITS.find(([, size]) => length >= size) ?? ["s", 1];
  return `${Math.floor(length / size)} ${unit}`;
}

export function bytes(size) {
  if (size < 1024) return count(size, "byte");
  return size < 2 ** 20 ? `${Math.ceil(size / 1024)} KiB` : `${(size / 2 ** 20).toFixed(1)} MiB`;
}

function age(at) {
  const length = Date.now() / 1000 + offset - at;
  return length < 10 ? "just now" : `${span(length)} ago`;
}

/** An age that `tick` keeps true. */
export function ago(at) {
  return h("time", { "data-at": seconds(at), title: DATE.format(seconds(at) * 1000) }, age(seconds(at)));
}

export function tick(now) {
  if (now) offset = now - Date.now() / 1000;
  for (const time of document.querySelectorAll("time[data-at]")) setText(time, age(Number(time.dataset.at)));
}

/** `project@host#id`, with the project first in weight. */
export function name(seat) {
  const [, project, rest] = seat.match(/^([^@#]*)(.*)$/s);
  return h("bdi.name", h("b", project), rest);
}

export const names = (seats) => seats.map((seat, n) => [n > 0 && ", ", name(seat)]);

/** A project keeps its colour on every machine. What is remote is drawn in outline. */
export function avatar(seat) {
  const project = [...seat.split(/[@#]/)[0]];
  const hue = project.reduce((sum, letter) => (sum * 53 + letter.codePointAt(0) * 139) % 359, 0);
  const kind = /^(operator|tieline)(@|$)/.exec(seat)?.[1] ?? "";
  const options = { style: { "--hue": hue }, "aria-hidden": "true" };
  return h(`span.avatar.${kind}.${seat.includes("@") ? "remote" : ""}`, options, project[0].toUpperCase());
}

/** A line in which code stands between backticks. */
export const coded = (text) => text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? h("code", part) : part));

/** The node's own words. Advice that is for a command line is dropped. */
export function sentence(text) {
  const isForHere = (each, n) => !n || !/(^|[\s(])--[a-z]|\btldr\b|stdin/.test(each.replace(/`.*?`/g, ""));
  return coded(
    text
      .split(/(?<=[.?]) (?=[A-Z`])/)
      .filter(isForHere)
      .join(" "),
  );
}

export const money = (sum, currency) => `${sum.toFixed(2)} ${currency}`.trim();

export function cost({ cost: sum, currency, tokens }) {
  return sum !== null ? money(sum, currency) : tokens ? count(tokens, "token") : "cost not reported";
}

/** The button under a list that is cut short. */
export function showRest(button, rest, isWhole) {
  button.hidden = rest <= 0;
  setText(button, rest <= 0 ? "" : isWhole ? "Show fewer" : `Show ${number(rest)} more`);
}

export const tag = (text, tone = "") => h(`span.tag.${tone}`, text);
