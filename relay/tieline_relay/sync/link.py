"""What is remembered for as long as one link lasts. Losing any of it costs at most a resend."""

from collections import defaultdict
from dataclasses import dataclass, field

from tieline_proto.lanes_pb2 import Header, Mark, Traffic
from tieline_relay.keys import DeviceId
from tieline_relay.sync.limits import FILES, FRAME_BYTES
from tieline_relay.sync.window import Window

LaneOf = tuple[DeviceId, int]


@dataclass
class LaneFlow:
    """One of this node's lanes on its way over the link, to the recipient or to a carrier."""

    epoch: int = 0
    sent: Mark = field(default_factory=Mark)
    followed: int = 0  # the recipient's cursor, when the flow last looked
    window: Window = field(default_factory=Window)
    held: list[tuple[int, Mark]] = field(default_factory=list)  # the carrier's spans
    full: bool = False  # the carrier turned a parcel away, and the recipient has taken nothing since
    failed: bool = False  # the carrier could not store one, and has stored none since

    def restart(self, mark: Mark) -> None:
        self.sent = Mark(position=mark.position, tag=mark.tag)
        self.window.clear()


@dataclass
class LaneHandover:
    """Another device's lane, on its way from the spool to its recipient."""

    epoch: int = 0
    upto: int = 0
    window: Window = field(default_factory=Window)

    def restart(self) -> None:
        self.upto = 0
        self.window.clear()


class OpenFrame:
    """A frame being filled."""

    def __init__(self) -> None:
        self.traffic = Traffic()
        self.room = FRAME_BYTES
        self.unfinished = False  # something had to stay behind
        self.hurried = False  # it has an event that must not wait
        self.unreceipted = False  # the other end has not yet said that it stored all that it was sent


def split_off_files(traffic: Traffic) -> Traffic | None:
    """Moves a frame's parcels of files into a frame to follow it, with the words that must come last."""
    mail = sum(Header.FromString(parcel.header).parcel.lane != FILES for parcel in traffic.parcels)
    if mail == len(traffic.parcels):
        return None
    files = Traffic(parcels=traffic.parcels[mail:], probe=traffic.probe, settled=traffic.settled)
    del traffic.parcels[mail:]
    traffic.probe = traffic.settled = 0
    return files


@dataclass
class Settling:
    """Finds the moment when neither end has anything left to move.

    A link keeps order, so an answer to a probe that followed our last frame follows all of theirs too.
    """

    wanted: bool = True
    probe: int = 0
    asked: bool = False
    answered: bool = False
    owed: int = 0

    def start(self) -> None:
        self.wanted, self.asked, self.answered = True, False, False

    def hear(self, traffic: Traffic) -> None:
        self.owed = max(self.owed, traffic.probe)
        self.answered |= self.asked and traffic.settled == self.probe

    def close(self, frame: OpenFrame) -> None:
        traffic = frame.traffic
        if self.wanted and (traffic.cards or traffic.parcels):
            self.start()
        if frame.unfinished:
            return
        traffic.settled, self.owed = self.owed, 0
        if self.answered:
            self.wanted &= frame.unreceipted
        elif self.wanted and not self.asked:
            self.probe += 1
            traffic.probe, self.asked = self.probe, True


@dataclass
class LinkState:
    peer: DeviceId
    settling: Settling = field(default_factory=Settling)
    doubted: bool = False  # it is open but silent, and nothing is routed over it
    unfinished: bool = False  # its last frame left something behind
    awaited: bool = False  # the other end may be held up until the next frame
    # This node as a sender
    flows: dict[LaneOf, LaneFlow] = field(default_factory=lambda: defaultdict(LaneFlow))
    contacts: dict[DeviceId, bool] = field(default_factory=dict)  # the peer's, and whether each is linked
    recipients: list[DeviceId] = field(default_factory=list)  # those routed this way
    cards_sent: dict[DeviceId, int] = field(default_factory=dict)
    beat_at: float | None = None  # when those last had their beats, or else when the first went
    unread: set[DeviceId] = field(default_factory=set)  # writers whose cards the carrier is to hand again
    unheld: set[DeviceId] = field(default_factory=set)  # recipients of the peer's cards that are not here
    receipts_owed: set[DeviceId] = field(default_factory=set)  # senders whose parcels came this way

    def add_lacks(self, frame: OpenFrame) -> None:
        if self.unheld or self.unread:
            frame.traffic.unheld.extend(sorted(self.unheld))
            frame.traffic.unread.extend(sorted(self.unread))
            self.unheld, self.unread = set(), set()
