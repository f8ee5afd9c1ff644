"""A user's home folder, with `install` and its kin run in this process."""

import io
import json
import os
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from tieline.cli import parser
from tieline.harness.adapters import ADAPTERS
from tieline.harness.install import checking

TIELINE = str(Path(sys.executable).with_name("tieline"))


@contextmanager
def inside(home, **variables):
    environment = {"HOME": str(home), "PATH": str(home / "bin"), **variables}
    with mock.patch.dict(os.environ, environment, clear=True), chdir(home / "project"):
        yield


def tieline(home, *arguments, status=0, **variables):
    """What it prints, and then any complaint."""
    out, err = (io.TextIOWrapper(io.BytesIO(), write_through=True) for _ in range(2))
    unprimed = mock.patch(
        "tieline.cli.agent.handshakes.prime"
    )  # It takes a second, and has a test of its own.
    with inside(home, **variables), unprimed, redirect_stdout(out), redirect_stderr(err):
        ended = parser.main(list(arguments))
    said = (out.buffer.getvalue() + err.buffer.getvalue()).decode()
    assert ended == status, said
    return said


def check(home, harness):
    """The harness's line in `doctor`."""
    with inside(home):
        return checking.check(ADAPTERS[harness], home / "project")


def write(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes((text if isinstance(text, str) else json.dumps(text, indent=2)).encode())


def edit(home, name, old, new):
    text = (home / name).read_text()
    assert old in text
    (home / name).write_text(text.replace(old, new))


def files(home):
    """Every file outside the state folder."""
    found = (path for path in home.rglob("*") if path.is_file() and ".tieline" not in path.parts)
    return {str(path.relative_to(home)): path.read_bytes().decode() for path in found}
