"""The permission dialogs of a session in a terminal, as its hooks report them.

A hook that waits can carry an answer from afar. It never takes the dialog from a person at the keyboard.
"""

import enum
import json
from dataclasses import dataclass, field
from typing import Any

from tieline import limits
from tieline.harness.adapters.base import Moment
from tieline.harness.events import HookEvent
from tieline.harness.session import keyboards
from tieline.harness.session.seating import Seating
from tieline.harness.session.turns import Report
from tieline.rules import containers, dialogs, text
from tieline.rules.dialogs import Standing
from tieline.rules.names import HERE
from tieline.services.context import Context
from tieline.services.oncall.dialogs import Dialogs
from tieline.services.seats.presence import Presence
from tieline.store.dialogs import Dialog
from tieline.store.seats import Seat

_TOO_LONG = "(too long to be shown here)"
_SHOWN_WITHIN = 2.0  # Seconds in which a harness's status file tells of a dialog on its screen.


class Next(enum.Enum):
    WAIT = enum.auto()
    ANSWER = enum.auto()
    TO_WINDOW = enum.auto()  # The hook ends, so that the dialog shows.
    CLOSE = enum.auto()


@dataclass
class Hold:
    """One hook that waits. Its id is the dialog's, and stays through a restart of the node."""

    id: str
    report: Report
    terminals: list[str]

    @property
    def may_hide(self) -> bool:
        return self.report.adapter.may_hide_dialog(self.report.event)


@dataclass
class TerminalDialogs:
    ctx: Context
    seating: Seating
    presence: Presence
    dialogs: Dialogs
    _of_subagents: dict[str, tuple[str, str]] = field(default_factory=dict)  # The latest, for each seat.

    def note(self, report: Report) -> None:
        """Follows the plain hook, once the seat has its new activity."""
        event, moment = report.event, report.moment
        if moment is Moment.DIALOG:
            if (seat := self._asker(report)) and not report.adapter.takes_verdict(event):
                self._open(self.ctx.new_id(), seat, report, terminals(report), answerable=False)
        elif self.ctx.tables.dialogs.count_waiting(HERE) and (seat := self.seating.find(report.origin)):
            for dialog in self.dialogs.in_windows(seat.name):
                has_run = moment is Moment.AFTER_TOOL and _shown(event) == (dialog.tool, dialog.input)
                if not has_run and self._outlasts(dialog, report):
                    self.presence.set_activity(seat, "needs_user")
                elif has_run or self.dialogs.is_over(dialog):
                    self.dialogs.close(dialog.id)

    def begin(self, hold: Hold) -> bool:
        """Says whether the hook is to wait."""
        report = hold.report
        if not (report.adapter.takes_verdict(report.event) and (seat := self._asker(report))):
            return False
        if known := self._dialog(hold):
            if (known.seat, known.tool, known.input) != (seat.name, *_shown(report.event)):
                self.dialogs.close(known.id)
            return known.answerable
        is_hidden = report.adapter.hides_dialog and not self._is_unattended(hold, self.ctx.now())
        answerable = not is_hidden and _shown(report.event)[1] != _TOO_LONG
        self.presence.set_activity(seat, "needs_user")
        self._open(hold.id, seat, report, hold.terminals, answerable=answerable)
        return answerable

    def look(self, hold: Hold) -> Next:
        """Writes nothing."""
        if not (dialog := self._dialog(hold)) or dialog.state not in dialogs.WAITING:
            return Next.CLOSE
        activity, since = _status(hold.report)
        is_due = dialog.state is Standing.ANSWERED or self.ctx.now() > dialog.opened_at + _SHOWN_WITHIN
        is_off_screen = activity not in ("", "needs_user") and (is_due or since > dialog.opened_at)
        if is_off_screen and not hold.may_hide:
            return Next.CLOSE
        is_hidden = is_off_screen or (hold.may_hide and not activity)
        if is_hidden and not self._is_unattended(hold, dialog.opened_at):
            return Next.TO_WINDOW
        return Next.ANSWER if dialog.state is Standing.ANSWERED else Next.WAIT

    def step(self, hold: Hold) -> dict[str, Any] | None:
        """Acts on a look. Gives the hook's order, an empty one if it is to end, or None if it is to wait."""
        match self.look(hold):
            case Next.CLOSE:
                self.dialogs.close(hold.id)
                return {}
            case Next.TO_WINDOW:
                self._hand_back(hold)
                return {}
            case Next.ANSWER if offer := self.dialogs.offer(hold.id):
                verdict, until = offer
                decision = {"behavior": "allow" if verdict.allow else "deny"}
                if not verdict.allow:
                    decision["message"] = f"The user refused this. {verdict.reason}".strip()
                output = hold.report.output(decision=decision)
                return {"output": output, "verdict": decision["behavior"], "until": until}
        return None

    def taken(self, dialog_id: str, *, allow: bool) -> None:
        """The hook has given the harness the answer."""
        if not (dialog := self.dialogs.settle(dialog_id, allow=allow)):
            return
        seat = self.ctx.tables.seats.get(dialog.seat)
        if seat and seat.activity == "needs_user" and not self.dialogs.in_windows(seat.name):
            self.presence.set_activity(seat, "busy")

    def _outlasts(self, dialog: Dialog, report: Report) -> bool:
        """A subagent's dialog stays while its parent works on. The status file tells when it has gone."""
        if report.event.agent_id or self._of_subagents.get(dialog.seat) != (dialog.tool, dialog.input):
            return False
        activity, _ = _status(report)
        works_on = report.moment in (Moment.AFTER_TOOL, Moment.TURN_END)
        return activity == "needs_user" or (bool(activity) and works_on)

    def _hand_back(self, hold: Hold) -> None:
        """A key that is pressed meanwhile also shows that the person is back."""
        if dialog := self._dialog(hold):
            if (keyboards.last_input(hold.terminals) or 0) > dialog.opened_at:
                self.dialogs.set_away(False)
            self.dialogs.leave_to_window(dialog)

    def _is_unattended(self, hold: Hold, opened_at: float) -> bool:
        last_input = keyboards.last_input(hold.terminals)
        return dialogs.is_unattended(last_input, opened_at, self.ctx.now(), is_away=self.dialogs.is_away())

    def _asker(self, report: Report) -> Seat | None:
        """The seat, if a person is asked at all."""
        seat, session = self.seating.find(report.origin), report.origin.session
        if not seat or seat.liveness == "gone" or seat.headless or session.headless:
            return None
        return None if report.is_needless else seat

    def _open(
        self, dialog_id: str, seat: Seat, report: Report, paths: list[str], *, answerable: bool
    ) -> None:
        """A dialog that no hook waits on reports no end of its own, so the next takes its place."""
        for earlier in self.dialogs.in_windows(seat.name):
            if not earlier.answerable:
                self.dialogs.close(earlier.id)
        if report.event.agent_id:
            self._of_subagents[seat.name] = _shown(report.event)
        else:
            self._of_subagents.pop(seat.name, None)
        terminal = f", terminal {' or '.join(paths)}" if paths else ""
        folder = containers.inside(seat.folder) + " of a container" * bool(containers.of(seat.folder))
        where = f"{report.adapter.title} on {self.ctx.peers.me().name}{terminal}, in {folder}"
        where = text.opening(where, limits.LINE)
        self.dialogs.open(dialog_id, seat.name, *_shown(report.event), location=where, answerable=answerable)

    def _dialog(self, hold: Hold) -> Dialog | None:
        return self.ctx.tables.dialogs.get(hold.id, HERE)


def terminals(report: Report) -> list[str]:
    session = report.origin.session
    pids = report.adapter.window_pids(session.pid, report.origin.command, session.cwd)
    return keyboards.terminals(pids if session.pid_is_session else ())


def _status(report: Report) -> tuple[str, float]:
    file = report.adapter.status_file(report.origin.session.pid, report.event.transcript_path)
    return report.adapter.status(file) if file else ("", 0)


def _shown(event: HookEvent) -> tuple[str, str]:
    """The tool and its whole input."""
    tool = event.tool_name or str(event.details.get("type") or "a tool")
    given = json.dumps(event.tool_input or event.details, ensure_ascii=False).encode(
        errors="backslashreplace"
    )
    tool = text.opening(tool.encode(errors="replace").decode(), limits.NAME)
    return tool, given.decode() if len(given) <= limits.DIALOG_INPUT else _TOO_LONG
