"""What a node knows of one other device."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tieline_proto.lanes_pb2 import Cursor, Envelope, LaneRecord, PeerRecord
from tieline_relay.membership import Member
from tieline_relay.sync.limits import CLONE_REMEMBERED, MAX_BOOTS, TWIN_PAUSE


def rising(floor: int, now: float) -> int:
    """A version or epoch above `floor`. It starts from the clock, so it mostly rises across a restore too."""
    return max(floor + 1, int(now * 1000))


class Boots:
    """Tells a cloned machine from one that restarted, however late its cards arrive.

    A boot that echoes a card issued after another boot was first heard was alive after that one began.
    If that holds both ways round, the two were alive together.
    """

    def __init__(self) -> None:
        self._first_heard: dict[bytes, int] = {}  # as the version of our card at that time
        self._echoed: dict[bytes, int] = {}

    def __contains__(self, boot: bytes) -> bool:
        return boot in self._first_heard

    def overlap(self, boot: bytes, issued: int, echoed: int) -> bool:
        """Notes a card, and says whether it is fresh proof of two twins."""
        self._first_heard.setdefault(boot, issued)
        self._echoed[boot] = max(self._echoed.get(boot, 0), echoed)
        if len(self._first_heard) > MAX_BOOTS:
            oldest = next(iter(self._first_heard))
            del self._first_heard[oldest], self._echoed[oldest]
        for other, first_heard in self._first_heard.items():
            if other != boot and echoed > first_heard and self._echoed[other] > self._first_heard[boot]:
                self._first_heard[boot] = self._first_heard[other] = issued
                return True
        return False


@dataclass
class Peer:
    member: Member
    record: PeerRecord
    cursors: list[Cursor]  # ours, in its lanes
    unsaved: bool = False
    # Its cards
    boots: Boots = field(default_factory=Boots)
    presence_held: bytes = b""  # the digest of its presence, as stored here
    presence_echoed: bytes = b""  # the digest of ours, as stored there
    its_secret: bytes | None = None  # of its latest card, once all of that is stored here
    its_records: bytes = b""  # the digest of `record.record_ids`
    its_lead: float = 0.0  # its clock is at least this far ahead
    its_refusals: dict[int, str] = field(default_factory=dict)
    # Our cards
    card: Envelope | None = None  # None once it is out of date
    version: int = 0
    issued_at: float = 0.0
    secret: bytes = b""
    presence: bytes | None = None
    refusals: dict[int, str] = field(default_factory=dict)

    @property
    def lanes(self) -> Sequence[LaneRecord]:
        return self.record.lanes

    @property
    def tag_scope(self) -> bytes:
        return self.record.scope + self.record.thinned.to_bytes(8).lstrip(b"\0")

    def has_rival_twins(self, now: float) -> bool:
        """Each would undo what the other was told, and be answered at once, for ever."""
        return bool(self.record.cloned_at) and abs(now - self.record.cloned_at) < TWIN_PAUSE

    def cloned(self, now: float) -> bool:
        return bool(self.record.cloned_at) and now - self.record.cloned_at < CLONE_REMEMBERED

    def heard(self, at: float, now: float) -> None:
        self.record.heard_at = min(max(self.record.heard_at, at), now)
        self.unsaved = True
