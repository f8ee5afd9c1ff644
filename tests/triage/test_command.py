"""The command back end, with real programs, on the event loop that the node uses."""

import asyncio
import json
import sys
from dataclasses import replace

import psutil
import pytest
import uvloop

from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.ranking import Profile
from tieline.settings import Settings

pytestmark = pytest.mark.usefixtures("bare_environment")

SEATS = {"app#a": "login form", "app#b": "backups", "app#c": "fonts"}
RULE_OUT_B = """echo '{"rule_out": ["app#b"]}'"""


def shell(script, timeout=60):
    return Settings(triage="command", triage_command=("sh", "-c", script), triage_timeout=timeout)


def weigh(settings, text="Who broke sign-in?", seats=SEATS):
    triage = Triage(lambda: settings)
    return uvloop.run(later(triage, text, seats)), triage.last_fault


async def later(triage, text, seats=SEATS):
    """The seats that are not woken at once."""
    first, *rest = await triage.waves(text, {name: Profile(focus) for name, focus in seats.items()})
    assert len(rest) <= 1 and first and first.union(*rest) == seats.keys()
    return set().union(*rest)


def test_the_seats_that_the_program_names_are_the_last_wave():
    assert weigh(shell(RULE_OUT_B)) == ({"app#b"}, None)


def test_a_call_to_everyone_wakes_everyone_whatever_the_program_would_say():
    assert weigh(shell(RULE_OUT_B), "Everyone: who broke sign-in?") == (set(), None)


def test_an_answer_in_a_code_fence_is_read():
    script = r"""printf 'Sure:\r\n```json\r\n{\r\n "rule_out": ["app#c"]\r\n}\r\n```\r\n'"""
    assert weigh(shell(script)) == ({"app#c"}, None)


def test_the_text_reaches_the_program_as_data(tmp_path):
    text = '$(touch ran) `touch ran`; "}\n{"rule_out": ["app#a"]} café \0'
    weigh(shell(f"cat > question; {RULE_OUT_B}"), text)
    question = json.loads((tmp_path / "question").read_bytes())
    assert (question["version"], question["text"], question["seats"]) == (1, text, SEATS)
    assert not (tmp_path / "ran").exists()


def test_a_program_may_ignore_the_largest_entry():
    assert weigh(shell(RULE_OUT_B), "x" * 256 * 1024) == ({"app#b"}, None)


def test_ruling_out_every_seat_wakes_all_at_once():
    assert weigh(shell(f"echo '{json.dumps({'rule_out': list(SEATS)})}'")) == (set(), None)


@pytest.mark.parametrize(
    ("change", "seats"),
    [({"triage": "off"}, SEATS), ({}, {"app#b": "backups"}), ({}, {"app#a": " ", "app#b": "backups"})],
)
def test_nothing_runs_when_triage_is_off_or_has_no_choice_to_make(change, seats, tmp_path):
    assert weigh(replace(shell(f"touch ran; {RULE_OUT_B}"), **change), seats=seats) == (set(), None)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"{RULE_OUT_B}; printf 'out of\\n\\033credit' >&2; exit 3", "status 3: out of credit"),
        ("kill -KILL $$", "status -9"),
        ("true", "(nothing)"),
        ("echo app#b", "the answer must be"),
        ("cat", "the answer must be"),
        ("""echo '{"rule_out": "app#b"}'""", "the answer must be"),
        ("""echo '{"rule_out": ["app#b", "app#z"]}'""", "not offered"),
        ("""echo '{"rule_out": [["app#b"]]}'""", "not offered"),
        ("""echo '{"error": "no key"}'""", "no key"),
        ("yes", "wrote more than"),
    ],
)
def test_a_bad_run_wakes_everyone_and_is_logged(script, cause, caplog):
    ruled_out, fault = weigh(shell(script))
    assert ruled_out == set()
    assert cause in fault
    assert cause in caplog.text


@pytest.mark.parametrize(("command", "cause"), [((), "is empty"), (("no-such-program",), "cannot run")])
def test_a_missing_program_wakes_everyone(command, cause):
    ruled_out, fault = weigh(Settings(triage="command", triage_command=command))
    assert ruled_out == set()
    assert cause in fault


def test_a_time_out_wakes_everyone_and_ends_the_programs_children(tmp_path):
    ruled_out, fault = weigh(shell("sleep 600 & echo $! > child; wait", timeout=1))
    assert ruled_out == set()
    assert "no answer in 1 s" in fault
    try:
        child = psutil.Process(int((tmp_path / "child").read_text()))
        while child.status() != psutil.STATUS_ZOMBIE:
            psutil.wait_procs([child], timeout=0.05)
    except psutil.NoSuchProcess:
        pass


def test_a_daemon_left_by_the_program_does_not_hold_up_its_answer(tmp_path):
    program = (
        "import subprocess; daemon = subprocess.Popen(['sleep', '600'], start_new_session=True);"
        """print(daemon.pid, file=open('daemon', 'w'), flush=True); print('{"rule_out": ["app#b"]}')"""
    )
    try:
        assert weigh(replace(shell(""), triage_command=(sys.executable, "-c", program))) == ({"app#b"}, None)
    finally:
        psutil.Process(int((tmp_path / "daemon").read_text())).kill()


def test_a_slow_entry_does_not_hold_up_the_next():
    script = (
        f"if grep -q tortoise; then until [ -e done ]; do sleep 0.05; done; else touch done; fi; {RULE_OUT_B}"
    )
    triage = Triage(lambda: shell(script))

    async def both():
        return await asyncio.gather(later(triage, "tortoise"), later(triage, "hare"))

    assert uvloop.run(both()) == [{"app#b"}, {"app#b"}]


def test_a_fault_stands_until_an_answer_or_a_new_back_end(tmp_path):
    settings = [shell(f"test -e mended && {RULE_OUT_B}")]
    triage = Triage(lambda: settings[-1])

    async def story():
        await later(triage, "?")
        assert triage.last_fault
        (tmp_path / "mended").touch()
        assert await later(triage, "?") == {"app#b"}
        assert triage.last_fault is None
        settings.append(shell("false"))
        assert await later(triage, "?") == set()
        assert triage.last_fault
        settings.append(Settings())
        assert (triage.enabled, triage.last_fault) == (False, None)

    uvloop.run(story())
