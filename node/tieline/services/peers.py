"""What the rest of the node knows of the mesh."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from tieline.rules.roles import Party

Progress = Literal["unsent", "carried", "delivered"]


@dataclass(frozen=True)
class Host:
    device: str  # Empty for this machine until it is paired.
    name: str
    role: str = "member"
    rooms: Container[str] = frozenset()  # A guest's.
    standing: str = "member"  # Or left, expired, lapsed, revoked.
    in_contact: bool = False  # It is linked, or freshly heard through a carrier.
    has_path: bool = False
    heard_at: float | None = None
    hitch: str = ""  # Why mail does not get through to it, and what to do.
    joining: bool = False  # Its request to join is being held.
    unconfirmed: bool = (
        False  # It is a restored admin, and sends nothing until the person confirms its roster.
    )
    still_served: bool = False  # It is this machine that is out, so carriers still hand over what they hold.

    @cached_property
    def party(self) -> Party:
        return Party(self.role, self.rooms)


class Peers(Protocol):
    """Read on every send, so each method must be cheap."""

    def me(self) -> Host: ...

    def hosts(self) -> Mapping[str, Host]:
        """By device: every other node that is or was in the mesh. Relays are left out."""

    def jobs(self) -> Mapping[str, Host]:
        """By device: the secrets of CI jobs that may write to a project here."""

    def progress(self, device: str, lane: int, seq: int) -> Progress:
        """How far this node's event at that journal position has come towards the device."""


@dataclass
class Alone:
    """The peers of a node that runs without a mesh."""

    name: str

    def me(self) -> Host:
        return Host("", self.name)

    def hosts(self) -> Mapping[str, Host]:
        return {}

    def jobs(self) -> Mapping[str, Host]:
        return {}

    def progress(self, device: str, lane: int, seq: int) -> Progress:
        return "unsent"
