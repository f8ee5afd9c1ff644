"""Runs targets under atheris, each in a process of its own. Each kind of fault is reported once."""

import argparse
import os
import random
import subprocess
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fuzz.choices import Choices
from tests.fuzz.targets import NAMES, target

_FAULT = "FAULT"
_SEEDS, _SEED_BYTES = 100, 1_000


def fuzz(name, corpus, seconds):
    import atheris

    with atheris.instrument_imports(include=["tieline", "tieline_relay"], enable_loader_override=False):
        module = target(name)
    seen = set()

    def one(data):
        case = module.draw(Choices(data))
        try:
            module.check(case)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            kind = type(error), *(frame.lineno for frame in frames if "site-packages" not in frame.filename)
            if kind not in seen:
                seen.add(kind)
                print(
                    f"{_FAULT} in {name}: {case!r}\n{''.join(traceback.format_exception(error, limit=-6))}",
                    flush=True,
                )

    corpus.mkdir(parents=True, exist_ok=True)
    for _ in range(_SEEDS - len(os.listdir(corpus))):
        (corpus / os.urandom(8).hex()).write_bytes(random.randbytes(_SEED_BYTES))
    flags = f"-max_total_time={seconds}", "-timeout=60", f"-artifact_prefix={corpus}-", "-verbosity=0"
    atheris.Setup([name, str(corpus), *flags, "-print_final_stats=1"], one)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--corpus", help="a folder that keeps the inputs from one run to the next")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.here:
        return fuzz(asked.targets[0], Path(asked.corpus, asked.targets[0]), asked.seconds)
    failed = False
    with TemporaryDirectory() as scratch:
        for name in asked.targets:
            flags = f"--seconds={asked.seconds}", f"--corpus={asked.corpus or scratch}", "--here"
            done = subprocess.run([sys.executable, "-m", "tests.fuzz", name, *flags], capture_output=True)
            found, told = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
            runs = told.partition("number_of_executed_units:")[2].split()[:1]
            print(
                f"{found}{told[-4_000:] if done.returncode else ''}{name}: {''.join(runs)} cases", flush=True
            )
            failed |= bool(done.returncode) or _FAULT in found
    return failed


if __name__ == "__main__":
    sys.exit(main())
