// The digest. Looking at it moves nothing: the next one starts here only once it is marked as read.

import { address, go, link } from "./address.js";
import { $, draw, h } from "./dom.js";
import { ask } from "./node.js";
import { toast } from "./sheet.js";
import { ago, coded, count, money, name, number, sentence } from "./words.js";

const PARTS = {
  waiting: ["Waiting on you", "warn"],
  failed: ["Failed", "fault"],
  stuck: ["Stuck", "warn"],
  finished: ["Finished", "good"],
  undelivered: ["Never arrived", "warn"],
  unheard: ["Not heard from", "warn"],
};
const since = $("#digest-since");
let marked = null; // What was marked as read. It stays until the person leaves the view.

export async function refreshDigest() {
  since.value = address().hours ?? "";
  if (since.selectedIndex < 0) since.value = "";
  const hours = since.value;
  $("#digest-mark").hidden = Boolean(hours);
  const digest = marked ?? (await ask("digest", { peek: true, ...(hours && { since: hours * 3600 }) }));
  if (hours === since.value) draw($("#digest-body"), marked ?? digest, describe);
}

export const leaveDigest = () => (marked = null);

function describe(digest) {
  const parts = Object.entries(PARTS).filter(([part]) => digest[part].count);
  const costs = Object.entries(digest.cost).map(([currency, sum]) => money(sum, currency));
  const spent = [
    ...costs,
    digest.tokens && count(digest.tokens, "token"),
    digest.runs_unknown && `${number(digest.runs_unknown)} reported no cost`,
  ];
  return [
    h(
      "p.facts",
      h("span", digest.since ? ["Since ", ago(digest.since)] : "Since the start"),
      h("span", count(digest.entries, "entry", "entries")),
      h("span", count(digest.open, "open task")),
      h("span", `${count(digest.agents, "live agent")} on ${count(digest.machines, "machine")}`),
      digest.runs > 0 &&
        h("span", `${count(digest.runs, "run")} on call: ${spent.filter(Boolean).join(", ")}`),
    ),
    parts.length
      ? parts.map(([part, style]) => section(part, digest[part], ...style))
      : h("p.end", "Nothing has ended or gone wrong, and nothing is waiting on you."),
  ];
}

function section(part, { count: total, lines }, title, tone) {
  return h(
    `section.${tone}`,
    h("h3", title, " ", h("span.count", number(total))),
    h(
      "ul",
      lines.map((each) => line(each, part !== "undelivered")),
    ),
    total > lines.length && h("p.hint", `And ${number(total - lines.length)} more.`),
  );
}

function line({ id, seat, text, why, commit }, isQuoted) {
  const title = [name(seat), " ", h("bdi", coded(text))];
  return h(
    "li",
    id ? link("brief", { entry: id }, title) : h("p", title),
    why && h("p.hint", h("bdi", isQuoted ? coded(why) : sentence(why))),
    commit && link("link", { entry: id, part: "diff" }, "Read the diff of ", h("code", commit.slice(0, 10))),
  );
}

since.addEventListener("input", () => (leaveDigest(), go({ hours: since.value })));
$("#digest-mark").addEventListener("click", async () => {
  try {
    marked ??= await ask("digest", {});
    await refreshDigest();
    toast("The next digest starts here.");
  } catch (error) {
    toast(error.message);
  }
});
