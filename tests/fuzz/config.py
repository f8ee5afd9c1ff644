"""config.toml, and the variables that stand over it."""

import dataclasses
import json
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fuzz.watch import assert_harmless
from tieline import settings
from tieline.errors import Invalid

_NAMES = [field.name for field in dataclasses.fields(settings.Settings)]
_VALUES = (
    *('"desk"', "7", '"90s"', "true", '["a", "b"]', '"off"', "1.5", "1e400", "nan", "-1", "0x10", "1_000"),
    *("1979-05-27", "{ a = 1 }", "[1]", "[[]]", "'''\na\n'''", "9" * 5_000, "[" * 2_000, "0x" + "f" * 5_000),
)
_FORMS = ("{} = {}\n", "{}={} # note\r\n", '"{}" = {}\n', "[{}]\na = {}\n", "{}.a = {}\n", "{} = {}")
ROUND = 1


def draw(choices):
    return [_step(choices)]


@contextmanager
def stage():
    yield _play


def _play(steps):
    for step in steps:
        _check(step)
    return True


def _step(choices):
    def line():
        name = choices.pick(_NAMES)
        key = choices.pick([name, name, name.upper(), name.replace("_", "-"), choices.text()])
        value = json.dumps(choices.text(), ensure_ascii=False) if choices.one_in(3) else choices.pick(_VALUES)
        return choices.blob() if choices.one_in(12) else choices.pick(_FORMS).format(key, value).encode()

    variables = choices.some(lambda: (f"TIELINE_{choices.pick(_NAMES).upper()}", choices.text()), 1)
    return choices.pick([b"", b"\xef\xbb\xbf"]) + b"".join(choices.some(line, 3)), dict(variables)


def _check(case):
    content, variables = case
    with TemporaryDirectory() as folder:
        (path := Path(folder, "config.toml")).write_bytes(content)
        try:
            settings.load(str(path), variables)
            before = settings.load(str(path), {})
        except Invalid as refusal:
            assert_harmless(str(refusal))
            assert "\n" not in str(refusal) and len(str(refusal)) < 1_000
            return
        changes = {"host": 'a "new" name', "addresses": ("a:1", "b:2")}
        settings.remember(str(path), changes)
        assert settings.load(str(path), {}) == dataclasses.replace(before, **changes)
