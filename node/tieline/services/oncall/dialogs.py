"""Permission dialogs, from whichever session's side opens one to the person, here or on another machine.

The session's side calls `open`, waits with `until_answered`, and then calls `take`. Only that makes a dialog
approved. A hook cannot be trusted to live that long, so it gets an `offer`, and calls `settle` afterwards.
"""

import re
from dataclasses import dataclass, field

from tieline import limits
from tieline.errors import Conflict, Invalid, NotFound, TooLarge
from tieline.rules import dialogs, entries, names, text
from tieline.rules.authority import Power
from tieline.rules.dialogs import Standing
from tieline.rules.names import HERE, Place
from tieline.services.context import Context, Signal
from tieline.services.journal import Journal
from tieline.services.seats.directory import Directory
from tieline.services.seats.trust import Trust
from tieline.store.dialogs import Dialog
from tieline.store.journal import Audience
from tieline_proto import events_pb2 as events
from tieline_proto import node_pb2 as api

_RETURN = 30.0  # Seconds in which a hook that lost the node is expected back.


@dataclass
class Dialogs:
    ctx: Context
    journal: Journal
    directory: Directory
    trust: Trust
    changed: Signal = field(default_factory=Signal)
    held: set[str] = field(default_factory=set)  # The dialogs at which a hook waits now.
    _alone_since: dict[str, float] = field(default_factory=dict)

    def open(
        self, dialog_id: str, seat: str, tool: str, given: str, *, location: str = "", answerable: bool = True
    ) -> None:
        """`location` says where its window is, if it has one."""
        if not names.is_entry_id(dialog_id):
            raise Invalid("A dialog's id is 16 hex digits.")
        if len(given.encode()) > limits.DIALOG_INPUT:
            raise TooLarge(
                f"An input past {limits.DIALOG_INPUT >> 10} KiB cannot be shown, and so not allowed."
            )
        tool = text.opening(tool, limits.NAME)
        dialog = Dialog(dialog_id, HERE, seat, tool, given, self.ctx.now(), answerable, location)
        self.ctx.tables.dialogs.add(dialog)
        self.journal.note("dialog", f"{seat} asks to use {tool}: dialog {dialog_id}.", seat=seat)
        self._share(dialog, self._approvers())
        self.ctx.store.after_commit(self.changed.fire)

    async def until_answered(self, dialog_id: str) -> None:
        while (dialog := self.ctx.tables.dialogs.get(dialog_id, HERE)) and dialog.state is Standing.OPEN:
            await self.changed.wait()

    def take(self, dialog_id: str) -> tuple[Standing, api.Verdict]:
        """Gives the same again if it is repeated. A yes that has lain too long opens the dialog again."""
        if not (dialog := self.ctx.tables.dialogs.get(dialog_id, HERE)):
            return Standing.CLOSED, api.Verdict(reason="the dialog has closed")
        self._lapse(dialog)
        verdict = api.Verdict.FromString(dialog.verdict)
        if dialog.state is Standing.ANSWERED:
            self._move(dialog, Standing.APPROVED if verdict.allow else Standing.DENIED)
        if dialog.state is Standing.CLOSED:
            verdict = api.Verdict(reason="the dialog has closed")
        return dialog.state, verdict

    def offer(self, dialog_id: str) -> tuple[api.Verdict, float] | None:
        """The answer, and until when it holds if it is a yes."""
        if dialog := self.ctx.tables.dialogs.get(dialog_id, HERE):
            self._lapse(dialog)
            if dialog.state is Standing.ANSWERED:
                return api.Verdict.FromString(dialog.verdict), dialog.changed_at + limits.ERRAND_AGE
        return None

    def settle(self, dialog_id: str, *, allow: bool) -> Dialog | None:
        """Records what the harness was given, whatever has become of the dialog since the offer."""
        dialog = self.ctx.tables.dialogs.get(dialog_id, HERE)
        if not (dialog and dialog.location and dialog.answerable):
            return None
        self._move(dialog, Standing.APPROVED if allow else Standing.DENIED)
        return dialog

    def in_windows(self, seat: str) -> list[Dialog]:
        return [one for one in self.ctx.tables.dialogs.waiting_at(Place(HERE, seat)) if one.location]

    def is_over(self, dialog: Dialog) -> bool:
        """One in a window ends with its session or, if no hook waits at it, when the seat goes on."""
        seat = self.ctx.tables.seats.get(dialog.seat)
        if not seat or seat.liveness == "gone":
            return True
        return seat.activity != "needs_user" and dialog.id not in self.held

    def leave_to_window(self, dialog: Dialog) -> None:
        """It is listed anew, so that no answer that is on its way can count."""
        self.close(dialog.id)
        shown = dialog.seat, dialog.tool, dialog.input
        self.open(self.ctx.new_id(), *shown, location=dialog.location, answerable=False)

    def is_away(self) -> bool:
        return bool(self.ctx.store.meta("away"))

    def set_away(self, is_away: bool) -> None:
        self.ctx.store.set_meta("away", int(is_away))
        self.ctx.store.after_commit(self.changed.fire)

    def close(self, dialog_id: str) -> None:
        if (dialog := self.ctx.tables.dialogs.get(dialog_id, HERE)) and dialog.state in dialogs.WAITING:
            self._move(dialog, Standing.CLOSED)

    def close_of(self, seat: str) -> None:
        for dialog in self.ctx.tables.dialogs.waiting_at(Place(HERE, seat)):
            self._move(dialog, Standing.CLOSED)

    def answer(self, dialog_id: str, verdict: api.Verdict, seen: bytes, by: str) -> None:
        """The first answer wins. `seen` is the digest of what the person was shown."""
        if not (dialog := self.ctx.tables.dialogs.get(dialog_id, HERE)):
            raise NotFound(f"The dialog {dialog_id[:16]} has closed.")
        self.check_open(dialog)
        if seen != dialogs.digest(dialog.seat, dialog.tool, dialog.input):
            raise Conflict(f"The dialog {dialog.id} is no longer what you saw. Read it again.")
        if verdict.task and dialog.location:
            raise Invalid("--task is for an agent on call. Approve this one without it.")
        said = f"{'allowed' if verdict.allow else 'refused'} by the person on {self.directory.host(by).name}"
        self.journal.note("dialog", f"Dialog {dialog.id} is {said}.", seat=dialog.seat)
        self._move(dialog, Standing.ANSWERED, verdict.SerializeToString())

    def check_open(self, dialog: Dialog) -> None:
        if dialog.state is not Standing.OPEN:
            raise Conflict(f"The dialog {dialog.id} is already {dialog.state}, so this answer is void.")
        if not dialog.answerable:
            raise Conflict(f"The dialog {dialog.id} can be answered only in its window: {dialog.location}.")

    def find(self, typed: str) -> Dialog:
        wanted = typed.strip().lower()
        found = (
            self.ctx.tables.dialogs.starting_with(wanted) if re.fullmatch("[0-9a-f]{1,16}", wanted) else []
        )
        if len(found) > 1:
            raise Conflict(f"{wanted} fits {names.listed([one.id for one in found], 3)}. Give the whole id.")
        if not found:
            raise NotFound(
                f"No dialog is known here as {wanted[: limits.NAME]!r}. `tieline pending --operator` "
                "lists them, on their own machine and on those that hold `approve` there."
            )
        return found[0]

    def waiting(self) -> list[api.Dialog]:
        found = self.ctx.tables.dialogs.waiting()
        return [self.view(dialog) for dialog in found if self.directory.is_member(dialog.device)]

    def view(self, dialog: Dialog) -> api.Dialog:
        return api.Dialog(
            id=dialog.id,
            seat=self.directory.name(dialog.place),
            tool=dialog.tool,
            input=dialog.input,
            answerable=bool(dialog.answerable),
            state=dialog.state,
            ts=entries.stamp(dialog.opened_at),
            where=dialog.location or None,
        )

    def heard(self, device: str, told: events.Dialog, at: float) -> None:
        table, state = self.ctx.tables.dialogs, Standing(told.state)
        if known := table.get(told.id, device):
            table.set_state(known, state, self.ctx.now())
        elif state is Standing.OPEN and table.count_waiting(device) < limits.RUN_QUEUE:
            at = min(at, self.ctx.now())
            table.add(
                Dialog(told.id, device, told.seat, told.tool, told.input, at, told.answerable, told.where)
            )
        self.ctx.store.after_commit(self.changed.fire)

    def sweep(self) -> None:
        now, before, self._alone_since = self.ctx.now(), self._alone_since, {}
        own = [dialog for dialog in self.ctx.tables.dialogs.waiting() if dialog.device == HERE]
        approvers = self._approvers() if own else set()
        for dialog in own:
            if dialog.location and dialog.answerable and dialog.id not in self.held:
                self._alone_since[dialog.id] = before.get(dialog.id, now)
            if dialog.location and self.is_over(dialog):
                self._move(dialog, Standing.CLOSED)
            elif now - self._alone_since.get(dialog.id, now) > _RETURN:
                self.leave_to_window(dialog)
            else:
                self._lapse(dialog)
                self._share(dialog, approvers)

    def _lapse(self, dialog: Dialog) -> None:
        is_a_yes = dialog.state is Standing.ANSWERED and api.Verdict.FromString(dialog.verdict).allow
        if is_a_yes and not dialogs.is_fresh(dialog.changed_at, self.ctx.now()):
            self._move(dialog, Standing.OPEN, b"")

    def _move(self, dialog: Dialog, state: Standing, verdict: bytes | None = None) -> None:
        self.ctx.tables.dialogs.set_state(dialog, state, self.ctx.now(), verdict)
        self._tell(set(dialog.told.split()), events.Dialog(id=dialog.id, seat=dialog.seat, state=state))
        self.ctx.store.after_commit(self.changed.fire)

    def _approvers(self) -> set[str]:
        holders = (host.device for host in self.trust.holders(Power.APPROVE))
        return {device for device in holders if self.directory.shares(device, None)}

    def _share(self, dialog: Dialog, holders: set[str]) -> None:
        """With exactly the machines that hold `approve` now."""
        if holders != (told := set(dialog.told.split())):
            whole = events.Dialog(id=dialog.id, seat=dialog.seat, state=Standing.OPEN, tool=dialog.tool)
            whole.input, whole.answerable, whole.where = (
                dialog.input,
                bool(dialog.answerable),
                dialog.location,
            )
            self._tell(holders - told, whole)
            self._tell(told - holders, events.Dialog(id=dialog.id, seat=dialog.seat, state=Standing.CLOSED))
            self.ctx.tables.dialogs.set_told(dialog, holders)

    def _tell(self, devices: set[str], news: events.Dialog) -> None:
        if devices:
            self.journal.append(events.Event(dialog=news), Audience.only(devices, None, admins=False))
