"""The spool's rules, in SQL that SQLite and PostgreSQL both run. A store adds tables and a connection."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from tieline_proto.lanes_pb2 import Beat, Card, Envelope, Header, Holding, Mark, Parcel
from tieline_relay.keys import DeviceId, MeshId
from tieline_relay.spool.base import Pair, PutResult, SpoolChange
from tieline_relay.sync.cursors import covers, standing
from tieline_relay.sync.envelope import as_proof
from tieline_relay.sync.journal import NotStored
from tieline_relay.sync.limits import MAX_NUMBER, MAX_SPANS, PAIR_QUOTA, TAG_BYTES
from tieline_relay.tables import Row

_PAIR = "mesh = ? AND sender = ? AND recipient = ?"
_LANE = f"{_PAIR} AND lane = ?"
_PAGE = 256
CARD_PLACE = 16 << 10  # a card counts as at least this, so one that stays within it is replaced unchecked


class SqlSpool(ABC):
    """`lanes` has a row for each lane with parcels in `parcels`: their epoch and their total size."""

    def __init__(self, pair_quota: int = PAIR_QUOTA) -> None:
        self._pair_quota = pair_quota
        self._mesh_quotas: dict[MeshId, int] = {}

    @abstractmethod
    def _run(self, sql: str, *values: object) -> Sequence[Row]:
        """Runs a statement with `?` placeholders. Raises NotStored."""

    @abstractmethod
    def _writing(self, mesh: MeshId) -> AbstractContextManager[object]:
        """A transaction during which nobody else changes the mesh's rows. Raises NotStored."""

    @abstractmethod
    def _tell(self, change: SpoolChange) -> None:
        """Called inside `_writing`. Other processes hear of the change once it is committed."""

    def limit(self, mesh: MeshId, size: int) -> None:
        self._mesh_quotas[mesh] = size

    def size(self, mesh: MeshId) -> int:
        return int(self._run("SELECT coalesce(sum(size), 0) FROM lanes WHERE mesh = ?", mesh)[0][0])

    def sizes(self) -> dict[MeshId, int]:
        return {row[0]: int(row[1]) for row in self._run("SELECT mesh, sum(size) FROM lanes GROUP BY mesh")}

    def put_parcel(self, pair: Pair, parcel: Parcel, envelope: Envelope, now: float) -> PutResult:
        lane, after, upto = parcel.lane, parcel.after.position, parcel.upto.position
        body = _bytes_of(envelope)
        with self._writing(pair.mesh):
            receipt = self.card(Pair(pair.mesh, pair.recipient, pair.sender), now)
            epoch = self._epoch(pair, lane)
            if parcel.epoch < epoch or (receipt and covers(_card_in(receipt).cursors[lane], parcel)):
                return PutResult.NEEDLESS
            if 0 < epoch < parcel.epoch:
                self._remove(pair, lane, "TRUE")
            elif epoch:
                twin = self._run(f"SELECT start FROM parcels WHERE {_LANE} AND upto = ?", *pair, lane, upto)
                if twin and twin[0][0] < after:
                    return PutResult.KEPT
                self._remove(pair, lane, "upto > ? AND upto <= ? AND start >= ?", after, upto, after)
            outcome = self._make_room(pair, lane, upto, len(body))
            if outcome is not PutResult.FULL:
                self._run(
                    "INSERT INTO parcels (mesh, sender, recipient, lane, upto, upto_tag, start, start_tag,"
                    " size, kept_at, envelope) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    *(*pair, lane, upto, parcel.upto.tag, after, parcel.after.tag, len(body), now, body),
                )
                self._run(
                    "INSERT INTO lanes (mesh, sender, recipient, lane, epoch, size) VALUES (?, ?, ?, ?, ?, ?)"
                    " ON CONFLICT (mesh, recipient, sender, lane)"
                    " DO UPDATE SET size = lanes.size + excluded.size",
                    *(*pair, lane, parcel.epoch, len(body)),
                )
                self._tell(SpoolChange(*pair, lane, upto))
            return outcome

    def put_card(self, pair: Pair, card: Card, envelope: Envelope, now: float) -> Envelope | None:
        body = _bytes_of(envelope)
        with self._writing(pair.mesh):
            if len(body) > CARD_PLACE or not self._run(
                f"UPDATE cards SET version = ?, kept_at = ?, envelope = ?, beat = NULL"
                f" WHERE {_PAIR} AND version < ? RETURNING version",
                *(card.version, now, body, *pair, card.version),
            ):
                if (rival := self.card(pair, now)) and _card_in(rival).version >= card.version:
                    return rival if rival.header != envelope.header else None
                self._run(f"DELETE FROM cards WHERE {_PAIR}", *pair)
                self._check_card_fits(pair.mesh, len(body))
                self._run(
                    "INSERT INTO cards (mesh, sender, recipient, version, kept_at, envelope)"
                    " VALUES (?, ?, ?, ?, ?, ?)",
                    *(*pair, card.version, now, body),
                )
            self._tell(SpoolChange(*pair))
            back = Pair(pair.mesh, pair.recipient, pair.sender)
            for lane, epoch in self._run(f"SELECT lane, epoch FROM lanes WHERE {_PAIR}", *back):
                cursor = card.cursors[lane]
                if cursor.epoch > epoch:
                    self._remove(back, lane, "TRUE")
                elif cursor.epoch == epoch:
                    self._remove(back, lane, "upto <= ?", standing(cursor).position)
            return None

    def put_beats(
        self, mesh: MeshId, sender: DeviceId, beats: Mapping[DeviceId, Beat], now: float
    ) -> list[DeviceId]:
        sql = f"UPDATE cards SET beat = ?, beat_at = ? WHERE {_PAIR} AND version = ? RETURNING version"
        unheld = []
        with self._writing(mesh):
            for recipient, beat in beats.items():
                body = Beat(at=beat.at, proof=beat.proof[:TAG_BYTES]).SerializeToString()
                if not self._run(sql, body, now, mesh, sender, recipient, min(beat.version, MAX_NUMBER)):
                    unheld.append(recipient)
        return unheld

    def parcels(self, pair: Pair, lane: int, after: int, size: int, now: float) -> list[tuple[int, Envelope]]:
        last = after
        following = f"FROM parcels WHERE {_LANE} AND upto > ?"
        for upto, taken in self._run(
            f"SELECT upto, size {following} ORDER BY upto LIMIT {_PAGE}", *pair, lane, after
        ):
            last, size = upto, size - taken
            if size <= 0:
                break
        rows = self._run(
            f"SELECT upto, kept_at, envelope {following} AND upto <= ? ORDER BY upto",
            *pair,
            lane,
            after,
            last,
        )
        return [(upto, _held(body, now - kept_at)) for upto, kept_at, body in rows]

    def card(self, pair: Pair, now: float) -> Envelope | None:
        for kept_at, body in self._run(f"SELECT kept_at, envelope FROM cards WHERE {_PAIR}", *pair):
            return _held(body, now - kept_at)
        return None

    def holding(self, pair: Pair, lane: int) -> Holding:
        holding = Holding(recipient=pair.recipient, lane=lane, complete=True)
        in_order = f"FROM parcels WHERE {_LANE} ORDER BY upto"
        with self._writing(pair.mesh):
            holding.epoch = self._epoch(pair, lane)
            rows = self._run(f"SELECT start, start_tag, upto, upto_tag {in_order}", *pair, lane)
            for (body,) in self._run(f"SELECT envelope {in_order} LIMIT 1", *pair, lane):
                holding.proof.CopyFrom(as_proof(Envelope.FromString(body)))
        spans: list[tuple[int, int, bytes]] = []
        for start, start_tag, upto, upto_tag in rows:
            joins = spans and spans[-1][1:] == (start, start_tag)
            spans.append((spans.pop()[0] if joins else start, upto, upto_tag))
        for start, upto, upto_tag in spans[:MAX_SPANS]:
            holding.spans.add(after=start, upto=Mark(position=upto, tag=upto_tag))
        return holding

    def lanes_from(self, mesh: MeshId, sender: DeviceId) -> list[tuple[DeviceId, int]]:
        sql = "SELECT recipient, lane FROM lanes WHERE mesh = ? AND sender = ? ORDER BY recipient, lane"
        return [(recipient, lane) for recipient, lane in self._run(sql, mesh, sender)]

    def lanes_for(self, mesh: MeshId, recipient: DeviceId, lane: int) -> list[tuple[DeviceId, int, int]]:
        rows = self._run(
            "SELECT sender, epoch, (SELECT max(upto) FROM parcels p WHERE p.mesh = l.mesh"
            " AND p.recipient = l.recipient AND p.sender = l.sender AND p.lane = l.lane)"
            " FROM lanes l WHERE mesh = ? AND recipient = ? AND lane = ? ORDER BY sender",
            *(mesh, recipient, lane),
        )
        return [(sender, epoch, last) for sender, epoch, last in rows]

    def cards_for(self, mesh: MeshId, recipient: DeviceId) -> dict[DeviceId, int]:
        sql = "SELECT sender, version FROM cards WHERE mesh = ? AND recipient = ? ORDER BY sender"
        return {row[0]: row[1] for row in self._run(sql, mesh, recipient)}

    def beats_for(self, mesh: MeshId, recipient: DeviceId, now: float) -> list[Beat]:
        sql = "SELECT sender, version, beat, beat_at FROM cards WHERE mesh = ? AND recipient = ?"
        beats = []
        for sender, version, body, kept_at in self._run(f"{sql} ORDER BY sender", mesh, recipient):
            beats.append(beat := Beat.FromString(body or b""))
            beat.device, beat.version = bytes.fromhex(sender), version
            beat.held = _whole(now - kept_at) if body else 0
        return beats

    def note_linked(self, mesh: MeshId, device: DeviceId, process: str, until: float) -> None:
        with self._writing(mesh):
            self._run(
                "INSERT INTO contacts (mesh, device, process, linked_until) VALUES (?, ?, ?, ?)"
                " ON CONFLICT (mesh, device)"
                " DO UPDATE SET process = excluded.process, linked_until = excluded.linked_until",
                *(mesh, device, process, until),
            )
            self._tell(SpoolChange(mesh))

    def note_unlinked(self, mesh: MeshId, device: DeviceId, process: str) -> None:
        with self._writing(mesh):
            sql = "UPDATE contacts SET linked_until = 0 WHERE mesh = ? AND device = ? AND process = ?"
            self._run(sql, mesh, device, process)
            self._tell(SpoolChange(mesh))

    def contacts(self, mesh: MeshId, now: float) -> dict[DeviceId, bool]:
        rows = self._run("SELECT device, linked_until FROM contacts WHERE mesh = ? ORDER BY device", mesh)
        return {device: now < until for device, until in rows}

    def devices(self, mesh: MeshId) -> list[DeviceId]:
        rows = self._run(
            "SELECT device FROM contacts WHERE mesh = ? UNION SELECT recipient FROM lanes WHERE mesh = ?"
            " UNION SELECT sender FROM lanes WHERE mesh = ? UNION SELECT recipient FROM cards WHERE mesh = ?"
            " UNION SELECT sender FROM cards WHERE mesh = ?",
            *[mesh] * 5,
        )
        return sorted(device for (device,) in rows)

    def drop(self, mesh: MeshId, device: DeviceId, *, sent_too: bool) -> None:
        for end in ("recipient", "sender") if sent_too else ("recipient",):
            self._clear(mesh, f"{end} = ?", device)
        with self._writing(mesh):
            self._run("DELETE FROM contacts WHERE mesh = ? AND device = ?", mesh, device)

    def drop_mesh(self, mesh: MeshId) -> None:
        self._clear(mesh, "TRUE")
        with self._writing(mesh):
            self._run("DELETE FROM contacts WHERE mesh = ?", mesh)

    def expire(self, mesh: MeshId, before: float) -> None:
        self._clear(mesh, "kept_at < ?", before)

    def _clear(self, mesh: MeshId, where: str, *values: object) -> None:
        """Removes parcels and cards, a lane to a transaction: a whole mesh's could outlast a time limit."""
        for sender, recipient, lane in self._run(
            "SELECT sender, recipient, lane FROM lanes WHERE mesh = ?", mesh
        ):
            with self._writing(mesh):
                self._remove(Pair(mesh, sender, recipient), lane, where, *values)
        with self._writing(mesh):
            self._run(f"DELETE FROM cards WHERE mesh = ? AND {where}", mesh, *values)

    def _epoch(self, pair: Pair, lane: int) -> int:
        rows = self._run(f"SELECT epoch FROM lanes WHERE {_LANE}", *pair, lane)
        return int(rows[0][0]) if rows else 0

    def _check_card_fits(self, mesh: MeshId, size: int) -> None:
        """Cards have an allowance of their own, so that receipts flow while parcels fill the quota."""
        if mesh in self._mesh_quotas:
            counted = f"CASE WHEN length(envelope) > {CARD_PLACE} THEN length(envelope) ELSE {CARD_PLACE} END"
            held = self._run(f"SELECT coalesce(sum({counted}), 0) FROM cards WHERE mesh = ?", mesh)[0][0]
            if held + max(size, CARD_PLACE) > max(self._mesh_quotas[mesh], self._pair_quota):
                raise NotStored(f"the cards of mesh {mesh} fill its quota")

    def _make_room(self, pair: Pair, lane: int, upto: int, size: int) -> PutResult:
        """However small a pair's quota is, one parcel fits."""
        held = sum(row[0] for row in self._run(f"SELECT size FROM lanes WHERE {_PAIR}", *pair))
        short = min(held + size - self._pair_quota, held)
        if pair.mesh in self._mesh_quotas:
            short = max(short, self.size(pair.mesh) + size - self._mesh_quotas[pair.mesh])
        if short <= 0:
            return PutResult.KEPT
        later = self._run(
            f"SELECT lane, upto, size FROM parcels WHERE {_PAIR} AND (lane, upto) > (?, ?)"
            " ORDER BY lane DESC, upto DESC",
            *(*pair, lane, upto),
        )
        first_to_go: dict[int, int] = {}
        for its_lane, its_upto, its_size in later:
            first_to_go[its_lane], short = its_upto, short - its_size
            if short <= 0:
                for each, first in first_to_go.items():
                    self._remove(pair, each, "upto >= ?", first)
                return PutResult.PUSHED_OUT
        return PutResult.FULL

    def _remove(self, pair: Pair, lane: int, where: str, *values: object) -> None:
        sql = f"DELETE FROM parcels WHERE {_LANE} AND {where} RETURNING size"
        if freed := sum(size for (size,) in self._run(sql, *pair, lane, *values)):
            self._run(f"UPDATE lanes SET size = size - ? WHERE {_LANE}", freed, *pair, lane)
            self._run(f"DELETE FROM lanes WHERE {_LANE} AND size = 0", *pair, lane)


def _bytes_of(envelope: Envelope) -> bytes:
    """Without `held`, which is the carrier's to set."""
    kept = Envelope(header=envelope.header, signature=envelope.signature, sealed=envelope.sealed)
    return kept.SerializeToString()


def _held(body: bytes, seconds: float) -> Envelope:
    envelope = Envelope.FromString(body)
    envelope.held = _whole(seconds)
    return envelope


def _whole(seconds: float) -> int:
    return min(int(abs(seconds)), 2**32 - 1)


def _card_in(envelope: Envelope) -> Card:
    return Header.FromString(envelope.header).card
