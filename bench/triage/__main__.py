"""Measures triage: `python -m bench.triage [--cases FILE] [--json] [-- PROGRAM...]`."""

import argparse
import asyncio
import json
from pathlib import Path

from bench.triage.dataset import KINDS, PARTS, load, read
from bench.triage.evaluate import run, score
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.ranking import PAST_ENTRIES
from tieline.settings import Settings


def row(name: str, figures: dict[str, float | None]) -> str:
    shares = [figures[key] for key in ("reached", "removed", "everyone_at_once")]
    cells = ["-" if share is None else f"{share:.1%}" for share in shares]
    return f"| {name} | {figures['cases']} | {' | '.join(cells)} | {figures['waves']:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.triage", description="Measure triage.")
    parser.add_argument("--cases", metavar="FILE", default="held-out", help="or `tuning` or `held-out`")
    parser.add_argument("--no-past", action="store_true", help="know each seat by its focus alone")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON, shares as fractions")
    parser.add_argument("program", nargs="*", help="measure this command in place of the local back end")
    args = parser.parse_args()
    try:
        cases = load(args.cases) if args.cases in PARTS else read(Path(args.cases))
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {args.cases}: {error}")

    kind = "command" if args.program else "local"
    settings = Settings(triage=kind, triage_command=tuple(args.program), triage_timeout=120)
    outcomes = asyncio.run(run(Triage(lambda: settings), cases, 0 if args.no_past else PAST_ENTRIES))
    if args.json:
        print(json.dumps(score(outcomes)))
        return
    print("| kind | cases | reached | removed | everyone at once | mean waves |\n|---|---|---|---|---|---|")
    for kind in KINDS:
        if some := [outcome for outcome in outcomes if outcome.case.kind == kind]:
            print(row(kind, score(some)))
    print(row("all", score(outcomes)))


if __name__ == "__main__":
    main()
