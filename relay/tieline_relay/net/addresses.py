"""host:port addresses: reading them, and finding those of this machine."""

import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import psutil

from tieline_relay import limits
from tieline_relay.errors import Refused

DEFAULT_PORT = 7447

_FORM = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]{0,253}))(?::([0-9]{1,5}))?")
_VIRTUAL = ("docker", "br-", "virbr")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int = DEFAULT_PORT) -> Self:
        """Reads `host:port`, `host`, or, for every interface, `:port` or `port`."""
        clean = text.strip().lower()
        match = _FORM.fullmatch(f":{clean}" if clean.isdigit() else clean)
        if not clean or not match or int(match[3] or 0) > 65535:
            raise Refused(
                f"{text!r} is not an address. Write it as HOST:PORT, such as 0.0.0.0:{DEFAULT_PORT}."
            )
        return cls(match[1] or match[2] or "0.0.0.0", int(match[3] or default_port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def advertised(bound: Address, given: Sequence[str]) -> list[str]:
    """How others dial a listener: as its user says, else by the addresses that it is bound to."""
    if len(given) > limits.MAX_ADDRESSES:
        raise Refused(f"A listener has at most {limits.MAX_ADDRESSES} addresses. Give fewer with --address.")
    addresses = [Address.parse(text, bound.port) for text in given]
    if vague := [address for address in addresses if address.wildcard]:
        raise Refused(
            f"Nobody can dial {vague[0].host}. Give --address the name or IP address of this machine."
        )
    if not addresses:
        hosts = interface_hosts() if bound.wildcard else [bound.host]
        addresses = [Address(host, bound.port) for host in hosts]
    return [str(address) for address in addresses[: limits.MAX_ADDRESSES]]


def interface_hosts() -> list[str]:
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = [
        ipaddress.ip_address(entry.address)
        for name, entries in sorted(psutil.net_if_addrs().items())
        if name in up and not name.startswith(_VIRTUAL)
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    ]
    usable = sorted(
        (ip for ip in found if not ip.is_loopback and not ip.is_link_local), key=lambda ip: ip.version
    )
    return [str(ip) for ip in usable] or ["127.0.0.1"]
