// This machine and its way to each other one. It draws no link that this machine does not know of.

import { svg } from "./dom.js";

const [WIDTH, STEP, MOST] = [280, 30, 8];

export const wayTo = (peer) => (peer.linked ? "linked" : peer.in_contact ? "carried" : "away");
export const WAYS = { linked: "linked", carried: "via carrier", away: "out of contact" };

export function diagram({ me, peers }) {
  if (!peers.length) return null;
  const shown = peers.slice(0, MOST);
  const height = Math.max(shown.length, 2) * STEP + 16;
  const [left, right, middle] = [40, 156, height / 2];
  const label = (host, most) =>
    [...host].length > most ? `${[...host].slice(0, most - 1).join("")}…` : host;
  const ways = shown.map(({ host, way, role }, n) => {
    const y = middle + (n - (shown.length - 1) / 2) * STEP;
    const bend = (left + right) / 2;
    return svg(
      `g.${way}`,
      svg("title", `${host}: ${WAYS[way]}`),
      svg("path", { d: `M${left} ${middle}C${bend} ${middle} ${bend} ${y} ${right - 6} ${y}` }),
      role === "relay"
        ? svg("rect.end", {
            x: -4.5,
            y: -4.5,
            width: 9,
            height: 9,
            rx: 1.5,
            transform: `translate(${right} ${y}) rotate(45)`,
          })
        : svg("circle.end", { cx: right, cy: y, r: 5 }),
      svg("text", { x: right + 13, y: y + 4 }, label(host, 15)),
    );
  });
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": `The links of ${me}` },
    ways,
    svg("circle.halo", { cx: left, cy: middle, r: 12 }),
    svg("circle.me", { cx: left, cy: middle, r: 7 }),
    svg("text", { x: left, y: middle + 28, "text-anchor": "middle" }, label(me, 11)),
  );
}
