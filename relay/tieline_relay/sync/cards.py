"""Writing and reading cards, each of which is both a receipt and word of who is there."""

import math
import secrets

from tieline_proto.lanes_pb2 import Beat, Card, Contents, Envelope, Header, Note
from tieline_relay.keys import digest
from tieline_relay.membership import Standing
from tieline_relay.sync import beats
from tieline_relay.sync.envelope import Sealer
from tieline_relay.sync.journal import LaneJournal
from tieline_relay.sync.limits import HEARTBEAT, LANES, MAX_NUMBER, SECRET_BYTES, STALE, TAG_BYTES
from tieline_relay.sync.news import RosterNews
from tieline_relay.sync.outbound import Outbound
from tieline_relay.sync.peer import Peer, rising

_REASON_CHARACTERS = 200


class PeerCards:
    def __init__(self, journal: LaneJournal, sealer: Sealer, outbound: Outbound, news: RosterNews) -> None:
        self._journal = journal
        self._sealer = sealer
        self._outbound = outbound
        self._news = news
        self._boot = secrets.token_bytes(TAG_BYTES)

    def issue(self, peer: Peer, now: float) -> Envelope:
        """A new card. One for a device that is gone has only cursors, for its carriers to read."""
        contents = Contents()
        if peer.member.standing is Standing.MEMBER:
            contents = Contents(records=self._news.for_peer(peer).for_card, note=self._note(peer, now))
        peer.version, peer.issued_at, peer.secret = rising(peer.version, now), now, contents.note.secret
        card = Card(version=peer.version, boot=self._boot, cursors=peer.cursors)
        peer.card = self._sealer.seal(peer.member.keys, Header(card=card), contents)
        return peer.card

    def beat(self, peer: Peer, now: float) -> Beat:
        return beats.make(peer.member.device, peer.version, peer.secret, now + peer.its_lead)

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
        if card.boot != record.seen_boot:
            peer.card = None
        if card.version > record.seen_version:
            for cursor in card.cursors[: len(LANES)]:
                self._outbound.take_cursor(peer, cursor, now)
            record.seen_version, record.seen_boot, peer.its_secret = card.version, card.boot, None
            self._news.hear(peer, note)
        if (card.version, card.boot) == (record.seen_version, record.seen_boot) and peer.its_secret is None:
            self._take_note(peer, note, held, now)
            peer.its_secret = note.secret[:SECRET_BYTES]

    def take_beat(self, peer: Peer, beat: Beat, now: float) -> bool:
        """False if it is for a card that has yet to be read here."""
        seen, is_recent = peer.record.seen_version, bool(beat.proof) and beat.held < HEARTBEAT + STALE
        if beat.version < seen:
            return not is_recent  # If it is recent, its writer has forgotten a later one.
        if beat.version > seen or peer.its_secret is None:
            return False
        if beats.is_true(beat, peer.its_secret):
            peer.heard(min(now - beat.held, beat.at), now)
            self._outbound.cursors_stand(peer, now)
            if is_recent and beat.at < now - beat.held - STALE:
                peer.card = None  # Its clock is behind, and a card's date tells it by how much.
        return True

    def _take_note(self, peer: Peer, note: Note, held: float | None, now: float) -> None:
        peer.its_refusals = {n: note.refusals[n][:_REASON_CHARACTERS] for n in LANES if n in note.refusals}
        peer.its_lead = max(0.0, note.at - now) if math.isfinite(note.at) else 0.0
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

    def _note(self, peer: Peer, now: float) -> Note:
        if peer.presence is None:
            peer.presence = self._journal.presence(peer.member)
        note = Note(
            at=now,
            presence_digest=digest(peer.presence),
            seen_version=peer.record.seen_version,
            seen_boot=peer.record.seen_boot,
            seen_presence=peer.presence_held,
            refusals=peer.refusals,
            secret=secrets.token_bytes(SECRET_BYTES),
        )
        self._news.tell(peer, note)
        if note.presence_digest != peer.presence_echoed:
            note.presence = peer.presence
        return note
