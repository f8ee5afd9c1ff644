"""The rival bus, hcom. It has only a command, so its times start at that command's launch."""

import json
import subprocess
import tempfile
import time

from bench import texts
from bench.measure import timed
from tests.support.machines import free_port, until

_READY = 0.15  # Seconds that `hcom listen` gets to start waiting, and its relay to come to rest.


class Device:
    def __init__(self, lab, program):
        self._lab, self._program = lab, program
        self._place = {"cwd": (home := tempfile.mkdtemp(dir=lab.root)), "env": {"HOME": home}}

    def run(self, *arguments, check=True):
        command = [self._program, *arguments]
        return subprocess.run(command, input="", capture_output=True, text=True, check=check, **self._place)

    def spawn(self, *arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        return self._lab.start([self._program, *arguments], **pipes, **self._place)


class Route:
    """On one device, or with `mosquitto` on two that share that broker."""

    def __init__(self, lab, program, mosquitto=None):
        self._near = self._far = Device(lab, program)
        if mosquitto:
            self._far = Device(lab, program)
        self._near.run("start", "--as", "anna")
        self._far.run("start", "--as", "bert")
        self._to = "@bert"
        if mosquitto:
            broker = [mosquitto, "-p", str(port := free_port())]
            lab.start(broker, cwd=lab.root, env={"HOME": str(lab.root)}, stderr=subprocess.DEVNULL)
            new = ("relay", "new", "--broker", f"mqtt://127.0.0.1:{port}")
            until(lambda: not self._near.run(*new, check=False).returncode, "mosquitto")
            self._far.run("relay", "connect", self._near.run("relay", "token").stdout.split()[3])
            self._to = f"@{until(self._remote_name, 'the other device')}"

    def send(self):
        return timed(self._near.run, *self._sending(texts.text()))

    def wake(self):
        with self._far.spawn("listen", "--name", "bert", "--json", "60") as listener:
            time.sleep(_READY)
            text, began = texts.text(), time.perf_counter()
            with self._near.spawn(*self._sending(text)) as sender:
                line, at = listener.stdout.readline(), time.perf_counter()
                sender.wait()
        assert json.loads(line)["text"] == text
        return at - began

    def close(self):
        if self._far is not self._near:
            for device in (self._near, self._far):
                device.run("relay", "daemon", "stop")

    def _sending(self, text):
        return "send", self._to, "--name", "anna", "--quiet", "--", text

    def _remote_name(self):
        names = (seat["name"] for seat in json.loads(self._near.run("list", "--json").stdout))
        return next((name for name in names if name.startswith("bert:")), None)
