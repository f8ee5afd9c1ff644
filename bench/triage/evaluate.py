"""Plays cases in order. A meant seat takes the ask up as soon as it is woken, which stops the waves."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bench.triage.dataset import Case
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.ranking import PAST_ENTRIES, Profile


@dataclass(frozen=True)
class Outcome:
    case: Case
    woken: frozenset[str]
    waves: int


async def run(triage: Triage, cases: Iterable[Case], remembered: int = PAST_ENTRIES) -> list[Outcome]:
    """A seat is known by its focus and by the earlier cases that it took up. A fault stops the run."""
    outcomes = []
    past = defaultdict(lambda: deque(maxlen=remembered))
    for case in cases:
        seats = {name: Profile(focus, tuple(past[case.scenario, name])) for name, focus in case.seats.items()}
        waves = await triage.waves(case.text, seats)
        if triage.last_fault:
            raise SystemExit(f"triage failed: {triage.last_fault}")
        count = next((number for number, wave in enumerate(waves, 1) if wave & case.meant), len(waves))
        woken = frozenset().union(*waves[:count])
        outcomes.append(Outcome(case, woken, count))
        for name in woken & case.meant:
            past[case.scenario, name].append(case.text)
    return outcomes


def score(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    """A fraction of nothing is None."""
    meant = sum(len(each.case.meant) for each in outcomes)
    needless = sum(len(each.case.seats) for each in outcomes) - meant
    spared = sum(len(each.case.seats.keys() - each.case.meant - each.woken) for each in outcomes)
    for_all = [each for each in outcomes if each.case.meant == each.case.seats.keys()]
    at_once = sum(each.woken == each.case.meant for each in for_all)
    return {
        "cases": len(outcomes),
        "reached": sum(len(each.woken & each.case.meant) for each in outcomes) / meant,
        "removed": spared / needless if needless else None,
        "waves": sum(each.waves for each in outcomes) / len(outcomes),
        "everyone_at_once": at_once / len(for_all) if for_all else None,
    }
