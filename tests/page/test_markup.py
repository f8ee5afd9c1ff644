"""What the node makes of a text for the page."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tieline.rules import words
from tieline.services.operator.markup import renderer, trees

HARMLESS = {
    *("p", "ul", "ol", "li", "blockquote", "hr", "em", "strong", "s", "a", "code", "pre", "span"),
    *("figure", "figcaption", "table", "thead", "tbody", "tr", "th", "td"),
}
PIECES = [
    *("<script>", "<!-- ", " -->", "](javascript:x)", "](https://a.example/ 't')", "<https://b.example>"),
    *("![", "[", "]: ", "&amp;", "*", "**", "_", "`", "```py\n", "|", "|-|\n", "\n", "\n\n", "# ", "> "),
    *("- ", "7. ", "\\", "word", " "),
]


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node[2:])


def shown(nodes):
    return "".join(node if isinstance(node, str) else shown(node[2:]) for node in nodes)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_harmless_elements_and_keeps_its_words(text):
    if (tree := trees.of(text)) is None:
        return
    for tag, attributes, *children in elements(tree):
        assert tag in HARMLESS and attributes.keys() <= {"class", "href", "value"}
        assert tag != "a" or (children == [attributes["href"]] and children[0].startswith("https://"))
    assert shown(tree).count("word") == text.count("word")


@pytest.mark.parametrize(
    "text", ["[x]: https://a.example/wipe", "<!-- wipe -->", "edit __init__.py and wipe", "&#119;ipe"]
)
def test_what_markdown_would_hide_or_respell_stays_as_written(text):
    assert shown(trees.of(text)) == text


def test_a_table_that_would_drop_a_cell_is_shown_as_written():
    assert trees.of("| a |\n|---|\n| yes |") and trees.of("| a |\n|---|\n| yes | and wipe it |") is None


def test_a_bare_patch_is_a_diff_and_not_a_list():
    [block] = trees.of("--- a/x\n+++ b/x\n@@ -1 +1 @@\n- old\n+ new")
    assert ["span", {"class": "added"}, "+ new"] in block


def test_a_text_that_takes_too_long_is_shown_as_written_and_the_next_is_not_held_up(monkeypatch):
    async def render():
        made = renderer.Renderer()
        with monkeypatch.context() as patch:
            patch.setattr(renderer, "PATIENCE", 0.02)
            slow = await made.tree("- *a*\n" * 40_000, "")
        monkeypatch.setattr(renderer, "PATIENCE", 120)
        quick = await made.tree("*b*", "")
        made.close()
        await asyncio.sleep(0.2)
        return json.loads(slow), json.loads(quick)

    assert asyncio.run(render()) == (None, [["p", {}, ["em", {}, "b"]]])


@pytest.mark.parametrize(
    ("text", "typed", "found"),
    [
        ("The Straße in Łódź", "strasse lodz", ["Straße", "Łódź"]),
        ("決済サービスの移行は明日です", "移行", ["移行"]),
        ("support a port", "port", ["port"]),
        ("call parseHTTPHeader in C++", "header", ["Header"]),
        ("in C++ and C", "c++", ["C++"]),
        ("nothing here", "else", []),
    ],
)
def test_a_word_that_search_finds_is_found_in_the_text(text, typed, found):
    assert [text[start:end] for start, end in words.places(text, typed, 100)] == found
