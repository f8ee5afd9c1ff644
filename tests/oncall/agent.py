"""The demo's scripted agent, with steps that go wrong. It notes what it does beside its script."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

from tieline.cli.demo.agent import Refusal, Scripted


class Unreliable(Scripted):
    def __init__(self, script):
        super().__init__(script)
        self.folder = self._script.parent
        if run := os.environ.get("TIELINE_SESSION_ID"):
            self._lock = open(self.folder / f"{run}.lock", "w")  # noqa: SIM115
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.record("twin")
            self.record("start")

    def record(self, what, **facts):
        event = {"what": what, "ask": self.ask, "pid": os.getpid(), "at": time.time(), **facts}
        with open(self.folder / "events", "a") as file:
            print(json.dumps(event), file=file)

    def handle(self, method, params):
        if method == "session/new" and (self.folder / "logged-out").exists():
            raise Refusal({"code": -32000, "message": "Authentication required"})
        if method == "session/prompt":
            place = {"cwd": os.getcwd(), "session": self.session, "mode": self.mode, "env": dict(os.environ)}
            self.record("prompt", text=params["prompt"][0]["text"], **place)
        return super().handle(method, params)

    def once(self, *step):
        """Only the first time that this ask is worked on."""
        if not (mark := self.folder / f"once-{self.ask}-{step[0]}").exists():
            mark.touch()
            getattr(self, step[0])(*step[1:])

    def crash(self):
        print("Segmentation fault in the parser", file=sys.stderr, flush=True)
        os._exit(3)

    def kill(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def limit(self, seconds):
        resets = datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()
        raise Refusal({"code": -32003, "message": "Usage limit reached", "data": {"resetsAt": resets}})

    def hold(self, name):
        """Until the test makes that file."""
        self.record("hold")
        while not (self.folder / name).exists():
            time.sleep(0.02)

    def litter(self):
        """Children that leave its session, clear their environment, or ignore SIGTERM."""
        sleep = ["sleep", "600"]
        children = [
            subprocess.Popen(sleep, start_new_session=True),
            subprocess.Popen(sleep, env={}),
            subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"]),
        ]
        self.record("children", pids=[child.pid for child in children])

    def spend(self, amount):
        self.update(sessionUpdate="usage_update", used=1, size=9, cost={"amount": amount, "currency": "USD"})

    def recall(self):
        self.answer(f"I have seen {' '.join(dict.fromkeys(self.memory))}")


if __name__ == "__main__":
    Unreliable(sys.argv[1]).serve()
