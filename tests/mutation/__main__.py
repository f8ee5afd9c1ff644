"""Runs the tests once to see which lines each reaches, then forks once for each mutant. No file changes."""

import argparse
import gc
import importlib
import os
import resource
import sys
import time
from collections import Counter, defaultdict
from itertools import islice

import pytest
from _pytest.runner import runtestprotocol

from tests.mutation import mutants

RULES = "budget", "calls", "doorbell", "emitting", "entries", "names", "text", "tracing", "waking"
ROSTER = "roster", "membership", "records", "revoking"
MODULES = [*(f"tieline.rules.{name}" for name in RULES), *(f"tieline_relay.{name}" for name in ROSTER)]
TESTS = ["tests/rules", *(f"tests/mesh/test_{name}.py" for name in ("roster_rules", "roster", "revoking"))]
_SURVIVED = 77
_MEMORY = 4 << 30


class Mutating:
    def __init__(self, modules, start, step):
        self.modules, self.start, self.step = modules, start, step
        self.reached = defaultdict(set)  # (file, line or None) -> tests
        self.cost = {}

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            return None
        modules = [importlib.import_module(name) for name in self.modules]
        for item in session.items:
            # A test of other processes never meets the mutant.
            if "lab" not in item.fixturenames:
                self._trace(item, {module.__file__ for module in modules})
        gc.freeze()
        made, killed = Counter(), Counter()
        for module in modules:
            for mutant in islice(mutants.of(module), self.start, None, self.step):
                made[module.__name__] += 1
                if self._survives(mutant):
                    print("survived", mutant, flush=True)
                else:
                    killed[module.__name__] += 1
        for name in made:
            print(f"{name}: {killed[name]} of {made[name]} killed")
        print(f"In all: {killed.total()} of {made.total()} killed, by {len(self.cost)} tests")
        return True

    def _trace(self, item, files):
        def line(frame, *_):
            for number in frame.f_lineno, None:
                self.reached[frame.f_code.co_filename, number].add(item)
            return line

        start = time.process_time()
        sys.settrace(lambda frame, *_: line if frame.f_code.co_filename in files else None)
        passed = _passes(item)
        sys.settrace(None)
        if not passed:
            pytest.exit(f"{item.nodeid} fails with no mutant")
        self.cost[item] = time.process_time() - start

    def _survives(self, mutant):
        reaching = self.reached[mutant.module.__file__, mutant.line]
        if not mutant.function:  # A test can read a table without running a line.
            own = f"test_{mutant.module.__name__.rpartition('.')[2]}"
            reaching = reaching | {item for item in self.cost if item.path.stem == own}
        tests = sorted(reaching, key=self.cost.get)
        if not tests:
            return True
        if pid := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == _SURVIVED
        try:
            # A mutant that never ends is stopped by these, and counts as killed.
            seconds = 2 + round(2 * sum(map(self.cost.get, tests)))
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
            mutant.apply()
            os._exit(_SURVIVED if all(map(_passes, tests)) else 1)
        finally:
            os._exit(1)


def _passes(item):
    item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"  # A traceback is dear to write.
    return not any(report.failed for report in runtestprotocol(item, log=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.mutation", description=__doc__)
    parser.add_argument("modules", nargs="*", default=MODULES)
    parser.add_argument("--tests", nargs="+", default=TESTS)
    parser.add_argument("--one-in", type=int, default=1, metavar="N", help="try only every Nth mutant")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="start each module at this mutant")
    asked = parser.parse_args()
    options = ["-q", "-s", "--assert=plain", "--timeout=0", "-p", "no:cacheprovider"]
    sys.exit(
        pytest.main([*options, *asked.tests], plugins=[Mutating(asked.modules, asked.skip, asked.one_in)])
    )
