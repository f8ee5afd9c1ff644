"""Measures a triage back end: `python -m bench.triage [--cases tuning] [--misses] [-- PROGRAM...]`."""

import argparse
import asyncio
import time

from bench.triage.dataset import KINDS, PARTS, load
from bench.triage.evaluate import RECALL_TARGET, SAVING_TARGET, Score, run
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.model import DEFAULT_MODEL, fetch
from tieline.settings import Settings


def fraction(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "-"


def row(name: str, score: Score) -> str:
    return f"| {name} | {fraction(score.woken, score.meant)} | {fraction(score.removed, score.needless)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.triage", description="Measure triage.")
    parser.add_argument("--cases", choices=PARTS, default="held-out")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--misses", action="store_true", help="list the meant seats that were ruled out")
    parser.add_argument("--tune", action="store_true", help="refit weights.json to the tuning half")
    parser.add_argument("program", nargs="*", help="measure this command in place of the local model")
    args = parser.parse_args()
    folder = "" if args.program else str(fetch(args.model))
    if args.tune:
        from bench.triage.tune import refit

        print(row("cross-validated", refit(folder)))
        return

    settings = Settings(
        triage="command" if args.program else "local",
        triage_model=folder,
        triage_command=tuple(args.program),
        triage_timeout=120,
    )
    started = time.perf_counter()
    verdicts = asyncio.run(run(Triage(lambda: settings), load(args.cases)))
    each = (time.perf_counter() - started) / len(verdicts)
    total = Score.of(verdicts)
    print("| kind | meant seats woken | needless wake-ups removed |\n|---|---|---|")
    for kind in KINDS:
        print(row(kind, Score.of(verdict for verdict in verdicts if verdict[0].kind == kind)))
    print(row("all", total))
    print(f"\n{len(verdicts)} {args.cases} cases, {each * 1000:.0f} ms each, start-up included")
    print(f"wake {RECALL_TARGET:.0%} of meant seats:", "met" if total.recall >= RECALL_TARGET else "MISSED")
    print(f"remove {SAVING_TARGET:.0%} of needless:", "met" if total.saving >= SAVING_TARGET else "MISSED")
    if args.misses:
        for case, out in verdicts:
            for seat in sorted(out & case.meant):
                print(f"\n{case.scenario}, {case.kind}: {case.seats[seat]!r} sleeps through {case.text!r}")


if __name__ == "__main__":
    main()
