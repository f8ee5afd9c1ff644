import pytest

from tieline.rules import permits
from tieline.rules.permits import Action, Ruling

ALLOWED = ["npm test *", "git status", "tail *"]


def decide(action, read_only=False):
    return permits.decide(action, read_only=read_only, allow=ALLOWED, settings={".claude"})


@pytest.mark.parametrize(
    "command",
    ["npm test", "npm  test -- -t 'a b'", "git status && npm test 2>&1 | tail -5", " git status\n"],
)
def test_a_command_that_matches_needs_no_dialog(command):
    assert decide(Action("execute", command=command)) is Ruling.ALLOW


@pytest.mark.parametrize(
    "command",
    [
        *("", "npm testify", "git status -s", "npm test; make", "npm test && make", "npm test | sh"),
        *("npm test & make", "npm test\nmake", "npm test $(make)", "npm test `make`", "npm test > file"),
        *("npm test <(make)", "npm test #\nmake", "npm test 'open", "X=1 npm test", "npm test a#b;make"),
    ],
)
def test_nothing_rides_along_with_an_allowed_command(command):
    assert decide(Action("execute", command=command)) is Ruling.ASK


def test_an_allowed_command_outside_the_working_folder_asks():
    assert decide(Action("execute", command="npm test", paths=(None,))) is Ruling.ASK


def test_an_edit_is_free_only_inside_the_folder_and_outside_its_settings():
    assert decide(Action("edit", paths=("src/a.py",))) is Ruling.ALLOW
    for paths in [(), (None,), ("a.py", None), (".git",), ("sub/.Claude/settings.json",)]:
        assert decide(Action("edit", paths=paths)) is Ruling.ASK


def test_a_run_that_may_only_read_is_denied_all_but_tielines_tools():
    assert decide(Action("other", is_tieline=True), read_only=True) is Ruling.ALLOW
    for action in (Action("edit", paths=("a.py",)), Action("execute", command="npm test"), Action("fetch")):
        assert decide(action, read_only=True) is Ruling.DENY
