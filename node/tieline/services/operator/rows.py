"""An entry as a row of the page, with what became of it in a few words."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tieline import limits
from tieline.errors import NotFound
from tieline.rules import calls, commits, names, text, waking, words
from tieline.rules.delivery import Stage
from tieline.rules.waking import Reason, Wake
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.journal import MAIL
from tieline.services.seats.directory import Directory
from tieline.store.calls import Call
from tieline.store.entries import Filed
from tieline.store.seats import Seat
from tieline_proto.events_pb2 import Entry

Json = dict[str, Any]
READER = Seat(names.OPERATOR, "")

_OPENING = 600  # Characters of text in a row that is not open.
_QUOTE = 140
_HEADING = 20  # A first paragraph of fewer characters says too little.
_LOUD = re.compile(r"^#+ |^```.*|(?<!\S)\*\*(?=\w)|(?<=[\w.:])\*\*(?!\w)", re.MULTILINE)
_LEAD = 60  # Characters before a word that was searched for.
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
    """Its summary or first paragraph, on one line and without Markdown's louder marks."""
    words = (entry.tldr or entry.text)[: _QUOTE * 4].strip()
    end = words.find("\n\n", _HEADING)
    return text.safe(text.opening(_LOUD.sub("", f"{words[:end]} …" if end > 0 else words), _QUOTE))


def summed(entry: Entry) -> Json | None:
    """What the entry says of its commits."""
    if not entry.HasField("commits"):
        return None
    told = entry.commits
    figures = {
        name: getattr(told, name) for name in ("commit", "count", "changed", "insertions", "deletions")
    }
    return figures | {
        "branch": text.safe(told.branch),
        "subjects": list(map(text.safe, told.subjects)),
        "files": list(map(text.safe, told.files)),
    }


def pruned() -> NotFound:
    return NotFound("This machine no longer has that entry. It may have been pruned.")


def _excerpt(whole: str, typed: str) -> list[str]:
    """The text around the first word that was searched for. Every second piece is such a word."""
    if not (places := words.places(whole, typed, _QUOTE * 2)):
        return []
    start = max(0, places[0][0] - _LEAD)
    end = max(start + _LEAD + _QUOTE * 2, places[-1][1])
    cuts = [start, *(edge for place in places for edge in place), end]
    pieces = [text.safe(whole[one:other]) for one, other in pairwise(cuts)]
    pieces[0] = "…" * bool(start) + pieces[0]
    pieces[-1] += "…" * (end < len(whole))
    return pieces


@dataclass
class Rows:
    ctx: Context
    directory: Directory
    entries: Entries

    def row(self, filed: Filed, most: int = _OPENING, *, searched: str = "") -> Json:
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
            "reply": self._reply(filed),
            "found": _excerpt(entry.text, searched) if searched else [],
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

    def _reply(self, ask: Filed) -> Json | None:
        if ask.state == "plain" or not (last := self.ctx.tables.entries.last_answer(ask.id)):
            return None
        return {"from": self.sender(last), "text": quote(self.entries.body(last))}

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
            "files": [{"name": text.safe(file.name), "size": file.size} for file in commits.files_of(entry)],
            "commits": summed(entry),
            "result": entry.outcome,
        }

    def _outcome(self, filed: Filed, entry: Entry) -> list[tuple[str, str]]:
        """Pairs of a tone and a phrase."""
        known = [each for each in self.entries.deliveries(filed.id) if each.meant]
        groups: dict[str, list[names.Place]] = defaultdict(list)
        for each in known:
            groups[each.effect()].append(each.place)
        phrases = [
            (tone, phrase.format(self._listed(groups[effect])))
            for effect, (tone, phrase) in _PHRASES.items()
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
            phrase = _TRANSIT[progress].format(self.directory.host(device).name)
            phrases.append(("calm" if progress == "delivered" else "warn", phrase))
        return phrases

    def _hears_marks(self, filed: Filed) -> bool:
        return not filed.author or self.ctx.peers.me().role == "admin"

    def _listed(self, places: list[names.Place]) -> str:
        more = f" and {len(places) - _NAMED} more" if len(places) > _NAMED else ""
        return ", ".join(map(self.directory.name, places[:_NAMED])) + more
