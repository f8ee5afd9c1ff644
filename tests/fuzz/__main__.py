"""Runs targets under atheris, each in a process of its own. Each kind of fault is reported once."""

import argparse
import itertools
import logging
import os
import random
import subprocess
import sys
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fuzz.choices import Choices
from tests.fuzz.rounds import Rounds
from tests.fuzz.targets import NAMES, REACH, target

_SEEDS, _SEED_BYTES = 200, 1_000
_SAMPLE = 3_000  # Of a seeded run's inputs, which are kept for its coverage.


class Run:
    def __init__(self, name, seconds, cases):
        self.name, self.rounds = name, Rounds(target(name))
        self._cases, self._deadline, self._seen = cases, time.monotonic() + seconds, set()

    def play(self, data):
        """Ends the process when enough is done, as libFuzzer never returns."""
        rounds = self.rounds
        self._report(rounds.play(rounds.target.draw(Choices(data))))
        if rounds.passed >= self._cases if self._cases else time.monotonic() > self._deadline:
            self._report(rounds.end())
            counts = f"{rounds.played:,} cases, {rounds.passed:,} past the signature checks"
            print(f"{self.name}: {counts}, {len(self._seen)} faults, {time.process_time():.0f} s", flush=True)
            os._exit(bool(self._seen))

    def _report(self, fault):
        if not fault:
            return
        error, steps = fault
        frames = traceback.extract_tb(error.__traceback__)
        kind = type(error), *(frame.lineno for frame in frames if "site-packages" not in frame.filename)
        if kind not in self._seen:
            self._seen.add(kind)
            print(f"FAULT in {self.name}:", *traceback.format_exception(error, limit=-6), flush=True)
            print(f"The case: {self.rounds.shrunk(steps, type(error))!r}", flush=True)


def guided(name, corpus, asked):
    import atheris

    with atheris.instrument_imports(include=REACH[name], enable_loader_override=False):
        run = Run(name, asked.seconds, asked.cases)
    for _ in range(_SEEDS - len(os.listdir(corpus))):
        (corpus / os.urandom(8).hex()).write_bytes(random.randbytes(_SEED_BYTES))
    flags = f"-artifact_prefix={corpus}-", "-verbosity=0", "-reduce_inputs=0", "-len_control=0"
    atheris.Setup([name, str(corpus), *flags], run.play)
    atheris.Fuzz()


def seeded(name, corpus, asked):
    run, chance = Run(name, asked.seconds, asked.cases), random.Random(asked.seed)
    for number in itertools.count():
        data = chance.randbytes(_SEED_BYTES)
        if number < _SAMPLE:
            (corpus / f"{asked.seed}-{number:05}").write_bytes(data)
        run.play(data)


def measure(name, corpus):
    """Plays the inputs that were kept once more, and says how many lines they reach."""
    import coverage

    measuring = coverage.Coverage(data_file=None, source_pkgs=["tieline", "tieline_relay"])
    with measuring.collect():
        rounds = Rounds(target(name))
        for file in sorted(corpus.iterdir()):
            rounds.play(rounds.target.draw(Choices(file.read_bytes())))
        rounds.end()
    for part in REACH[name]:
        place = "*/" + part.replace(".", "/")
        with open(os.devnull, "w") as nowhere:
            share = measuring.report(include=[f"{place}/*", f"{place}.py"], file=nowhere)
        print(f"  {share:3.0f}% of the lines of {part}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--cases", type=int, default=0, help="run until this many pass the signature checks")
    parser.add_argument("--seed", type=int, help="draw at random, without atheris: faster, and less deep")
    parser.add_argument("--corpus", help="a folder that keeps the inputs from one run to the next")
    parser.add_argument("--here", choices=("fuzz", "measure"), help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.here:
        logging.lastResort = None
        name, corpus = asked.targets[0], Path(asked.corpus, asked.targets[0])
        corpus.mkdir(parents=True, exist_ok=True)
        if asked.here == "measure":
            return measure(name, corpus)
        return guided(name, corpus, asked) if asked.seed is None else seeded(name, corpus, asked)
    failed = False
    with TemporaryDirectory() as scratch:
        flags = f"--seconds={asked.seconds}", f"--cases={asked.cases}", f"--corpus={asked.corpus or scratch}"
        flags += () if asked.seed is None else (f"--seed={asked.seed}",)
        for name in asked.targets:
            for job in "fuzz", "measure":
                command = sys.executable, "-m", "tests.fuzz", name, *flags, f"--here={job}"
                done = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
                print(done.stderr[-2_000:] if done.returncode else "", end="", file=sys.stderr)
                failed |= bool(done.returncode)
    return failed


if __name__ == "__main__":
    sys.exit(main())
