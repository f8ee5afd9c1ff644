"""What the person would want to hear of: all that waits on them, and the ends of the tasks that they sent."""

from collections.abc import Iterator
from dataclasses import dataclass

from tieline.rules import names, tasks
from tieline.rules.notifying import Item
from tieline.services.context import Context
from tieline.services.entries.index import Entries
from tieline.services.operator.overview import Overview
from tieline.services.operator.rows import Json, quote
from tieline.services.seats.directory import Directory
from tieline.store.dialogs import Dialog
from tieline.store.entries import Filed

_WHAT = {
    "loop": "stopped loop",
    "cap": "capped machine",
    "stall": "stalled ask",
    "outage": "silent machine",
    "agent": "deed",
}
_ENDS = {"done": "finished task", "failed": "failed task", "blocked": "blocked task", "": "answered task"}


@dataclass
class Newsworthy:
    ctx: Context
    directory: Directory
    entries: Entries
    overview: Overview

    def items(self, since: float) -> list[Item]:
        return [*self.waiting(), *self._ended(since)]

    def waiting(self) -> list[Item]:
        """The page shows only so many asks, and this has them all."""
        asks = [self._about(ask, "ask") for ask in self.entries.for_the_person()]
        rest = [self._shown(each) for each in self.overview.waiting() if each["kind"] != "ask"]
        whole = {item.key: item for item in map(self._permit, reversed(self._dialogs()))}
        return [*asks, *whole.values(), *(item for item in rest if item.key not in whole)]

    def _dialogs(self) -> list[Dialog]:
        return [one for one in self.ctx.tables.dialogs.waiting() if self.directory.is_member(one.device)]

    def _permit(self, dialog: Dialog) -> Item:
        """It has its seat's key, as that is all that a machine without `approve` knows."""
        key = f"dialog {names.written(dialog.seat, self.directory.host(dialog.device).name)}"
        who, words = self.directory.name(dialog.place), f"asks to use {dialog.tool}"
        return Item(key, "dialog", who, dialog.device, dialog.id, words, recurs=True)

    def _about(self, filed: Filed, kind: str) -> Item:
        who, words = self.directory.name(filed.sender), quote(self.entries.body(filed))
        return Item(f"{kind} {filed.id}", _WHAT.get(kind, kind), who, filed.author, filed.id, words)

    def _shown(self, shown: Json) -> Item:
        kind, what = shown["kind"], _WHAT.get(shown["kind"], "")
        if kind == "stall" and (stalled := self.ctx.tables.entries.get(shown["id"])):
            return self._about(stalled, kind)
        if kind == "dialog":
            return self._dialog(shown)
        who = " and ".join(shown.get("who", [shown.get("host", "an agent")]))
        return Item(shown["key"], what, who, entry=shown.get("id", ""), words=shown["reason"], recurs=True)

    def _dialog(self, shown: Json) -> Item:
        seat = shown["seat"]
        origin = self.directory.device(seat["host"])
        return Item(
            f"dialog {names.written(seat['name'], seat['host'])}", "dialog", seat["seat"], origin, recurs=True
        )

    def _ended(self, since: float) -> Iterator[Item]:
        """A task is the person's if it came from the operator or from a plain shell."""
        for answer in self.ctx.tables.entries.answers_since(since):
            task = self.ctx.tables.entries.get(answer.re)
            if (
                not task
                or task.type != "REQUEST"
                or not (task.seat == names.OPERATOR or tasks.is_shell(task.seat))
            ):
                continue
            entry, to_asker = self.entries.body(answer), self.entries.delivery(answer.id, task.sender)
            to_worker = self.entries.delivery(task.id, answer.sender)
            if (
                entry.outcome in _ENDS
                and to_worker
                and to_worker.meant
                and not (to_asker and to_asker.read_at)
            ):
                who = self.directory.name(answer.sender)
                yield Item(
                    f"end {answer.id}", _ENDS[entry.outcome], who, answer.author, answer.id, quote(entry)
                )
