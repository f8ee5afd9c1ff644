"""The benchmark, and the one target that the project's own cases can check."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.triage.dataset import KINDS, PARTS, load
from bench.triage.evaluate import run, score
from tieline.services.wake.triage import Triage
from tieline.settings import Settings

SEATS = {"app#login": "sign-in form", "app#ops": "nightly backups", "app#web": "landing page"}


def bench(tmp_path, *lines):
    file = tmp_path / "cases.jsonl"
    file.write_text("\ufeff" + "\r\n".join(lines) + "\r\n\r\n", encoding="utf-8")
    command = [sys.executable, "-m", "bench.triage", "--cases", file, "--json"]
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env={"HOME": str(tmp_path)}, capture_output=True, text=True)


def case(text, meant):
    return json.dumps({"text": text, "seats": SEATS, "meant": [meant]})


def test_the_cases_are_well_formed_and_the_halves_share_nothing():
    tuning, held_out = map(load, PARTS)
    assert not {case.scenario for case in tuning} & {case.scenario for case in held_out}
    assert not {case.text for case in tuning} & {case.text for case in held_out}
    for cases in tuning, held_out:
        assert {case.kind for case in cases} == set(KINDS)
        assert all(2 <= len(case.seats) <= 6 and case.meant for case in cases)


@pytest.mark.parametrize("part", PARTS)
def test_98_percent_of_the_entries_for_everyone_wake_everyone_at_once(part):
    outcomes = asyncio.run(run(Triage(lambda: Settings(triage="local")), load(part)))
    scores = {kind: score([each for each in outcomes if each.case.kind == kind]) for kind in KINDS}
    assert scores["everyone"]["everyone_at_once"] >= 0.98
    assert scores["vague"]["everyone_at_once"] >= 0.98
    assert scores["plain"]["removed"] >= 0.6  # Waking everyone for everything would not pass.


def test_a_seat_is_known_only_by_the_cases_before_the_one_being_scored(tmp_path):
    unknown_at_first, wrongly_guessed = case("tune zstd", "app#ops"), case("landing page", "app#login")
    done = bench(tmp_path, unknown_at_first, unknown_at_first, wrongly_guessed)
    figures = {"cases": 3, "reached": 1, "removed": 2 / 6, "waves": 4 / 3, "everyone_at_once": None}
    assert json.loads(done.stdout) == figures


@pytest.mark.parametrize("line", ["{", "[]", '{"text": "a"}', case("a", "app#nobody"), case(1, "app#ops")])
def test_a_bad_case_is_named_by_its_line(tmp_path, line):
    done = bench(tmp_path, case("a", "app#ops"), line)
    assert done.returncode == 2 and "line 2 is not a case" in done.stderr
