"""python -m tests.simulation --histories N [--seed S]"""

import argparse
import logging
import sys
import time
import traceback
from collections import Counter
from contextlib import nullcontext

from tests.simulation.history import simulate
from tests.simulation.planted import PLANTED


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description="Plays seeded histories.")
    parser.add_argument("--histories", type=int, default=1000, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="of the first history")
    parser.add_argument("--plant", choices=PLANTED, help="break the code on purpose")
    options = parser.parse_args()
    logging.disable(logging.CRITICAL)
    tally, failures = Counter(), 0
    with PLANTED[options.plant]() if options.plant else nullcontext():
        for seed in range(options.seed, options.seed + options.histories):
            try:
                tally += simulate(seed)
            except Exception as error:
                failures += 1
                if options.histories == 1:
                    traceback.print_exc()
                print(f"seed {seed} fails: {error!r}. Repeat it with --histories 1 --seed {seed}", flush=True)
    passed = options.histories - failures
    print(f"{passed} of {options.histories} histories pass ({time.process_time():.0f} s of CPU)")
    print(", ".join(f"{name} {count}" for name, count in tally.most_common()))
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
