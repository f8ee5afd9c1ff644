"""From a bare stream to a link: prove both keys, merge rosters, and only then judge membership.

The dialler proves itself first. Until it has, the listener says nothing but a nonce, the same whether or
not it knows the mesh.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Frame, Hello, Proof
from tieline_proto.mesh_pb2 import Record
from tieline_relay import limits
from tieline_relay.keys import DeviceId, DeviceKeys
from tieline_relay.membership import Standing
from tieline_relay.net.wire import TurnedAway, Wire, check_version
from tieline_relay.records import record_id
from tieline_relay.roster import Roster

DIALLER, LISTENER = "link dialler", "link listener"
NONCE_BYTES = 32

T = TypeVar("T")


def hello(keys: DeviceKeys, roster: Roster, listener: DeviceId) -> Hello:
    return Hello(
        version=limits.LINK_VERSION,
        mesh=roster.mesh,
        dialler=keys.device,
        listener=listener,
        nonce=secrets.token_bytes(NONCE_BYTES),
    )


def transcript(opening: Hello, challenge: bytes) -> bytes:
    """What each side signs. It names both devices, so a listener cannot pass a proof on to a third."""
    if len(opening.nonce) != NONCE_BYTES or len(challenge) != NONCE_BYTES:
        raise TurnedAway(link_pb2.REASON_STRANGER)
    return opening.nonce + challenge + f"{opening.dialler}\0{opening.listener}".encode()


def prove(keys: DeviceKeys, roster: Roster, side: str, signed: bytes) -> Frame:
    signature = keys.sign(side, roster.mesh, signed)
    return Frame(proof=Proof(signature=signature, evidence=roster.evidence([keys.device])))


def check(roster: Roster, peer: DeviceId, side: str, signed: bytes, proof: Proof) -> list[Record]:
    """Returns the peer's sound evidence. It is weighed apart, so only a member adds to the real roster."""
    joint = Roster(roster.mesh, roster.sift(proof.evidence))
    offered = list(joint.records.values())
    joint.merge(roster.evidence({peer, *(token.device for token in joint.facts.tokens.values())}))
    member = joint.view(time.time()).members.get(peer)
    if not member or not member.keys.verify(side, roster.mesh, signed, proof.signature):
        raise TurnedAway(link_pb2.REASON_STRANGER)
    if member.standing is not Standing.MEMBER:
        raise TurnedAway(link_pb2.REASON_NOT_A_MEMBER, joint.evidence([peer]))
    return offered


async def challenge(wire: Wire, opening: Hello) -> tuple[bytes, Proof]:
    """The listener's first step: what the dialler had to sign, and its answer."""
    check_version(opening.version)
    nonce = secrets.token_bytes(NONCE_BYTES)
    signed = transcript(opening, nonce)
    await wire.write(Frame(challenge=link_pb2.Challenge(version=limits.LINK_VERSION, nonce=nonce)))
    return signed, (await wire.expect("proof")).proof


async def merge_rosters(wire: Wire, roster: Roster, learn: Callable[[Sequence[Record]], None]) -> set[bytes]:
    """Each side sends what the other lacks. Returns the ids of the records that the peer then has."""
    known: set[bytes] = set()

    async def take() -> None:
        while True:
            batch = (await wire.expect("records")).records
            with wire.budget.working():
                learn(batch.records)
                known.update(map(record_id, batch.records))
                known.intersection_update(roster.records)
            if not batch.more:
                return

    async def give(records: list[Record]) -> None:
        for frame in frames_of(records):
            await wire.write(frame)

    inventory = Frame(inventory=link_pb2.Inventory(ids=roster.records))
    theirs = await together(wire.write(inventory), wire.expect("inventory"))
    with wire.budget.working():
        missing = roster.missing_from(set(theirs.inventory.ids))
        known.update(roster.records)
    del inventory, theirs  # either may be large, and the rest may take long
    await together(give(missing), take())
    return known


def frames_of(records: Iterable[Record]) -> Iterator[Frame]:
    """At least one frame, and only the last without `more`."""
    batch: list[Record] = []
    size = 0
    for record in records:
        if size > limits.RECORDS_FRAME_BYTES or len(batch) == limits.MAX_NEW_RECORDS:
            yield Frame(records=link_pb2.Records(records=batch, more=True))
            batch, size = [], 0
        batch.append(record)
        size += record.ByteSize()
    yield Frame(records=link_pb2.Records(records=batch))


async def together(writing: Awaitable[None], reading: Awaitable[T]) -> T:
    """Reads while it writes, as two ends that both write first would each wait for the other."""
    writer = asyncio.ensure_future(writing)
    try:
        result = await reading
        await writer
        return result
    finally:
        writer.cancel()
        await asyncio.gather(writer, return_exceptions=True)
