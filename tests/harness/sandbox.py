"""A place to run real harnesses: only loopback, its own process table, and for each user a new HOME."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.harness.model import Model
from tests.support.machines import Caller
from tests.support.needs import lacking, need

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
HARNESSES = Path(os.environ.get("HARNESS_CACHE") or CACHE / "tieline-harnesses") / "node_modules" / ".bin"

# The namespace's first process hands out a socket for the model, reaps orphans, and takes every other
# process with it when the test lets go of its input.
_FIRST_PROCESS = """
import signal, socket, subprocess, sys
subprocess.run([sys.argv[1], "link", "set", "lo", "up"], check=True)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
test, listening = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(test, [b"."], [listening.fileno()])
test.recv(1)
"""


def until(condition, what, timeout=150):
    """The condition's first true value. `what` describes the failure, and may be a function."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never saw {what() if callable(what) else what}"
        time.sleep(0.15)
    return value


class Sandbox:
    def __init__(self):
        root = os.geteuid() == 0
        unshare = [
            need("unshare"),
            *([] if root else ["--map-root-user"]),
            "--net",
            "--pid",
            "--mount-proc",
            "--fork",
        ]
        self._line, theirs = socket.socketpair()
        with theirs:
            self._holder = subprocess.Popen(
                [*unshare, sys.executable, "-c", _FIRST_PROCESS, need("ip")], stdin=theirs, env={}
            )
        sockets = socket.recv_fds(self._line, 1, 1)[1]
        if not sockets:
            lacking("this user cannot make namespaces")
        self.model = Model(socket.socket(fileno=sockets[0]))
        first = psutil.Process(self._holder.pid).children()[0].pid
        as_user = [] if root else ["--user", "--preserve-credentials"]
        self.enter = [need("nsenter"), f"--target={first}", *as_user, "--net", "--pid", "--mount"]
        # Socket paths are limited to about 104 bytes, which pytest's own folders come close to.
        self.folder = Path(tempfile.mkdtemp(prefix="tl", dir="/tmp")).resolve()

    def user(self, name):
        return User(self, name)

    def close(self):
        self._line.close()
        self._holder.wait()
        self.model.shutdown()
        self.model.server_close()
        logs = "".join(log.read_text() for log in self.folder.glob("*/.tieline/node.log"))
        shutil.rmtree(self.folder)
        assert "Traceback" not in logs, logs


class User:
    """One HOME, and so one node and one set of harness settings."""

    def __init__(self, sandbox, name):
        self.sandbox = sandbox
        self.home = sandbox.folder / name
        (self.home / "tmp").mkdir(parents=True)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "PATH": f"{HARNESSES}:{Path(sys.executable).parent}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
        }

    def project(self, name):
        folder = self.home / name
        folder.mkdir(exist_ok=True)
        return folder

    def write(self, path, content):
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def run(self, *command, cwd=None, env=None, stdin=""):
        inside = [*self.sandbox.enter, "env", f"--chdir={cwd or self.project('shell')}", *map(str, command)]
        done = subprocess.run(
            inside, env=self.env | (env or {}), input=stdin, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    def tieline(self, *arguments, **options):
        return json.loads(self.run("tieline", *arguments, "--json", **options))

    def seat(self, name):
        """A named seat that the test plays, once this user's node runs."""
        project, _, seat = name.partition("#")
        variables = {
            "TIELINE_HOME": str(self.home / ".tieline"),
            "TIELINE_PROJECT": project,
            "TIELINE_SEAT": seat,
        }
        caller = Caller(None, variables, self.home)
        caller.name = caller.call("Whoami")["seat"]
        return caller

    def tmux(self, *arguments, **options):
        return self.run(need("tmux"), "-S", self.home / "tmux", "-f", "/dev/null", *arguments, **options)
