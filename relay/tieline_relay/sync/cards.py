"""Writing and reading cards, each of which is both a receipt and word of who is there."""

import math
import secrets
from collections.abc import Sequence

from tieline_proto.lanes_pb2 import Card, Contents, Envelope, Header, Note
from tieline_proto.mesh_pb2 import Record
from tieline_relay.keys import digest
from tieline_relay.limits import MAX_RECORDS
from tieline_relay.membership import Standing
from tieline_relay.sync.envelope import Sealer
from tieline_relay.sync.journal import LaneJournal
from tieline_relay.sync.limits import LANES, MAX_NUMBER, TAG_BYTES
from tieline_relay.sync.outbound import Outbound
from tieline_relay.sync.peer import Peer, rising

_REASON_CHARACTERS = 200


class PeerCards:
    def __init__(self, journal: LaneJournal, sealer: Sealer, outbound: Outbound) -> None:
        self._journal = journal
        self._sealer = sealer
        self._outbound = outbound
        self._boot = secrets.token_bytes(TAG_BYTES)

    def issue(
        self, peer: Peer, records: Sequence[Record], record_ids: Sequence[bytes], now: float
    ) -> Envelope:
        """A new card. One for a device that is gone has only cursors, for its carriers to read."""
        contents = Contents()
        if peer.member.standing is Standing.MEMBER:
            contents = Contents(records=records, note=self._note(peer, record_ids, now))
        peer.version, peer.issued_at = rising(peer.version, now), now
        card = Card(version=peer.version, boot=self._boot, cursors=peer.cursors)
        peer.card = self._sealer.seal(peer.member.keys, Header(card=card), contents)
        return peer.card

    def refresh_presence(self, peer: Peer) -> None:
        presence = self._journal.presence(peer.member)
        if presence != peer.presence:
            peer.presence, peer.presence_echoed, peer.card = presence, b"", None

    def outrun(self, peer: Peer, version: int, boot: bytes) -> None:
        """Jumps past a version that an earlier boot of this device used."""
        if boot != self._boot and peer.version <= version < MAX_NUMBER:
            peer.version, peer.card = version, None

    def take(self, peer: Peer, card: Card, note: Note, held: float | None, now: float) -> None:
        """Reads a card that came straight from its writer, or after `held` seconds with a carrier."""
        record = peer.record
        self._take_echoes(peer, card, note, now)
        if card.version <= record.seen_version:
            if card.boot != record.seen_boot:
                peer.card = None
            return
        for cursor in card.cursors[: len(LANES)]:
            self._outbound.take_cursor(peer, cursor, now)
        record.seen_version, record.seen_boot = card.version, card.boot
        record.record_ids[:] = note.record_ids[: 2 * MAX_RECORDS]
        peer.its_refusals = {n: note.refusals[n][:_REASON_CHARACTERS] for n in LANES if n in note.refusals}
        if held is not None:
            peer.heard(min(now - held, self._written_after(peer, note)), now)
        peer.presence_echoed = note.seen_presence
        if note.seen_version == peer.version and note.seen_presence != digest(peer.presence or b""):
            peer.card = None
        if note.presence_digest != peer.presence_held:
            if note.HasField("presence"):
                self._journal.hear(peer.member, note.presence)
                peer.presence_held = note.presence_digest
            else:
                peer.card = None

    def _take_echoes(self, peer: Peer, card: Card, note: Note, now: float) -> None:
        """Even an outdated card counts here, or two restored devices would ignore each other for ever."""
        self.outrun(peer, note.seen_version, note.seen_boot)
        for cursor in card.cursors[: len(LANES)]:
            if card.version <= peer.record.seen_version:
                self._outbound.outrun(peer, cursor.lane, cursor.epoch, now)
        if card.boot not in peer.boots:
            peer.card = None
        echoed = note.seen_version if note.seen_boot == self._boot else 0
        if peer.boots.overlap(card.boot, peer.version, echoed):
            peer.record.cloned_at, peer.unsaved = now, True

    def _written_after(self, peer: Peer, note: Note) -> float:
        """The latest time that the card itself vouches for: by its writer's clock, or by what it echoes."""
        echoes_latest = (note.seen_boot, note.seen_version) == (self._boot, peer.version)
        return max(note.at if math.isfinite(note.at) else 0.0, peer.issued_at if echoes_latest else 0.0)

    def _note(self, peer: Peer, record_ids: Sequence[bytes], now: float) -> Note:
        if peer.presence is None:
            peer.presence = self._journal.presence(peer.member)
        note = Note(
            at=now,
            presence_digest=digest(peer.presence),
            seen_version=peer.record.seen_version,
            seen_boot=peer.record.seen_boot,
            seen_presence=peer.presence_held,
            record_ids=record_ids,
            refusals=peer.refusals,
        )
        if note.presence_digest != peer.presence_echoed:
            note.presence = peer.presence
        return note
