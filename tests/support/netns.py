"""Test hosts in network namespaces, each joined to one bridge that has a namespace of its own."""

import os
import secrets
import subprocess
from contextlib import contextmanager

from tests.support.needs import lacking, need


class Host:
    def __init__(self, network, namespace, ip):
        self.network, self.namespace, self.ip = network, namespace, ip
        self.prefix = [network.ip, "netns", "exec", namespace]

    def run(self, *command, **options):
        return subprocess.run([*self.prefix, *command], check=True, capture_output=True, text=True, **options)

    def filter(self, *rules):
        """Replaces this host's nftables rules for incoming packets."""
        chain = "type filter hook input priority 0; iif lo accept; " + "".join(f"{rule}; " for rule in rules)
        self.run(
            need("nft"), "-f", "-", input=f"flush ruleset\ntable inet test {{ chain way_in {{ {chain}}}; }}\n"
        )

    def drop(self, *others):
        """Silently drops every packet from these hosts. With none, drops nothing again."""
        self.filter(*(f"ip saddr {other.ip} drop" for other in others))

    def throttle(self, rate):
        """Slows what this host sends, behind a queue of two seconds. With None, lifts that."""
        shape = ["tbf", "rate", rate, "burst", "3000", "latency", "2s"] if rate else ["pfifo"]
        self.run(need("tc"), "qdisc", "replace", "dev", "eth0", "root", *shape)

    def renumber(self):
        """Moves to a new address, as a laptop does when it changes networks."""
        self.ip = self.network.next_address()
        self.run(self.network.ip, "addr", "flush", "dev", "eth0")
        self.run(self.network.ip, "addr", "add", f"{self.ip}/24", "dev", "eth0")


class Network:
    def __init__(self):
        self.ip = need("ip")
        self._stem = f"tl{secrets.token_hex(4)}"
        self._made = []
        self._addresses = 0
        try:
            self._switch = self._namespace()
        except subprocess.CalledProcessError:
            lacking(f"user {os.getuid()} cannot make network namespaces here")
        self._run("-n", self._switch, "link", "add", "lan", "up", "type", "bridge")

    def next_address(self):
        self._addresses += 1
        return f"10.77.0.{self._addresses}"

    def host(self):
        host = Host(self, self._namespace(), self.next_address())
        port = f"port{self._addresses}"
        peer = ["peer", "name", "eth0", "netns", host.namespace]
        self._run("-n", self._switch, "link", "add", port, "master", "lan", "up", "type", "veth", *peer)
        self._run("-n", host.namespace, "addr", "add", f"{host.ip}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            self._run("-n", host.namespace, "link", "set", link, "up")
        return host

    def close(self):
        for namespace in self._made:
            self._run("netns", "delete", namespace)

    def _namespace(self):
        name = f"{self._stem}-{len(self._made)}"
        self._run("netns", "add", name)
        self._made.append(name)
        return name

    def _run(self, *arguments):
        subprocess.run([self.ip, *arguments], check=True, capture_output=True)


@contextmanager
def network():
    made = Network()
    try:
        yield made
    finally:
        made.close()
