"""Changes TOML a statement at a time: every line outside the changed values stays as it is.

tomlkit reads the text and writes each new value. Its own editing of a whole document loses values where a
table's parts lie apart, and drops the comments that follow a table which it removes.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tomlkit

Keys = tuple[str, ...]

_GONE = object()
_TOKENS = re.compile(
    r'"{3}(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3,5}'
    r"|'{3}(?:[^']++|'(?!''))*+'{3,5}"
    r"""|"(?:[^"\\\n]++|\\.)*+"|'[^'\n]*'|#[^\r\n]*|[][{}=\n]"""
)


@dataclass
class _Statement:
    """A header, a key with its value, or a line that holds neither."""

    text: str
    table: Keys = ()  # The header's own keys, or those of the header above.
    keys: Keys = ()  # From the root. Empty for a comment or a blank line.
    is_header: bool = False


def loads(text: str) -> Any:
    return tomlkit.parse(text).unwrap()


def dumps(settings: Any) -> str:
    return tomlkit.dumps(settings)


def rewrite(text: str, wanted: dict[str, Any]) -> str:
    """`text`, changed as little as it takes to mean `wanted`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    has_open_end = bool(text) and not text.endswith("\n")
    text += newline * has_open_end
    for keys, value in list(_differences(loads(text), wanted, ())):
        statements = list(_statements(text))
        _change(statements, keys, value, newline)
        text = "".join(statement.text for statement in statements)
    return text.removesuffix(newline) if has_open_end else text


def _differences(found: Any, wanted: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    if isinstance(found, dict) and isinstance(wanted, dict):
        for key in {**found, **wanted}:
            yield from _differences(found.get(key, _GONE), wanted.get(key, _GONE), (*keys, key))
    elif json.dumps(found, default=repr) != json.dumps(wanted, default=repr):
        yield keys, wanted


def _change(statements: list[_Statement], keys: Keys, value: Any, newline: str) -> None:
    for holder in statements:
        holds_it = holder.keys and not holder.is_header and _leads(holder.keys, keys)
        if holds_it and (holder.keys != keys or value is not _GONE):
            edited = _edited(holder.text, keys[len(holder.table) :], value)
            holder.text = re.sub(r"\r?\n", newline, edited)
            return
    _remove(statements, keys)
    if value is not _GONE:
        _add(statements, keys, value, newline)


def _edited(statement: str, keys: Keys, value: Any) -> str:
    """For a value that is one statement's, or a part of an inline table."""
    table: Any = (document := tomlkit.parse(statement))
    for key in keys[:-1]:
        table = table[key]
    if value is _GONE:
        del table[keys[-1]]
    elif isinstance(value, list) and (old := table.get(keys[-1])) and value[: len(old)] == old:
        old.extend(value[len(old) :])
    else:
        table[keys[-1]] = _inline(value)
    return tomlkit.dumps(document)


def _remove(statements: list[_Statement], keys: Keys) -> None:
    for above, statement in zip([None, *statements], statements, strict=False):
        if statement.keys and _leads(keys, statement.keys):
            statement.text = ""
            if statement.is_header and above and not above.text.strip():
                above.text = ""


def _add(statements: list[_Statement], keys: Keys, value: Any, newline: str) -> None:
    parent = keys[:-1]
    # The statements that define the parent: its header, and keys that stand under or spell out its name.
    defining = [
        one for one in statements if one.text and _leads(parent, one.keys) and _leads(one.table, parent)
    ]
    if defining and not isinstance(value, dict):
        last = [one for one in defining if one.keys][-1]
        last.text += f"{_name(keys[len(last.table) :])} = {_inline(value).as_string()}{newline}"
        return
    for key in reversed(keys):
        value = {key: value}
    gap = "\n" if any(one.text for one in statements) else ""
    statements.append(_Statement((gap + dumps(value)).replace("\n", newline)))


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table


def _statements(text: str) -> Iterator[_Statement]:
    """The text is known to be TOML, so a statement ends with the first line end outside its brackets."""
    table: Keys = ()
    start, depth, equals = 0, 0, 0
    for token in _TOKENS.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == "=" and not equals:
            equals = token.start()
        elif token[0] == "\n" and not depth:
            whole = text[start : token.end()]
            if equals:
                yield _Statement(whole, table, table + _keys(f"{text[start:equals]}= 0"))
            elif whole.lstrip().startswith("["):
                table = _keys(whole)
                yield _Statement(whole, table, table, is_header=True)
            else:
                yield _Statement(whole, table)
            start, equals = token.end(), 0


def _keys(statement: str) -> Keys:
    keys, value = [], loads(statement)
    while value and isinstance(value, dict):
        [(key, value)] = value.items()
        keys.append(key)
    return tuple(keys)


def _name(keys: Keys) -> str:
    return ".".join(tomlkit.key(key).as_string() for key in keys)


def _leads(start: Keys, keys: Keys) -> bool:
    return keys[: len(start)] == start
