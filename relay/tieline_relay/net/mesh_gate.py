"""Bounds on the devices of one mesh, once they have proved their keys. `gate` bounds them before that."""

from collections import Counter
from collections.abc import Collection, Iterator, Sized
from contextlib import contextmanager

from tieline_proto import link_pb2
from tieline_proto.lanes_pb2 import Traffic
from tieline_relay import limits
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId
from tieline_relay.membership import Member
from tieline_relay.net.budget import WorkBudget
from tieline_relay.net.wire import TurnedAway, Wire
from tieline_relay.records import Role


class MeshGate:
    def __init__(self, budget: WorkBudget, linked: Collection[DeviceId]) -> None:
        self.wires: set[Wire] = set()
        self._budget = budget
        self._linked = linked
        self._budgets: dict[DeviceId | None, WorkBudget] = {}  # they outlast links, so a redial gains nothing
        self._handshakes: Counter[DeviceId] = Counter()

    def budget_of(self, member: Member | None) -> WorkBudget:
        """Devices that the roster does not know share one."""
        budget = self._budgets.setdefault(member.device if member else None, WorkBudget(within=self._budget))
        budget.share = limits.MEMBER_SHARE if member and member.role is not Role.GUEST else limits.GUEST_SHARE
        return budget

    def let_in(self, member: Member | None, since: float) -> None:
        budget, device = self.budget_of(member), member.device if member else DeviceId("")
        budget.spend(since)
        crowded = len(self.wires) >= limits.MAX_LINKS and device not in self._linked
        if crowded or self._handshakes[device] >= limits.MAX_HANDSHAKES or budget.overdrawn:
            raise TurnedAway(link_pb2.REASON_BUSY)

    @contextmanager
    def handshake(self, device: DeviceId) -> Iterator[None]:
        self._handshakes[device] += 1
        try:
            yield
        finally:
            self._handshakes -= Counter([device])


def check_parts(traffic: Traffic, devices: int) -> None:
    envelopes: tuple[Sized, ...] = traffic.cards, traffic.parcels, traffic.holdings, traffic.contacts.contacts
    beats: tuple[Sized, ...] = traffic.beats, traffic.carried_beats, traffic.unheld, traffic.unread
    if max(map(len, (*envelopes, *beats))) > limits.MAX_FRAME_PARTS + 2 * devices:
        raise PeerFault("it sent a frame with too many parts")
