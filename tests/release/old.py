"""The first release's own program, taken from git history. It runs on this environment's libraries."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

from tests.support.needs import lacking, need

COMMIT = "f6a8bd5"
VERSION = "0.1.0"
_PACKAGES = ("node", "relay", "proto")


class OldRelease:
    def __init__(self, folder):
        found = subprocess.run(
            [need("git"), "-C", Path(__file__).parents[2], "archive", COMMIT, *_PACKAGES], capture_output=True
        )
        if found.returncode:
            lacking(f"this checkout's git history lacks the release {COMMIT}")
        with tarfile.open(fileobj=io.BytesIO(found.stdout)) as archive:
            archive.extractall(folder, filter="data")
        self._path = os.pathsep.join(str(folder / name) for name in _PACKAGES)

    def machine(self, lab, name):
        """Its `tieline` is the old one until `upgrade`."""
        machine = lab.machine(name, up=False)
        machine.env["PYTHONPATH"] = self._path
        assert machine.run("--version").stdout.split() == ["tieline", VERSION]
        return machine


def upgrade(machine):
    """As pipx does it: the command stays where it was, and a node that runs is left running."""
    del machine.env["PYTHONPATH"]
    assert VERSION not in machine.run("--version").stdout
