import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tieline.harness.install import jsonc

WORDS = st.sampled_from(["a", "b", "c", "http://x/*y*/", 'é",]', "\\"])
VALUES = st.recursive(
    st.none() | st.integers(2, 9) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
GAPS = st.sampled_from(["", "", " ", "\n  ", "\r\n", " // note, }\n", '/* note "[ */'])


@st.composite
def as_typed(draw, value):
    """The value as a person might lay it out, with comments and trailing commas anywhere."""
    if isinstance(value, dict):
        parts = [f"{draw(as_typed(key))}:{draw(as_typed(item))}" for key, item in value.items()]
    elif isinstance(value, list):
        parts = [draw(as_typed(item)) for item in value]
    else:
        return draw(GAPS) + json.dumps(value) + draw(GAPS)
    body = ",".join(parts) + (draw(st.sampled_from(["", ","])) if parts else "") + draw(GAPS)
    return draw(GAPS) + (f"{{{body}}}" if isinstance(value, dict) else f"[{body}]") + draw(GAPS)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data(), st.dictionaries(WORDS, VALUES), st.dictionaries(WORDS, VALUES))
def test_any_change_to_any_layout_gives_the_wanted_value(data, before, after):
    text = data.draw(as_typed(before))
    assert jsonc.loads(text) == before
    assert jsonc.loads(jsonc.rewrite(text, after)) == after


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data(), st.dictionaries(WORDS, VALUES), VALUES)
def test_adding_and_removing_members_loses_no_comment(data, before, value):
    text = data.draw(as_typed(before))
    for wanted in (before | {"new": value}, {}):
        assert len(re.findall("note", jsonc.rewrite(text, wanted))) == len(re.findall("note", text))


def test_a_new_member_follows_the_files_layout():
    text = '{\r\n\t"a": 1 // why\r\n}\r\n'
    added = jsonc.rewrite(text, {"a": 1, "b": [2]})
    assert added == '{\r\n\t"a": 1, // why\r\n\t"b": [\r\n\t\t2\r\n\t]\r\n}\r\n'
    assert jsonc.rewrite(added, {"a": 1}) == text


def test_of_two_members_with_one_key_the_last_is_changed():
    assert jsonc.rewrite('{"a": 1, "a": 2}', {"a": 3}) == '{"a": 1, "a": 3}'


@pytest.mark.parametrize("text", ["{,}", '{"a": 1,,}', '{"a": 1} /* open', "{a: 1}", '{"a": 1}}'])
def test_what_is_not_json_with_comments_is_refused(text):
    with pytest.raises(json.JSONDecodeError):
        jsonc.loads(text)
