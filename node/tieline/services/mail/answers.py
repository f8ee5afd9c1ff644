"""What an answer does to its ask. `rules/tasks.py` says whose answers count."""

from dataclasses import dataclass

from tieline import limits
from tieline.errors import Forbidden, Invalid
from tieline.rules import entries, names, roles, tasks, text
from tieline.rules.delivery import Stage
from tieline.rules.names import HERE, Place
from tieline.rules.tasks import Answerer, Outcome
from tieline.rules.waking import Reason
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.seats.directory import Directory
from tieline.services.wake.waking import Waking
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry


@dataclass
class Answers:
    ctx: Context
    directory: Directory
    entries: Entries
    waking: Waking

    def draft(self, seat: Seat, entry: Entry, request: api.SendRequest) -> list[str]:
        """Gives an entry its outcome, and says what its writer might not expect."""
        outcome, ask = tasks.checked_outcome(request.outcome), self.ctx.tables.entries.get(entry.re)
        if not ask or ask.type not in entries.ASKS or entry.type != "ANSWER":
            if outcome:
                raise Invalid("An outcome goes on the ANSWER to an ask. Reply to the ask itself, by its id.")
            return []
        addressees = self._addressees(ask)
        entry.heir_of = self._former(seat, ask, addressees)
        is_open = self.entries.state(ask) == "open"
        if not tasks.settles(addressees, ask.sender, self._answerer(seat.place, entry)):
            whom = names.listed(map(self.directory.name, addressees))
            if outcome:
                raise Forbidden(f"{ask.id} is for {whom} to finish. Reply with no outcome, as a comment.")
            return [f"This is a comment: {ask.id} stays open until {whom} answers."] if is_open else []
        is_bare = not (outcome or request.attach or request.HasField("branch") or seat.name == names.OPERATOR)
        if ask.type == "REQUEST" and is_open and is_bare and tasks.is_promise(entry.text):
            entry.outcome, entry.hush = Outcome.WORKING, Reason.NOTE
            return [f"That counts as `working`: {ask.id} stays open. Reply with an outcome when it ends."]
        entry.outcome = outcome or (tasks.stated(entry.text) if ask.type == "REQUEST" else "")
        if is_open and outcome is Outcome.BLOCKED:
            return [f"{ask.id} stays open. Reply again when it is done, or has failed."]
        return []

    def count(self, ask: Filed, answer: Filed) -> bool:
        """Records the answer, unless it is a comment. Says whether the ask now has all its answers."""
        if ask.type not in entries.ASKS or not self._could_read(answer, ask):
            return False
        addressees, body = self._addressees(ask), self.entries.body(answer)
        if not (settled := tasks.settles(addressees, ask.sender, self._answerer(answer.sender, body))):
            return False
        outcome, tables = Outcome(body.outcome), self.ctx.tables
        tables.entries.set_outcome(answer, outcome)
        tables.tasks.resume(answer.sender)
        if answer.sender != ask.sender:
            self._mark(ask, answer, None if outcome.ends else text.opening(body.text, limits.LINE))
        if not outcome.ends:
            return False
        tables.tasks.take_from(ask.id, answer.sender)
        if not (debtors := tasks.debtors(addressees) - settled):
            return True
        for letter in tables.inbox.of_entry(ask.id):
            stands_for = tasks.settles(addressees, ask.sender, Answerer(letter.place))
            if letter.place == answer.sender or stands_for == settled:
                tables.inbox.set_settled(letter)
        for other in self.latest(ask.id).values():
            if Outcome(other.outcome or "").ends:
                who = self._answerer(other.sender, self.entries.body(other))
                debtors -= tasks.settles(addressees, ask.sender, who)
        return not debtors

    def would_count(self, ask: Filed, place: Place) -> bool:
        return bool(tasks.settles(self._addressees(ask), ask.sender, Answerer(place)))

    def latest(self, ask_id: str) -> dict[Place, Filed]:
        """Each seat's last word on the ask, leaving out comments. One that ends it outranks any other."""
        counted = [answer for answer in self.ctx.tables.entries.answers(ask_id) if answer.outcome is not None]
        counted.sort(key=lambda answer: (Outcome(answer.outcome or "").ends, answer.rank))
        return {answer.sender: answer for answer in counted}

    def _mark(self, ask: Filed, answer: Filed, note: str | None) -> None:
        """With a note the seat still works on it."""
        tables = self.ctx.tables
        if note is not None and ask.state == "open":
            tables.tasks.give(ask.id, answer.sender, None)
            if ask.stalls_at is not None:
                silence = self.ctx.now() + self.ctx.settings.silence_timeout
                tables.entries.set_stalls_at(ask, silence)
        if answer.author:
            if note is None:
                tables.receipts.set_answered(ask.id, answer.sender, answer.dated)
            else:
                tables.receipts.set_reached(ask.id, answer.sender, Stage.WORKING, answer.dated, note)
            return
        if not (letter := tables.inbox.get(ask.id, answer.seat)):
            tables.inbox.add(letter := Letter(ask.id, answer.seat))
        if note is None:
            tables.inbox.set_answered(letter, answer.dated)
        elif ask.state == "open":
            tables.inbox.set_working(letter, note, answer.dated)
        self.waking.spare(letter, ask, Reason.NOTE)

    def _addressees(self, ask: Filed) -> list[Place]:
        return self.entries.addressees(ask.author, self.entries.body(ask))

    def _answerer(self, place: Place, answer: Entry) -> Answerer:
        return Answerer(place, answer.heir_of, self.directory.host(place.device).role == "admin")

    def _former(self, seat: Seat, ask: Filed, addressees: list[Place]) -> str:
        """The addressee whose letter the seat inherited, or that it was before it took a name."""
        if seat.place in addressees or not ((letter := self.entries.letter(ask, seat)) and letter.meant):
            return ""
        kin = (
            name for device, name in addressees if device == HERE and names.project_of(name) == seat.project
        )
        left = (name for name in kin if names.is_seat(name) and not self.ctx.tables.inbox.get(ask.id, name))
        return next(left, "")

    def _could_read(self, answer: Filed, ask: Filed) -> bool:
        """A guest cannot close a broadcast in a room that it does not share."""
        return answer.author == HERE or roles.shared(ask.room, self.directory.host(answer.author).party)
