"""What a command does without `argparse` and `json` comes out as it would with them."""

import argparse
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tieline.cli import commands, quick_arguments, quick_json, usage

VALUES = [
    "FACT",
    "two words",
    "a,b",
    " ,",
    "",
    "-",
    "--",
    "-1",
    "- item",
    "5",
    "90s",
    "Done",
    "--json=x",
    "-h",
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


def lines(command, count):
    usage.fill(built := argparse.ArgumentParser(add_help=False), command)
    flags = [action for action in built._actions if action.option_strings]
    chance = random.Random(1)
    for _ in range(count):
        parts = [[chance.choice(VALUES)] for _ in range(chance.randrange(4))]
        for flag in chance.choices(flags, k=chance.randrange(4)):
            takes_one = (flag.nargs != 0) == (chance.random() < 0.9)
            parts.append([chance.choice(flag.option_strings), *[chance.choice(VALUES)] * takes_one])
        chance.shuffle(parts)
        yield [word for part in parts for word in part]


def test_a_line_that_is_read_quickly_is_read_as_argparse_reads_it():
    quick = set()
    for name in commands.summaries():
        command = commands.find(name)
        for words in lines(command, 200):
            if (args := quick_arguments.read(command, words)) is not None:
                assert args == usage.read(name, command, words), (name, words)
                quick.add(name)
    assert {"send", "reply", "ask", "inbox", "wait", "status"} <= quick


@pytest.mark.parametrize(
    "line",
    ["FACT", "FACT a b", "FACT a --to", "FACT a --room r --direct", "FACT a --expires 5", "FACT a --ro r"],
)
def test_a_wrong_line_is_left_to_argparse(line):
    assert quick_arguments.read(commands.find("send"), line.split()) is None


@settings(derandomize=True, database=None, deadline=None)
@given(JSON, st.booleans())
def test_quick_json_is_json(value, ensure_ascii):
    written = quick_json.dumps(value, ensure_ascii=ensure_ascii)
    assert written == json.dumps(value, ensure_ascii=ensure_ascii)
    assert quick_json.loads(f"{written}\n".encode()) == value
