"""Notices what leaves a link dead without a word: a lost network address, or a sleep."""

import time

from tieline_relay import limits
from tieline_relay.net.addresses import interface_hosts


class Weather:
    def __init__(self) -> None:
        self._hosts = set(interface_hosts())
        self._lead = time.time() - time.monotonic()  # It grows while the machine is suspended.

    def turned(self) -> bool:
        """Whether either has happened since the last call. Having no address at all counts as one."""
        hosts, lead = set(interface_hosts()), time.time() - time.monotonic()
        turned = bool(self._hosts - hosts) or lead - self._lead > 2 * limits.KEEPALIVE
        self._hosts, self._lead = hosts, lead
        return turned
