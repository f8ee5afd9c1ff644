"""Loaded into a runner by PYTHONPATH. It kills a process just before or after one of the runner's steps.

The folder in TRAPS holds a file for each trap, named `ASK.STEP.WHEN.VICTIM`. One that has sprung is renamed.
"""

import os
import sys


def arm():
    import json
    import signal
    from contextlib import suppress
    from pathlib import Path

    import psutil

    from tieline import launch, local
    from tieline.git.program import Git

    traps, post, git = Path(os.environ["TRAPS"]), local.Local.post, Git.run
    asks = set()

    def victims(kind):
        if kind == "agent":
            return [one.pid for one in psutil.Process().children() if "agent.py" in " ".join(one.cmdline())]
        if kind == "node":
            launch.start(home := local.Home())  # The last step's trap may have left none.
            return [launch.running(home)]
        return [os.getpid()]

    def spring(step, when):
        with open(traps / "seen", "a") as seen:
            print(step, file=seen)
        for trap in (found for ask in asks for found in traps.glob(f"{ask}.{step}.{when}.*")):
            with suppress(OSError, psutil.Error):
                pids = [pid for pid in victims(trap.suffix[1:]) if pid]
                if pids:
                    trap.rename(traps / f"sprung-{trap.name}")
                for pid in pids:
                    os.kill(pid, signal.SIGKILL)

    def posting(self, path, body, *arguments, **options):
        step = json.loads(body).get("step") or path.rpartition("/")[2].lower()
        spring(step, "before")
        response = post(self, path, body, *arguments, **options)
        data = response.read()
        response.read = lambda: data
        if seat := json.loads(data).get("seat"):
            asks.add(seat.rpartition("-")[2])
        spring(step, "after")
        return response

    def running(self, *arguments, **options):
        step = "worktree-add" if arguments[:2] == ("worktree", "add") else arguments[0]
        if step not in ("worktree-add", "commit", "update-index"):
            return git(self, *arguments, **options)
        spring(step, "before")
        result = git(self, *arguments, **options)
        spring(step, "after")
        return result

    local.Local.post, Git.run = posting, running


if "tieline.runner" in sys.orig_argv and "TRAPS" in os.environ:
    arm()
