"""Changes JSON with comments in place: every character outside the changed values stays as it is.

Comments and trailing commas are blanked to spaces, so the standard parser checks the text and its offsets
still hold for the original.
"""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENTS = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)")
_TRAILING_COMMAS = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_STEPS = 1_000  # Each mends one difference, and an install makes a few dozen.
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Child:
    """An object's member or an array's item. `start` is at its key, if it has one."""

    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    """A text that holds no value is an empty table."""
    bare = _bare(text)
    return json.loads(bare) if bare.strip() else {}


def dumps(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def rewrite(text: str, wanted: Any) -> str:
    """`text`, changed as little as it takes to mean `wanted`."""
    if not _bare(text).strip():
        newline = "\r\n" if "\r\n" in text else "\n"
        text += newline * (text[-1:] not in ("", "\n")) + "{}" + newline
    for _ in range(_STEPS):
        if not _differ(json.loads(bare := _bare(text)), wanted):
            return text
        text = _Edit(text, bare).step(len(bare) - len(bare.lstrip()), wanted)
    raise ValueError("the changes do not come to an end")


def _differ(one: Any, other: Any) -> bool:
    """As text, where NaN equals itself."""
    return json.dumps(one, sort_keys=True) != json.dumps(other, sort_keys=True)


def _surplus(children: list[_Child], wanted: list[Any]) -> _Child:
    """Of a list that is too long, the item to take out: that which is least like any that is to stay."""
    texts = [json.dumps(child.value) for child in children]
    to_stay = [json.dumps(value) for value in wanted]
    changed = [text for text in to_stay if text not in texts]
    unwanted = [at for at, text in enumerate(texts) if text not in to_stay] or [len(texts) - 1]

    def likeness(at: int) -> float:
        return max((SequenceMatcher(None, texts[at], text, False).ratio() for text in changed), default=0)

    return children[min(unwanted, key=likeness)]


@lru_cache(maxsize=4)
def _bare(text: str) -> str:
    """Claude Code's file runs to megabytes, and the parser is far quicker to find nothing to blank."""
    try:
        json.loads(text)
    except ValueError:
        return _blank(_TRAILING_COMMAS, _blank(_COMMENTS, text))
    return text


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)


class _Edit:
    def __init__(self, text: str, bare: str) -> None:
        self._text, self._bare = text, bare
        self._with_commas = text if bare == text else _blank(_COMMENTS, text)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'^([ \t]+)"', bare, re.MULTILINE)
        self._unit = indented[1] if indented else "  "

    def step(self, start: int, wanted: Any) -> str:
        """Mends one difference between the value at `start` and `wanted`."""
        found, end = _DECODER.raw_decode(self._bare, start)
        if isinstance(found, dict) and isinstance(wanted, dict):
            children = self._children(start, end)
            # Of two members with one key, the last counts.
            for key, child in {child.key: child for child in children}.items():
                if key not in wanted:
                    return self._remove(child, children)
                if _differ(child.value, wanted[key]):
                    return self.step(child.value_start, wanted[key])
            key = next(key for key in wanted if key not in found)
            return self._append(start, end, children, f"{json.dumps(key)}: ", wanted[key])
        if isinstance(found, list) and isinstance(wanted, list):
            children = self._children(start, end)
            if len(found) > len(wanted):
                return self._remove(_surplus(children, wanted), children)
            for child, value in zip(children, wanted, strict=False):
                if _differ(child.value, value):
                    return self.step(child.value_start, value)
            return self._append(start, end, children, "", wanted[len(found)])
        return self._text[:start] + self._dumps(wanted, self._indent(start)) + self._text[end:]

    def _children(self, start: int, end: int) -> list[_Child]:
        children = []
        at = self._past_gap(start + 1)
        while at < end - 1:
            key, value_start = None, at
            if self._bare[start] == "{":
                key, key_end = _DECODER.raw_decode(self._bare, at)
                value_start = self._past_gap(key_end)
            value, value_end = _DECODER.raw_decode(self._bare, value_start)
            children.append(_Child(key, value, at, value_start, value_end))
            at = self._past_gap(value_end)
        return children

    def _append(self, start: int, end: int, children: list[_Child], label: str, value: Any) -> str:
        text, outer = self._text, self._indent(start)
        at = len(text[: end - 1].rstrip())
        own_line = "\n" in text[at:end]
        if children and not own_line:
            new = f" {label}{json.dumps(value, ensure_ascii=False)}"
        else:
            inner = outer + self._unit
            new = self._newline + inner + label + self._dumps(value, inner)
            new += "" if own_line else self._newline + outer
        if not children:
            return text[:at] + new + text[at:]
        last = children[-1].end
        if self._comma_after(last) is not None:
            return text[:at] + new + "," + text[at:]
        return text[:last] + "," + text[last:at] + new + text[at:]

    def _remove(self, child: _Child, children: list[_Child]) -> str:
        text = self._text
        start = len(text[: child.start].rstrip())
        if "\n" in text[start : child.start] and "//" in text[text.rfind("\n", 0, start) + 1 : start]:
            # What follows the child on its line must not join a comment on the line above.
            rest_of_line = text[child.end :].partition("\n")[0]
            start = child.start if rest_of_line.strip(", \t\r") else start
        inside = "".join(
            self._newline + found[1] + self._newline
            for found in _COMMENTS.finditer(text, child.start, child.end)
            if found[1]
        )
        comma = self._comma_after(child.end)
        if comma is not None:
            return text[:start] + inside + text[child.end : comma] + text[comma + 1 :]
        if len(children) > 1:
            comma = self._with_commas.index(",", children[-2].end)
            return text[:comma] + text[comma + 1 : start] + inside + text[child.end :]
        rest = text[child.end :]
        opened, closed = self._bare[start - 1] in "[{", rest.lstrip()[0] in "]}"
        return text[:start] + inside + (rest.lstrip() if opened and closed else rest)

    def _comma_after(self, at: int) -> int | None:
        rest = self._with_commas[at:].lstrip()
        return len(self._text) - len(rest) if rest.startswith(",") else None

    def _past_gap(self, at: int) -> int:
        gap = _GAP.match(self._bare, at)
        return gap.end() if gap else at

    def _indent(self, at: int) -> str:
        line = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _dumps(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=self._unit, ensure_ascii=False).replace("\n", self._newline + indent)
