"""Whatever a case asks of a node, it reaches no socket, signals no process, and starts no program but git."""

import os
import sys
from contextlib import contextmanager

_NETWORK = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}
_PROGRAMS = {"subprocess.Popen", "os.posix_spawn", "os.exec", "os.system"}
_fences = []


def _watch(event, arguments):
    if not _fences:
        return
    if event in _PROGRAMS and os.path.basename(os.fsdecode(arguments[0])) != "git":
        raise FileNotFoundError(2, "no program runs in a fuzzed node")
    if event in _NETWORK or (event in ("os.kill", "os.killpg") and arguments[1]):
        raise PermissionError(1, "a fuzzed node reaches nothing outside")


@contextmanager
def fenced():
    _fences.append(True)
    try:
        yield
    finally:
        _fences.pop()


sys.addaudithook(_watch)
