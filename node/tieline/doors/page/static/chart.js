// Wake-ups made and saved, by seat.

import { $, draw, h } from "./dom.js";
import { count, name, number } from "./words.js";

export function showChart(chart) {
  draw($("#chart-body"), chart, ({ made, saved, bystanders, seats, more }) => {
    const most = Math.max(...seats.map((seat) => seat.made + seat.saved));
    const bar = (kind, n) => n > 0 && h(`i.${kind}`, { style: { width: `${(n / most) * 100}%` } });
    const line = (seat) =>
      h(
        "tr",
        h("th", { scope: "row" }, name(seat.seat)),
        h("td.bars", h("span", bar("made", seat.made), bar("saved", seat.saved))),
        h("td.made", { title: "made" }, number(seat.made)),
        h("td", { title: "saved" }, number(seat.saved)),
      );
    return [
      h(
        "div.totals",
        h("p.made", h("b", number(made)), h("span", "made")),
        h("p.saved", h("b", number(saved)), h("span", "saved")),
      ),
      seats.length
        ? h("table", { "aria-label": "Wake-ups made, then saved, by seat" }, h("tbody", seats.map(line)))
        : h(
            "p.hint",
            "A wake-up costs an agent a whole turn. One is saved when an entry reaches a seat without waking it.",
          ),
      bystanders > 0 && h("p.hint", `${number(bystanders)} more saved for seats not addressed.`),
      more > 0 && h("p.hint", `And ${count(more, "more seat")}: `, h("code", "tieline stats")),
    ];
  });
}
