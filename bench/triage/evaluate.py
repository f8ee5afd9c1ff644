"""Counts what a back end does to a set of cases."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench.triage.dataset import Case
from tieline.services.wake.triage import Triage

RECALL_TARGET = 0.98
SAVING_TARGET = 0.5

Verdict = tuple[Case, frozenset[str]]


@dataclass(frozen=True)
class Score:
    meant: int
    woken: int
    needless: int
    removed: int

    @classmethod
    def of(cls, verdicts: Iterable[Verdict]) -> "Score":
        rows = [
            (len(case.meant), len(case.meant - out), len(case.seats) - len(case.meant), len(out - case.meant))
            for case, out in verdicts
        ]
        return cls(*map(sum, zip(*rows, strict=True)))

    @property
    def recall(self) -> float:
        return self.woken / self.meant

    @property
    def saving(self) -> float:
        return self.removed / self.needless


async def run(triage: Triage, cases: Iterable[Case]) -> list[Verdict]:
    """A fault stops the run: it would count as waking every meant seat."""
    verdicts = []
    try:
        for case in cases:
            verdicts.append((case, await triage.rule_out(case.text, case.seats)))
            if triage.last_fault:
                raise SystemExit(f"triage failed: {triage.last_fault.message}")
    finally:
        await triage.close()
    return verdicts
