"""An entry as a row of the page, with what became of it in a few words."""

from dataclasses import dataclass
from typing import Any

from tieline import limits
from tieline.rules import calls, names, text, waking
from tieline.services.core import Core
from tieline.services.journal import MAIL
from tieline.store.tables import Call, Filed
from tieline_proto.events_pb2 import Entry

Json = dict[str, Any]

_OPENING = 600  # Characters of text in a row that is not open.
_QUOTE = 140
_NAMED = 3  # Seats that an outcome names. It counts the rest.
_BY_NATURE = ("broadcast", "note", "acknowledgement")  # Reasons for no wake-up that go without saying.
_TRANSIT = {
    "unsent": "has not reached {} yet",
    "carried": "carried for {}",
    "delivered": "on {}",
    "unknown": "no word from {} yet",
}


def quote(entry: Entry) -> str:
    return text.safe(text.opening(entry.tldr or entry.text, _QUOTE))


@dataclass
class Rows:
    core: Core

    def row(self, filed: Filed, most: int = _OPENING) -> Json:
        core, entry = self.core, self.core.ledger.body(filed)
        parent = core.ledger.get(filed.re)
        call = core.ctx.tables.calls.get(filed.thread or filed.id) if entry.call.step else None
        return {
            **self._letter(filed.author, entry, most),
            "id": filed.id,
            "seq": filed.seq,
            "kind": filed.kind,
            "state": core.ledger.state(filed),
            "at": filed.dated,
            "received": filed.received_at,
            "re": parent and {"from": self.sender(parent), "text": quote(core.ledger.body(parent))},
            "call": call and self.call(call),
            "outcome": self._outcome(filed, entry),
        }

    def parked(self, entry_id: str, at: float, entry: Entry) -> Json:
        return {
            **self._letter(names.HERE, entry, limits.TEXT_BYTES),
            "id": entry_id,
            "kind": "message",
            "state": "parked",
            "at": at,
            "received": at,
            "outcome": [],
        }

    def call(self, call: Call) -> Json:
        caller, callee = map(self.core.directory.name, call.ends)
        last = self.core.ctx.tables.entries.first(
            "WHERE thread = ? AND kind IN ('line', 'progress') ORDER BY rank DESC, id DESC", call.id
        )
        return {
            "id": call.id,
            "caller": caller,
            "callee": callee,
            "subject": text.safe(call.subject),
            "state": "voicemail" if call.voicemail else call.state,
            "live": call.state != calls.ENDED,
            "ending": text.safe(text.opening(call.summary or call.reason, _OPENING)),
            "last": last and {"from": self.sender(last), "text": quote(self.core.ledger.body(last))},
        }

    def sender(self, filed: Filed) -> str:
        return self.core.directory.name(filed.sender)

    def _letter(self, author: str, entry: Entry, most: int) -> Json:
        directory = self.core.directory
        return {
            "from": directory.name(names.Place(author, entry.seat)),
            "to": [directory.name(place) for place in self.core.ledger.addressees(author, entry)],
            "type": entry.type,
            "room": entry.room,
            "remote": bool(author),
            "routine": entry.routine,
            "text": text.safe(entry.text[:most]),
            "clipped": len(entry.text) > most,
            "tldr": text.safe(entry.tldr),
            "files": [{"name": text.safe(file.name), "size": file.size} for file in entry.attachments],
        }

    def _outcome(self, filed: Filed, entry: Entry) -> list[tuple[str, str]]:
        """Pairs of a tone and a phrase."""
        known = self.core.ctx.store.rows(
            "SELECT device, seat, CASE WHEN failed_at THEN 'failed' WHEN woken_at THEN 'woken'"
            " WHEN wake = 'due' AND read_at THEN 'read_first' ELSE wake END"
            " FROM deliveries WHERE entry = ? AND meant",
            filed.id,
        )
        phrases = [
            (tone, words.format(self._listed(places)))
            for wake, tone, words in (
                ("woken", "woke", "woke {}"),
                (waking.DUE, "due", "has not woken {} yet"),
                (waking.READ_FIRST, "calm", "read by {} with no wake-up"),
                ("failed", "fault", "undeliverable to {}"),
            )
            if (places := [names.Place(device, seat) for device, seat, what in known if what == wake])
        ]
        spared: dict[str, list[names.Place]] = {}
        for device, seat, wake in known:
            if wake in waking.SPARED and wake != "person":
                spared.setdefault("" if wake in _BY_NATURE else wake, []).append(names.Place(device, seat))
        if spared.pop("", None) and not (phrases or spared):
            phrases.append(("calm", "woke nobody" if self._hears_marks(filed) else "woke nobody here"))
        for rule, places in spared.items():
            tone = "warn" if rule in ("loop", "cap") else "calm"
            phrases.append((tone, f"did not wake {self._listed(places)}: {waking.SPARED[rule]}"))
        if any(names.is_project(seat) and not wake for _, seat, wake in known):
            phrases.append(("due", "waits for the project's next seat"))
        return phrases + self._unheard(filed, entry, {device for device, _, _ in known})

    def _unheard(self, filed: Filed, entry: Entry, heard: set[str]) -> list[tuple[str, str]]:
        core, phrases = self.core, list[tuple[str, str]]()
        if filed.is_history or not self._hears_marks(filed):
            return phrases
        devices = {place.device for place in core.ledger.addressees(filed.author, entry)}
        for device in sorted(devices - heard - {names.HERE, filed.author}):
            progress = "unknown" if filed.author else core.ctx.peers.progress(device, MAIL, filed.seq)
            words = _TRANSIT[progress].format(core.directory.host(device).name)
            phrases.append(("calm" if progress == "delivered" else "warn", words))
        return phrases

    def _hears_marks(self, filed: Filed) -> bool:
        return not filed.author or self.core.ctx.peers.me().role == "admin"

    def _listed(self, places: list[names.Place]) -> str:
        more = f" and {len(places) - _NAMED} more" if len(places) > _NAMED else ""
        return ", ".join(map(self.core.directory.name, places[:_NAMED])) + more
