"""Runs the commands of docs/tutorial.md on real nodes, and puts what they print on the page: `make docs`.

Whatever differs from run to run, such as an id, stands on the page as a fixed sample.
"""

import hashlib
import re
import shlex
import subprocess
from pathlib import Path

from tests.support.machines import TIELINE, Lab, free_port, until
from tests.support.needs import need

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
_PROMPT = re.compile(r"^(\w+):~/?(\w*)\$ tieline (.*)$", re.MULTILINE)
_ADDRESS = "192.168.1.20:7447"
# What a later command may repeat, each with the sample for the hexadecimal digits that it is given.
_NAMES = {
    r"\binvite1[a-z0-9]{40,}": lambda digits: f"invite1{digits[:12]}...",
    r"\b[0-9a-f]{4}(?:-[0-9a-f]{4}){4}\b": lambda digits: "-".join(re.findall("....", digits[:20])),
    r"\b[0-9a-f]{16}\b": lambda digits: digits[:16],
}
_NOISE = {
    r"\b\d+ s ago": "2 s ago",
    r"process \d+": "process 4242",
    r"\d{4}-\d\d-\d\dT[\d:.]+Z": "2027-01-15T09:45:00Z",
}


class Reader:
    """Types what the page says."""

    def __init__(self, lab):
        self.lab, self.machines = lab, {}
        self.samples = {f"127.0.0.1:{free_port()}": _ADDRESS}
        # With nothing else on the PATH, `install` finds only the harness that the page supposes.
        self.programs = lab.root / "bin"
        self.programs.mkdir()
        (self.programs / "git").symlink_to(need("git"))

    def follow(self, page):
        return re.sub(r"(?<=```console\n).*?(?=```)", self._block, page, flags=re.DOTALL)

    def _block(self, block):
        return "".join(f"{line[0]}\n{self._type(*line.groups())}" for line in _PROMPT.finditer(block[0]))

    def _type(self, host, folder, typed):
        machine = self._machine(host)
        (machine.root / folder).mkdir(exist_ok=True)
        for real, sample in self.samples.items():
            typed = typed.replace(sample, real)
        done = subprocess.run(
            [TIELINE, *shlex.split(typed)],
            env=machine.env,
            cwd=machine.root / folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"tieline {typed}: {done.stdout}"
        if typed == "down":
            self._let_others_notice(machine)
        printed = done.stdout.replace(machine.home.path, "/home/you/.tieline")
        return self._with_samples(printed.replace(str(machine.root), "/home/you"))

    def _machine(self, host):
        if host not in self.machines:
            self.machines[host] = machine = self.lab.machine(host, up=False)
            machine.env["PATH"] = str(self.programs)
            (machine.root / ".claude").mkdir()
        return self.machines[host]

    def _let_others_notice(self, stopped):
        """A person types slowly enough for that."""
        others = [machine for machine in self.machines.values() if machine is not stopped]
        until(lambda: not any(peer["linked"] for other in others for peer in other.call("Peers")["peers"]))

    def _with_samples(self, printed):
        for pattern, sample in _NAMES.items():
            for real in re.findall(pattern, printed):
                digits = hashlib.sha256(bytes(len(self.samples))).hexdigest()
                self.samples.setdefault(real, sample(digits))
        for real, sample in self.samples.items():
            printed = printed.replace(real, sample)
        for pattern, sample in _NOISE.items():
            printed = re.sub(pattern, sample, printed)
        return printed


if __name__ == "__main__":
    with Lab() as made:
        PAGE.write_text(Reader(made).follow(PAGE.read_text()))
