// An entry's commits: what their sender says of them, and the diff that this machine works out.

import { link } from "./address.js";
import { h } from "./dom.js";
import { ask } from "./node.js";
import { count, number, sentence } from "./words.js";

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;
const KINDS = { "+": "added", "-": "removed", " ": "kept" };

const amounts = (added, removed) =>
  h("span.amounts", h("span.added", `+${number(added)}`), " ", h("span.removed", `−${number(removed)}`));

export const commitLine = ({ count: n, changed, insertions, deletions }) =>
  h("span.commit-line", `${count(n, "commit")}, ${count(changed, "file")} `, amounts(insertions, deletions));

export function commitBlock(id, commits, { hasLink = true } = {}) {
  const rest = (listed, all, what) =>
    all > listed.length && h("li.hint", `And ${count(all - listed.length, what)}.`);
  return h(
    "div.commits",
    h(
      "p.file",
      commitLine(commits),
      h("code", commits.commit.slice(0, 10)),
      commits.branch && h("bdi.aside", commits.branch),
      hasLink && link("link", { entry: id, part: "diff" }, "Read the diff"),
    ),
    h(
      "ul.subjects",
      commits.subjects.map((subject) => h("li", h("bdi", subject))),
      rest(commits.subjects, commits.count, "earlier commit"),
    ),
    hasLink &&
      h(
        "ul.paths",
        commits.files.map((file) => h("li", h("bdi", file))),
        rest(commits.files, commits.changed, "more file"),
      ),
  );
}

export function diff({ id, commits }) {
  const files = h("div.diff", h("p.hint", "Working out the diff…"));
  const fetchIt = h("p.hint", "To have the commits, run ", h("code", `tieline fetch ${id}`), " in a clone.");
  const show = ({ files: changes, more, since }) =>
    files.replaceChildren(
      h("p.hint", since ? ["Compared with ", h("code", since.slice(0, 10)), "."] : "All of it is new."),
      ...changes.map(change),
      ...(more ? [h("p.hint", `And ${count(more, "more file")}.`)] : []),
    );
  ask("diff", { id }).then(show, (error) => files.replaceChildren(h("p.error", sentence(error.message))));
  return h("div.part", commitBlock(id, commits, { hasLink: false }), files, fetchIt);
}

function change({ path, added, removed, patch }) {
  const why =
    added === null ? "It is binary, or too large to compare." : "Its changes are too many to show here.";
  return h(
    "details.change-set",
    { open: "" },
    h("summary", h("bdi", path), added !== null && amounts(added, removed)),
    patch === null ? h("p.hint", why) : h("div.patch", lines(patch)),
  );
}

/** Each line has its number in the old file if it is removed, and else in the new. */
function lines(patch) {
  let [before, after] = [0, 0];
  return patch.split("\n").map((line) => {
    const [hunk, kind] = [HUNK.exec(line), KINDS[line[0]]];
    if (hunk) [before, after] = hunk.slice(1).map(Number);
    if (!kind) return h("div.hunk", line);
    const at = kind === "removed" ? before : after;
    if (kind !== "added") before += 1;
    if (kind !== "removed") after += 1;
    return h(`div.${kind}`, { "data-line": at }, line);
  });
}
