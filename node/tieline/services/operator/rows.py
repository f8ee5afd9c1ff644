"""An entry as a row of the page, with what became of it in a few words."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from tieline import limits
from tieline.rules import calls, names, text, waking
from tieline.rules.delivery import Stage
from tieline.rules.waking import Reason, Wake
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.journal import MAIL
from tieline.services.seats.directory import Directory
from tieline.store.calls import Call
from tieline.store.entries import Filed
from tieline_proto.events_pb2 import Entry

Json = dict[str, Any]

_OPENING = 600  # Characters of text in a row that is not open.
_QUOTE = 140
_NAMED = 3  # Seats that an outcome names. It counts the rest.
_BY_NATURE = (
    Reason.BROADCAST,
    Reason.NOTE,
    Reason.ACKNOWLEDGEMENT,
)  # Reasons for no wake-up that go without saying.
_PHRASES: dict[str, tuple[str, str]] = {
    Stage.WOKEN: ("woke", "woke {}"),
    Wake.DUE: ("due", "has not woken {} yet"),
    Wake.WAITING: ("calm", "keeps {} for a later wave"),
    Wake.READ_FIRST: ("calm", "read by {} with no wake-up"),
    Stage.UNDELIVERABLE: ("fault", "undeliverable to {}"),
}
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
    ctx: Context
    directory: Directory
    entries: Entries

    def row(self, filed: Filed, most: int = _OPENING) -> Json:
        entry = self.entries.body(filed)
        parent = self.ctx.tables.entries.get(filed.re)
        call = self.ctx.tables.calls.get(filed.thread or filed.id) if entry.call.step else None
        return {
            **self._letter(filed.author, entry, most),
            "id": filed.id,
            "seq": filed.seq,
            "kind": filed.kind,
            "state": self.entries.state(filed),
            "at": filed.dated,
            "received": filed.received_at,
            "re": parent and {"from": self.sender(parent), "text": quote(self.entries.body(parent))},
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
        caller, callee = map(self.directory.name, call.ends)
        last = self.ctx.tables.entries.last_line(call.id)
        return {
            "id": call.id,
            "caller": caller,
            "callee": callee,
            "subject": text.safe(call.subject),
            "state": "voicemail" if call.voicemail else call.state,
            "live": call.state != calls.ENDED,
            "ending": text.safe(text.opening(call.summary or call.reason, _OPENING)),
            "last": last and {"from": self.sender(last), "text": quote(self.entries.body(last))},
        }

    def sender(self, filed: Filed) -> str:
        return self.directory.name(filed.sender)

    def _letter(self, author: str, entry: Entry, most: int) -> Json:
        directory = self.directory
        return {
            "from": directory.name(names.Place(author, entry.seat)),
            "to": [directory.name(place) for place in self.entries.addressees(author, entry)],
            "type": entry.type,
            "room": entry.room,
            "remote": bool(author),
            "routine": entry.routine,
            "text": text.safe(entry.text[:most]),
            "clipped": len(entry.text) > most,
            "tldr": text.safe(entry.tldr),
            "choices": [text.safe(choice) for choice in entry.choices],
            "files": [{"name": text.safe(file.name), "size": file.size} for file in entry.attachments],
        }

    def _outcome(self, filed: Filed, entry: Entry) -> list[tuple[str, str]]:
        """Pairs of a tone and a phrase."""
        known = [each for each in self.entries.deliveries(filed.id) if each.meant]
        groups: dict[str, list[names.Place]] = defaultdict(list)
        for each in known:
            groups[each.effect()].append(each.place)
        phrases = [
            (tone, words.format(self._listed(groups[effect])))
            for effect, (tone, words) in _PHRASES.items()
            if effect in groups
        ]
        spared = {
            "" if rule in _BY_NATURE else rule: places
            for rule, places in groups.items()
            if rule in waking.SPARED and rule != Reason.PERSON
        }
        if spared.pop("", None) and not (phrases or spared):
            phrases.append(("calm", "woke nobody" if self._hears_marks(filed) else "woke nobody here"))
        for rule, places in spared.items():
            tone = "warn" if rule in (Reason.LOOP, Reason.CAP) else "calm"
            phrases.append((tone, f"did not wake {self._listed(places)}: {waking.SPARED[rule]}"))
        if any(names.is_project(place.seat) for place in groups[""]):
            phrases.append(("due", "waits for the project's next seat"))
        return phrases + self._unheard(filed, entry, {each.device for each in known})

    def _unheard(self, filed: Filed, entry: Entry, heard: set[str]) -> list[tuple[str, str]]:
        phrases = list[tuple[str, str]]()
        if filed.is_history or not self._hears_marks(filed):
            return phrases
        devices = {place.device for place in self.entries.addressees(filed.author, entry)}
        for device in sorted(devices - heard - {names.HERE, filed.author}):
            progress = "unknown" if filed.author else self.ctx.peers.progress(device, MAIL, filed.seq)
            words = _TRANSIT[progress].format(self.directory.host(device).name)
            phrases.append(("calm" if progress == "delivered" else "warn", words))
        return phrases

    def _hears_marks(self, filed: Filed) -> bool:
        return not filed.author or self.ctx.peers.me().role == "admin"

    def _listed(self, places: list[names.Place]) -> str:
        more = f" and {len(places) - _NAMED} more" if len(places) > _NAMED else ""
        return ", ".join(map(self.directory.name, places[:_NAMED])) + more
