"""A text as a tree. As a program, it turns each line of JSON on its input into one.

A node is a string, or a list of an element's name, its attributes and its children. Only the names and
attributes written in this file occur, whatever the text holds.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments import lexers, token
from pygments.lexer import Lexer
from pygments.util import ClassNotFound

Node = str | list[Any]

_HIGHLIGHTED = 128 * 1024  # Characters of one block of code. A longer one is shown in one colour.
_ELEMENTS = 30_000  # A text that would need more is shown as it was written.
_WEB = re.compile(r"https?://", re.IGNORECASE)
_PATCH = re.compile(r"diff --git |--- \S.*\n\+\+\+ ")
_TAGS = {"p", "ul", "ol", "blockquote", "hr", "table", "thead", "tbody", "tr", "em", "strong", "s"}
_COLOURS = {
    token.Generic.Inserted: "added",
    token.Generic.Deleted: "removed",
    token.Generic.Subheading: "hunk",
    token.Generic.Heading: "hunk",
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Name.Function: "defined",
    token.Name.Class: "defined",
    token.Name.Tag: "defined",
}


class _Markdown(MarkdownIt):
    """It has no rule that would hide or respell a part of the text."""

    def __init__(self) -> None:
        super().__init__("js-default")
        self.disable(["reference", "entity", "image", "lheading"])

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link

    def validateLink(self, url: str) -> bool:
        return _WEB.match(url) is not None


_MARKDOWN = _Markdown()


def of(text: str, name: str = "") -> list[Node] | None:
    """`name` is that of the file that the text is from. None means that it is best shown as written."""
    if name and not name.lower().endswith((".md", ".markdown")):
        tree = [_code(text, _lexer(name.rpartition(".")[2]) or _lexer_of_file(name))]
    elif _PATCH.match(text):
        tree = [_code(text, _lexer("diff"))]
    else:
        tree = _children(SyntaxTreeNode(_MARKDOWN.parse(text)))
    parts = list(_parts(tree))
    is_whole = not _letters(text) - _letters("".join(parts))
    return tree if is_whole and len(parts) <= _ELEMENTS else None


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [made for child in parent.children for made in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            label = node.info.strip()
            block = _code(node.content.removesuffix("\n"), _lexer(label.partition(" ")[0]))
            return [["figure", {}, ["figcaption", {}, label], block] if label else block]
        case "em" | "strong" if node.markup.startswith("_"):  # Far likelier a name, such as __init__.py.
            return [node.markup, *_children(node), node.markup]
        case "link":
            return _link(node)
        case "heading":
            return [["p", {"class": f"heading {node.tag}"}, *_children(node)]]
        case "list_item":
            return [["li", {"value": node.info} if node.info else {}, *_children(node)]]
        case "th" | "td":
            side = str(node.attrs.get("style", "")).removeprefix("text-align:")
            return [[node.tag, {"class": side} if side else {}, *_children(node)]]
    return [[node.tag, {}, *_children(node)]] if node.tag in _TAGS else _children(node)


def _link(node: SyntaxTreeNode) -> list[Node]:
    """What is pressed is the address itself, so a link cannot pass for another."""
    address, words = str(node.attrs["href"]), _children(node)
    link: Node = ["a", {"href": address}, address] if _WEB.match(address) else address
    title = f' "{node.attrs["title"]}"' if "title" in node.attrs else ""
    return [link, title] if words == [address] else [*words, " (", link, f"{title})"]


def _code(text: str, lexer: Lexer | None) -> Node:
    if lexer is None or len(text) > _HIGHLIGHTED:
        return ["pre", {}, text]
    runs = groupby(lexer.get_tokens_unprocessed(text + "\n"), lambda found: _colour(found[1]))
    pieces = [(colour, "".join(found[2] for found in run)) for colour, run in runs]
    if "".join(piece for _, piece in pieces) != text + "\n":
        return ["pre", {}, text]
    return ["pre", {}, *(["span", {"class": colour}, piece] if colour else piece for colour, piece in pieces)]


def _colour(kind: Any) -> str:
    return next((_COLOURS[each] for each in reversed(kind.split()) if each in _COLOURS), "")


def _lexer(language: str) -> Lexer | None:
    try:
        return lexers.get_lexer_by_name(language)
    except ClassNotFound:
        return None


def _lexer_of_file(name: str) -> Lexer | None:
    try:
        return lexers.get_lexer_for_filename(name)
    except ClassNotFound:
        return None


def _parts(nodes: list[Node]) -> Iterator[str]:
    """A string for each node: what a reader sees of it."""
    for node in nodes:
        if isinstance(node, str):
            yield node
        else:
            yield node[1].get("value", "")
            yield from _parts(node[2:])


def _letters(text: str) -> Counter[str]:
    return Counter({char: count for char, count in Counter(text).items() if char.isalnum()})


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(of(*json.loads(line))), flush=True)
