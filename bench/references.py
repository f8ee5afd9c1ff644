"""The programs that tieline is measured beside. They run only where there is no network but loopback."""

import importlib.util
import re
import shutil
import socket
import subprocess
import tempfile

from bench import hcom


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def version(program):
    with tempfile.TemporaryDirectory() as home:
        told = subprocess.check_output([program, "--version"], cwd=home, env={"HOME": home}, text=True)
    return told.strip()


class References:
    def __init__(self):
        self.missing = []
        self._hcom = self._find("hcom", "`uv tool install hcom`")
        self._mosquitto = self._find("mosquitto", "your system's package; hcom needs it between machines")
        self._nats = self._find("nats-server", "version 2.10 or later")
        if self._nats and not importlib.util.find_spec("nats"):
            self._nats = None
            self.missing.append("NATS: its client is not installed. Install `.[bench]`.")
        self.found = [version(self._hcom)] if self._hcom else []
        self.nats_name = "NATS"
        if self._nats:
            told = version(self._nats)
            self._syncs = tuple(map(int, re.findall(r"\d+", told))) >= (2, 10)
            self.nats_name = "synced NATS" if self._syncs else "NATS that does not sync"
            self.found.append(f"{self.nats_name}, {told}")

    def nats(self, lab, shape):
        """By its name, or nothing if it is missing."""
        if not self._nats:
            return {}
        from bench import jetstream

        return {self.nats_name: jetstream.Route(lab, self._nats, shape, self._syncs)}

    def hcom(self, lab, shape):
        if not self._hcom or (shape != "local" and not self._mosquitto):
            return {}
        return {"hcom": hcom.Route(lab, self._hcom, None if shape == "local" else self._mosquitto)}

    def _find(self, program, how):
        if not is_isolated():
            self.missing.append(f"{program}: it needs a network namespace, and `unshare` cannot make one.")
        elif path := shutil.which(program):
            return path
        else:
            self.missing.append(f"{program}: it is not on PATH. Install {how}.")
        return None
