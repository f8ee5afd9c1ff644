"""Test hosts whose line can be made slow. It delays in user space, as not every kernel has netem."""

import subprocess

from tests.support.machines import until
from tests.support.needs import need
from tests.support.netns import Network

DELAY = "80+40"  # Milliseconds each way, and their jitter.


class Wan(Network):
    def __init__(self, lab):
        super().__init__()
        self._lab, self._ports = lab, {}

    def host(self):
        host = super().host()
        self._ports[host] = number = self._addresses
        self._link("add", f"slow{number}", "up", "type", "bridge")
        for tap, bridge in ((f"near{number}", f"slow{number}"), (f"far{number}", "lan")):
            self._run("-n", self._switch, "tuntap", "add", tap, "mode", "tap")
            self._link("set", tap, "master", bridge, "up")
        hub = self._lab.root / f"hub{number}"
        self._start("vde_switch", "--hub", "--tap", f"near{number}", "--sock", hub)
        until((hub / "ctl").exists, "vde_switch")
        self._start("wirefilter", "-v", f"{hub}:tap://far{number}", "-d", DELAY)
        return host

    def slow(self, host, on):
        number = self._ports[host]
        self._link("set", f"port{number}", "master", f"slow{number}" if on else "lan")
        self._link("set", "lan", "type", "bridge", "fdb_flush")

    def _link(self, *arguments):
        self._run("-n", self._switch, "link", *arguments)

    def _start(self, program, *arguments):
        command = [self.ip, "netns", "exec", self._switch, need(program), *arguments]
        # Each has a console, and stops at the end of its input.
        self._lab.start(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
