"""`make soak`. It fails if an entry is lost, doubled or changed, or if memory or open files grow."""

import argparse
import random
import shutil
import statistics
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress

import psutil

from bench.soak.traffic import Traffic
from bench.soak.wan import Wan
from tests.support.machines import PATH, Lab, until
from tests.support.relays import Relay

PROGRAMS = ("ip", "nft", "vde_switch", "wirefilter")
NODES = ("desk", "box", "laptop")
# A process that keeps being killed cannot show a leak, so these two are spared after part of the run.
WATCHED, SPARED_FROM = ("desk", "relay"), 0.3
EARLY, LATE = (0.5, 0.65), (0.85, 1.0)  # The parts of the run that are compared.
MORE_MEMORY, MORE_FILES = 1.1, 4
SETTLE = 300  # Seconds that the last entries get, once the faults have ended.


class Soak:
    """`desk` listens. `box` and `laptop` do not, so only a carrier joins those two."""

    def __init__(self, lab, wan, chance):
        self.wan, self.chance = wan, chance
        self.hosts = {name: wan.host() for name in (*NODES, "relay")}
        self.nodes = {
            name: lab.machine(
                name,
                prefix=self.hosts[name].prefix,
                listen=name == "desk" and f"{self.hosts[name].ip}:7447",
                send_budget=0,
                loop_limit=0,
            )
            for name in NODES
        }
        home = lab.machine("relay", up=False, prefix=self.hosts["relay"].prefix)
        self.relay = Relay(lab, listen=f"{self.hosts['relay'].ip}:7447", machine=home)
        desk, *others = self.nodes.values()
        desk.run("adopt", self.relay.code)
        for node in others:
            node.run("join", desk.call("Invite", host=node.name)["code"], "--timeout", "60s")
        self.seats = {
            f"soak@{name}#{id}": node.seat(f"soak#{id}") for name, node in self.nodes.items() for id in "ab"
        }
        until(lambda: all(len(seat.seats()) == len(self.seats) for seat in self.seats.values()), "the cards")
        self.faults, self.repairs, self.samples = Counter(), {}, defaultdict(list)

    def run(self, seconds):
        began = time.monotonic()
        while (part := (time.monotonic() - began) / seconds) < 1:
            time.sleep(1)
            self.repair(time.monotonic())
            if self.chance.random() < 0.2:
                self._break(self.chance.choice(list(self.hosts)), part)
            for name in self.hosts:
                self._sample(name, part)
        self.repair(float("inf"))

    def repair(self, now):
        for fault, (due, mend) in list(self.repairs.items()):
            if due <= now:
                del self.repairs[fault]
                mend()

    def _break(self, name, part):
        kind, host = self.chance.choice(["kill", "partition", "delay"]), self.hosts[name]
        if (kind, name) in self.repairs or (kind == "kill" and name in WATCHED and part > SPARED_FROM):
            return
        if kind == "kill":
            target = self.nodes.get(name, self.relay)
            target.kill()
            longest, mend = 10, target.start if name == "relay" else target.up
        elif kind == "partition":
            others = [other for other in self.hosts.values() if other is not host]
            host.drop(*self.chance.sample(others, self.chance.randint(1, len(others))))
            longest, mend = 60, host.drop
        else:
            self.wan.slow(host, True)
            longest, mend = 60, lambda: self.wan.slow(host, False)
        self.faults[kind] += 1
        self.repairs[kind, name] = time.monotonic() + self.chance.uniform(0, longest), mend

    def _sample(self, name, part):
        if ("kill", name) not in self.repairs:
            pid = self.nodes[name].pid if name in self.nodes else self.relay.process.pid
            assert pid, f"{name} stopped by itself"
            process = psutil.Process(pid)
            self.samples[name].append((part, process.memory_info().rss / 1e6, process.num_fds()))

    def typical(self, name, span):
        found = [sample[1:] for sample in self.samples[name] if span[0] <= sample[0] <= span[1]]
        return [statistics.median(column) for column in zip(*found, strict=True)]


def verdicts(soak, traffic):
    for what, found in (
        ("lost", traffic.missing()),
        ("doubled", traffic.doubled()),
        ("read by a seat that it was not for", traffic.strays()),
        ("changed or refused", traffic.faults),
    ):
        yield not found, f"{what}: {len(found)} {sorted(found)[:5] or ''}"
    for name in WATCHED:
        (memory, files), (memory_later, files_later) = (soak.typical(name, span) for span in (EARLY, LATE))
        yield memory_later <= memory * MORE_MEMORY, f"{name}: {memory:.1f} MB, then {memory_later:.1f} MB"
        yield files_later <= files + MORE_FILES, f"{name}: {files:.0f} open files, then {files_later:.0f}"


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=10, help="entries a second (default 10)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="picks the faults")
    args = parser.parse_args()
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=f"{PATH}:/usr/sbin:/sbin")]:
        return f"The soak needs {', '.join(missing)}: install iproute2, nftables, vde2 and vde-wirefilter."
    print(f"Soaking for {args.minutes:g} min at {args.rate:g} entries a second, seed {args.seed}", flush=True)
    with Lab() as lab, closing(Wan(lab)) as wan:
        soak = Soak(lab, wan, random.Random(args.seed))
        traffic = Traffic(soak.seats, args.rate, random.Random(args.seed))
        traffic.start()
        soak.run(args.minutes * 60)
        traffic.stop_writing()
        calm = time.monotonic()
        with suppress(AssertionError):
            until(lambda: not traffic.missing(), timeout=SETTLE)
        print(f"Faults: {dict(soak.faults)}. Settled {time.monotonic() - calm:.1f} s after the last.")
        for node in soak.nodes.values():
            node.run("sync")  # A second copy may still be on its way.
        until(lambda: not any(seat.call("Whoami")["unread"] for seat in soak.seats.values()), "the readers")
        traffic.stop_reading()
        print(f"{traffic.accepted:,} entries were accepted, and are owed {len(traffic.owed):,} readings.")
        for name, samples in soak.samples.items():
            _, memory, files = map(max, zip(*samples, strict=True))
            print(f"{name} peaked at {memory:.0f} MB and {files} open files.")
        tracebacks = lab.faults() + [log[-4000:] for log in [soak.relay.log()] if "Traceback" in log]
        results = [*verdicts(soak, traffic), (not tracebacks, f"logs with a traceback: {len(tracebacks)}")]
        print(*(f"{'ok' if ok else 'FAILED':8}{words}" for ok, words in results), *tracebacks, sep="\n")
    return not all(ok for ok, _ in results)


if __name__ == "__main__":
    sys.exit(main())
