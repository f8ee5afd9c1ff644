"""Real nodes for tests and benchmarks, each with an empty HOME, state folder and environment.

desk, box = lab.mesh("desk", "box")
asked = desk.seat("web#lead").send("QUESTION", "Which port?", to=["api@box"])
until(lambda: box.seat("api#dev").inbox(), "the question")
"""

import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tieline import launch, local
from tieline.cli.frame import Answer
from tieline.home import Home

TIELINE = str(Path(sys.executable).with_name("tieline"))
PATH = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
# These are below the range that the system hands out, so that no dialler takes one meanwhile.
_PORTS = itertools.cycle(random.SystemRandom().sample(range(10_000, 32_000), 22_000))


def until(condition, what="the condition", timeout=60):
    """The condition's first true result."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause := min(pause * 1.5, 0.2))
    return found


def free_port():
    """A new one each time, as the last may not be in use yet."""
    while True:
        port = next(_PORTS)
        with suppress(OSError), socket.create_server(("", port)):
            return port


class Shell:
    """Runs the real command."""

    def __init__(self, lab, env, cwd, prefix=()):
        self.lab, self.env, self.cwd, self.prefix = lab, env, cwd, list(prefix)

    def run(self, *arguments, code=0, stdin="", env=None, cwd=None, timeout=120):
        """With `code` None, any exit code will do."""
        done = subprocess.run(
            [*self.prefix, TIELINE, *map(str, arguments)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            env=self.env | (env or {}),
            cwd=cwd or self.cwd,
            capture_output=True,
            timeout=timeout,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert code in (None, done.returncode), f"{arguments}: {done.returncode} {done.stdout}{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(arguments[0], "--json", *arguments[1:], **options).stdout)

    def fails(self, *arguments, code=1, **options):
        """The one line that a refusal prints."""
        done = self.run(*arguments, code=code, **options)
        assert len(done.stderr.splitlines()) == 1 and "has a fault" not in done.stderr, done.stderr
        return done.stderr

    def spawn(self, *arguments, env=None, **options):
        """A command that runs on, with its output piped. The lab ends it."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return self.lab.start(
            [*self.prefix, TIELINE, *map(str, arguments)],
            **{"env": self.env | (env or {}), "cwd": self.cwd, "text": True, **pipes, **options},
        )


class Caller(Shell):
    """Also calls the node from this process, which is far quicker. That starts no node."""

    def call(self, method, **request):
        with self._post(method, request) as response:
            return Answer(json.loads(response.read())).result

    def words(self, method, **request):
        with self._post(method, request) as response:
            return Answer(json.loads(response.read())).text

    def stream(self, method, **request):
        with self._post(method, request) as response:
            for line in iter(response.chunk, b"") if response.status == 200 else [response.read()]:
                yield Answer(json.loads(line)).result

    def send(self, type, text, **request):
        return self.call("Send", type=type, text=text, **request)

    def reply(self, id, text, **request):
        return self.call("Reply", re=id, text=text, **request)

    def inbox(self, **request):
        return self.call("Inbox", **request)["entries"]

    def states(self, id):
        return {each["seat"]: each["state"] for each in self.call("Status", id=id)["recipients"]}

    def seats(self, **request):
        return {each["seat"]: each for each in self.call("Agents", **request)["seats"]}

    def _post(self, method, request):
        node = local.Local(
            Home(self.env["TIELINE_HOME"]), local.describe(self.env, str(self.cwd), os.getpid())
        )
        return node.post(f"/v1/{method}", json.dumps(request).encode(), {"x-tieline-text": "1"}, start=False)


class Machine(Caller):
    def __init__(self, lab, name, prefix, settings):
        self.name, self.root = name, Path(tempfile.mkdtemp(prefix=f"{name}-", dir=lab.root))
        (self.root / "work").mkdir()
        env = {
            "HOME": str(self.root),
            "TIELINE_HOME": str(self.root / "state"),
            "PATH": PATH,
            "LANG": "C.UTF-8",
        }
        env |= {f"TIELINE_{key.upper()}": str(value) for key, value in settings.items()}
        super().__init__(lab, env, self.root / "work", prefix)
        self.home = Home(env["TIELINE_HOME"])

    @property
    def pid(self):
        return launch.running(self.home)

    def up(self, *flags):
        return self.json("up", *flags)

    def down(self):
        pid = self.call("Down")["pid"]
        launch.outlive(self.home, pid)

    def kill(self):
        """SIGKILL, for the node and whatever it started."""
        if pid := self.pid:
            kill_tree(pid)
            launch.outlive(self.home, pid)

    def lose_state(self):
        """As when its disk has failed."""
        self.kill()
        shutil.rmtree(self.home.path)

    def seat(self, name, take=True, **variables):
        """`project#name` is a named seat. A bare project needs a TIELINE_SESSION_ID, or is its shell."""
        project, _, seat = name.partition("#")
        env = self.env | {"TIELINE_PROJECT": project, "TIELINE_SEAT": seat} | variables
        caller = Caller(self.lab, env, self.cwd, self.prefix)
        caller.name = caller.call("Whoami")["seat"] if take else name
        return caller

    def operator(self):
        return Caller(self.lab, self.env | {"TIELINE_OPERATOR": "1"}, self.cwd, self.prefix)

    def log(self):
        return Path(self.home.log).read_text()


class Lab:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="tl-"))
        self.machines, self.processes = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            if process.poll() is None:
                kill_tree(process.pid)
            with process:
                pass
        for machine in self.machines:
            machine.kill()
        shutil.rmtree(self.root, ignore_errors=True)

    def start(self, command, **options):
        self.processes.append(subprocess.Popen(command, **{"env": {"PATH": PATH}, **options}))
        return self.processes[-1]

    def machine(self, name="desk", *, up=True, listen=False, prefix=(), **settings):
        """`listen` is an address, or True for a loopback port. `prefix` goes before every command."""
        self.machines.append(machine := Machine(self, name, prefix, settings))
        machine.address = f"127.0.0.1:{free_port()}" if listen is True else listen
        if up:
            machine.up("--host", name, *(("--listen", machine.address) if listen else ()))
        return machine

    def mesh(self, first, *others, **settings):
        """Machines that have joined the first, which is the admin and the only one to listen."""
        admin = self.machine(first, listen=True, **settings)
        members = [self.machine(name, **settings) for name in others]
        for member in members:
            member.call("Join", code=admin.call("Invite", host=member.name)["code"])
        return [admin, *members]

    def faults(self):
        """Tracebacks in the nodes' logs."""
        logs = [machine.log() for machine in self.machines if os.path.exists(machine.home.log)]
        return [log[max(0, log.index("Traceback") - 200) :][:4000] for log in logs if "Traceback" in log]


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        for each in [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]:
            with suppress(ProcessLookupError):
                os.kill(each, signal.SIGKILL)
