"""Who belongs to a mesh: a pure function of checked records and the time.

A token is cut if a key above it has named it in a revocation, if its issuer left without listing it, or if
its issuer's token is cut. No rule reads the order or date of records, so nothing can be backdated. A device
stands on its best uncut token.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from enum import StrEnum

from tieline_proto.mesh_pb2 import Listener
from tieline_relay.keys import DeviceId, PublicKeys
from tieline_relay.records import Naming, RecordId, Role, RoomTags, Token

_RANK = {role: rank for rank, role in enumerate(Role)}
_SUFFIX_DIGITS = 6


class Standing(StrEnum):
    MEMBER = "member"
    LEFT = "left"
    EXPIRED = "expired"
    LAPSED = "lapsed"  # It was admitted and has not come. It is a member again if it does.
    REVOKED = "revoked"


@dataclass(frozen=True)
class Member:
    """A device that holds or once held a token. `host` is the name to show, and no other device has it."""

    device: DeviceId
    host: str
    role: Role
    rooms: RoomTags
    admitted_at: float
    keys: PublicKeys
    standing: Standing
    token: Token
    listener: Listener | None
    awaited: bool = False  # It was admitted, and has given no sign that it knows.


@dataclass(frozen=True)
class Membership:
    members: Mapping[DeviceId, Member]
    needs_upgrade: bool
    # The secrets of CI jobs. They are kept apart, so that nothing links or syncs with one.
    jobs: Mapping[DeviceId, Member] = field(default_factory=dict)

    @property
    def devices(self) -> Mapping[DeviceId, Member]:
        """All that can be listed and revoked."""
        return {**self.members, **self.jobs}

    def current(self, device: DeviceId) -> Member | None:
        """The device, if it may link and be sent mail. A roster that is not understood admits nobody."""
        member = self.members.get(device)
        return member if member and member.standing is Standing.MEMBER and not self.needs_upgrade else None

    def named(self, host: str) -> list[Member]:
        """The device shown by this name, or else all that claim it bare."""
        shown = [member for member in self.devices.values() if member.host == host]
        return shown or [member for member in self.devices.values() if member.token.host == host]


@dataclass
class Facts:
    """What a roster's records say. Every token comes after its issuer's. The root signs as None."""

    tokens: dict[RecordId, Token] = field(default_factory=dict)
    revokers: dict[RecordId, set[DeviceId | None]] = field(default_factory=dict)
    retired: set[DeviceId] = field(default_factory=set)
    issued: dict[DeviceId, Set[bytes]] = field(default_factory=dict)  # by each admin, before it left
    listeners: dict[DeviceId, Listener] = field(default_factory=dict)
    namings: dict[RecordId, list[Naming]] = field(default_factory=dict)  # of each token
    not_understood: set[RecordId | None] = field(default_factory=set)  # the tokens behind such records

    def cut(self, sparing: Set[RecordId] = frozenset()) -> set[RecordId]:
        """The tokens that are cut, were there no revocation of those in `sparing`."""
        cut: set[RecordId] = set()
        for token in self.tokens.values():
            revokers = None if token.id in sparing else self.revokers.get(token.id)
            named = revokers and revokers & {None, *(above.device for above in token.above())}
            if named or self._is_posthumous(token) or (token.issuer and token.issuer.id in cut):
                cut.add(token.id)
        return cut

    def cut_anew(self, names: Iterable[RecordId], revoker: Token | None) -> int:
        """How many of these tokens stand now, and would not if the revoker named them."""
        cut = self.cut()
        live = [self.tokens[name] for name in set(names) - cut if name in self.tokens]
        if not revoker:
            return len(live)
        if revoker.id in cut:
            return 0
        return sum(any(revoker.device == above.device for above in token.above()) for token in live)

    def named(self, token: Token, cut: Set[RecordId]) -> Token:
        """The token, with the latest name that its own device or one above it has given it as an admin."""
        if token.id not in self.namings:
            return token
        able = {token.device, *(above.device for above in token.above())}
        sound = [
            naming
            for naming in self.namings[token.id]
            if naming.signer.device in able
            and (naming.signer.id not in cut or token.id in cut)
            and naming.id in self.issued.get(naming.signer.device, {naming.id})
        ]
        latest = max(sound, key=lambda naming: (naming.version, naming.id), default=None)
        return replace(token, host=latest.host, suffixed=False) if latest else token

    def is_awaited(self, token: Token) -> bool:
        """A newcomer's first act is to sign a listener record, even if it does not listen."""
        return token.lapses_at is not None and token.device not in self.listeners

    def deadlines(self) -> list[float]:
        """The times at which a standing changes although no record arrives."""
        expiries = [token.expires_at for token in self.tokens.values()]
        lapses = [token.lapses_at for token in self.tokens.values() if self.is_awaited(token)]
        return [moment for moment in expiries + lapses if moment is not None]

    def _is_posthumous(self, token: Token) -> bool:
        issued = self.issued.get(token.issuer.device) if token.issuer else None
        return issued is not None and token.id not in issued


def evaluate(facts: Facts, now: float) -> Membership:
    cut = facts.cut()
    held: dict[DeviceId, list[Token]] = defaultdict(list)
    for token in facts.tokens.values():
        held[token.device].append(token)

    def worth(token: Token) -> tuple[bool, bool, bool, int, int, bytes]:
        is_job = token.role is Role.JOB  # A device that was once among the members stays there.
        return is_job, token.id in cut, token.expired(now), _RANK[token.role], len(token.above()), token.id

    def standing(token: Token) -> Standing:
        if token.id in cut:
            return Standing.REVOKED
        if token.device in facts.retired:
            return Standing.LEFT
        if token.expired(now):
            return Standing.EXPIRED
        lapsed = facts.is_awaited(token) and token.lapses_at is not None and now >= token.lapses_at
        return Standing.LAPSED if lapsed else Standing.MEMBER

    best = [facts.named(min(held[device], key=worth), cut) for device in sorted(held)]
    hosts = _hosts(best, {token.device for token in best if standing(token) is Standing.MEMBER})
    members = {
        token.device: Member(
            token.device,
            hosts[token.device],
            token.role,
            token.rooms,
            token.admitted_at,
            token.keys,
            standing(token),
            token,
            facts.listeners.get(token.device),
            facts.is_awaited(token),
        )
        for token in best
    }
    jobs = {token.device: members.pop(token.device) for token in best if token.role is Role.JOB}
    return Membership(members, bool(facts.not_understood - cut), jobs)


def _hosts(tokens: list[Token], present: set[DeviceId]) -> dict[DeviceId, str]:
    """A name for each device. One that is gone gives up its bare name to one that is present."""
    claims = Counter(token.host for token in tokens if not token.suffixed)
    live_claims = Counter(token.host for token in tokens if not token.suffixed and token.device in present)
    names = {}
    for token in tokens:
        rivals = live_claims if token.device in present else claims
        bare = not token.suffixed and rivals[token.host] == 1
        names[token.device] = token.host if bare else f"{token.host}-{token.device[:_SUFFIX_DIGITS]}"
    # A host may be named like another's suffixed form. Whole ids cannot clash.
    while clashes := {name for name, count in Counter(names.values()).items() if count > 1}:
        names |= {device: f"{name}-{device}" for device, name in names.items() if name in clashes}
    return names
