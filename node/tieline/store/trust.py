"""The person's choices of what other machines may cause here, and what those machines deny to this one."""

from tieline.rules.authority import EVERY_PROJECT, Choices, Power
from tieline.store.table import Owner


class TrustTable(Owner):
    def of(self, device: str) -> Choices:
        found = self._store.rows("SELECT power, project, allowed FROM trust WHERE device = ?", device)
        return {(Power(power), project): bool(allowed) for power, project, allowed in found}

    def adopter(self) -> str:
        """The device that adopted this machine over SSH, if one did."""
        return str(self._store.meta("adopter") or "")

    def set_adopter(self, device: str) -> None:
        self._store.set_meta("adopter", device)

    def choose(self, device: str, power: Power, *, allowed: bool) -> None:
        """A denial also takes back what was granted for single projects."""
        if not allowed:
            self._store.run("DELETE FROM trust WHERE device = ? AND power = ?", device, power)
        self._put(device, power, EVERY_PROJECT, allowed)

    def grant_only(self, project: str, power: Power, devices: list[str]) -> None:
        self._store.run("DELETE FROM trust WHERE power = ? AND project = ?", power, project)
        for device in devices:
            self._put(device, power, project, True)

    def denials(self, device: str) -> set[Power]:
        return {
            Power(power)
            for (power,) in self._store.rows("SELECT power FROM denials WHERE device = ?", device)
        }

    def set_denials(self, device: str, powers: set[Power]) -> None:
        if powers != self.denials(device):
            self._store.run("DELETE FROM denials WHERE device = ?", device)
            self._store.run_many("INSERT INTO denials VALUES (?, ?)", [(device, power) for power in powers])

    def _put(self, device: str, power: Power, project: str, allowed: bool) -> None:
        self._store.run("INSERT OR REPLACE INTO trust VALUES (?, ?, ?, ?)", device, power, project, allowed)
