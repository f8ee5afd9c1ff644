"""`make bench`: tieline beside its references, each row with its target."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from bench import QUIET_GRPC, bulk, growth, latency, night, oncall, processes, stalls
from bench.references import References, is_isolated
from bench.scale import mesh, returning
from tests.support.machines import PATH, Lab

ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        *(processes.hook, processes.send, latency.wake, latency.wake_direct, latency.wake_relay),
        *(bulk.catch_up, bulk.writers, bulk.recovery, processes.idle, growth.warm, growth.tenfold),
        *(oncall.on_call, stalls.stalls, night.night, bulk.backlog, mesh.mesh, returning.returning),
    )
}


def isolate():
    """Starts again with only loopback, and so that every process started ends with this one."""
    user = ["--map-root-user"] if os.geteuid() else []
    unshare = ["unshare", *user, "--net", "--pid", "--mount-proc", "--kill-child"]
    inside = [*unshare, "sh", "-c", f'PATH="$PATH:{PATH}"; ip link set lo up && "$@"; exit', "sh"]
    with suppress(OSError):
        if not subprocess.run([*inside, "true"], capture_output=True).returncode:
            os.execvp("unshare", [*inside, sys.executable, "-m", "bench", *sys.argv[1:]])


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--stores", type=Path, metavar="DIR", help="keep the big stores here for next time")
    parser.add_argument("--trials", type=int, default=3, metavar="N", help="of each long row (default: 3)")
    args = parser.parse_args()
    if unknown := [name for name in args.rows if name not in ROWS]:
        parser.error(f"{unknown[0]} is not a row. The rows are {', '.join(ROWS)}.")
    if os.getppid() != 1 or not is_isolated():
        isolate()
    began, references = time.monotonic(), References()
    print(f"Python {platform.python_version()} on {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    print(*(f"Reference: {words}" for words in references.found), sep="\n")
    print(*(f"Missing reference {words}" for words in references.missing), sep="\n")
    with tempfile.TemporaryDirectory(prefix="tl-") as scratch:
        os.environ.clear()
        os.environ.update(QUIET_GRPC, HOME=scratch, PATH=PATH)
        run = SimpleNamespace(references=references, trials=args.trials, stores=args.stores or Path(scratch))
        run.stores.mkdir(parents=True, exist_ok=True)
        for name in args.rows or ROWS:
            print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
            with Lab() as lab:
                ROWS[name](lab, run)
                assert not lab.faults(), lab.faults()
    print(f"\nDone in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
