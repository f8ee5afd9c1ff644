"""What each moment of a session does to its seat, and what the hook then tells the harness."""

import os
import re
from dataclasses import dataclass
from typing import Any

from tieline import limits
from tieline.harness.adapters.base import Adapter, Moment
from tieline.harness.events import HookEvent
from tieline.harness.session.origins import Origin
from tieline.harness.session.seating import Seating
from tieline.rules import containers
from tieline.services.context import Context
from tieline.services.mail.collisions import Collisions
from tieline.services.mail.workers import Workers
from tieline.services.seats.local import Seats
from tieline.services.seats.presence import Presence
from tieline.services.wake.waking import Bell, Waking
from tieline.store.seats import Seat

Output = dict[str, Any] | None

# A turn that a doorbell or a background task starts is reported as a prompt too.
_NOT_A_PERSON = re.compile(r"\[tieline\] \d+ waiting in your inbox|\A\s*<task-notification>")
_NOTES = 3  # Collision notes after one tool call.


@dataclass
class Report:
    """One run of a hook."""

    adapter: Adapter
    origin: Origin
    event: HookEvent
    bell: Bell | None = None  # The wake-up in its output, which must be settled.

    @property
    def moment(self) -> Moment | None:
        return self.adapter.moments.get(self.event.hook_event_name)

    @property
    def is_needless(self) -> bool:
        return self.adapter.asks_needlessly(self.event, self.origin.session.cwd, self.origin.command)

    def output(self, **fields: Any) -> Output:
        return {"hookSpecificOutput": {"hookEventName": self.event.hook_event_name, **fields}}


@dataclass
class Turns:
    ctx: Context
    seats: Seats
    seating: Seating
    presence: Presence
    waking: Waking
    collisions: Collisions
    workers: Workers

    def react(self, report: Report) -> Output:
        adapter, event, moment = report.adapter, report.event, report.moment
        if moment is Moment.BEFORE_TOOL:
            if paths := _edited(report):
                warning = self.collisions.before_edit(self._seat(report), self._checkout(report), paths)
                return adapter.refusal(event, warning) if warning else None
            if event.agent_id and event.tool_name not in (adapter.shell_tool, *adapter.edit_tools):
                return adapter.as_subagents(event)
        elif moment in (Moment.DIALOG, Moment.PERMISSION) and report.is_needless:
            return report.output(decision={"behavior": "allow"})
        elif moment is Moment.END:
            if not event.agent_id and not (event.reason == "clear" and report.origin.process_key):
                self.seating.leave(report.origin)
        elif moment not in (None, Moment.PERMISSION) and not (
            self._is_late(report) or self._is_stray(report)
        ):
            seat = self._seat(report)
            if moment is Moment.TURN_END and not event.agent_id:
                return self._turn_end(report, seat)
            notes = [note for note in self._notes(report, seat) if note]
            if notes and not seat.headless:
                return report.output(additionalContext="\n".join(notes))
        return None

    def settle(self, report: Report, bell: Bell) -> None:
        """A turn that the hook failed to keep open is over, so a waiter may ring in its place."""
        if bell.is_handed_over:
            self.waking.record(bell)
        elif report.moment is Moment.TURN_END and (seat := self.seats.get(bell.seat)):
            self.presence.set_activity(seat, "idle")

    def _is_late(self, report: Report) -> bool:
        """A hook can outlive its harness, and then looks like some other program's."""
        if report.origin.session.pid_is_session or report.moment in (Moment.START, Moment.PROMPT):
            return False
        seat = self.seating.find(report.origin)
        return bool(seat and seat.pid_is_session and self.seats.observed(seat).liveness == "gone")

    def _is_stray(self, report: Report) -> bool:
        """A subagent that looks like a session of its own gets no seat by merely working."""
        is_doubtful = report.moment is Moment.AFTER_TOOL and not report.adapter.marks_subagents
        return is_doubtful and not self.seating.find(report.origin)

    def _seat(self, report: Report) -> Seat:
        adapter, origin, event = report.adapter, report.origin, report.event
        starting = report.moment is Moment.START
        if event.agent_id:
            origin = self.seating.current(origin)  # A subagent's subagent may name only its parent.
        if starting and event.source == adapter.source_after_clear:
            self.seating.carry_over(origin)
        seat = self.seating.take(origin, starting=starting and event.source in ("startup", "resume"))
        self.seating.bind(origin, seat, is_in_front=report.moment in (Moment.START, Moment.PROMPT))
        if not event.agent_id and event.cwd:
            self.seats.projects.follow(seat, event.cwd)
        if starting and event.source != "compact" and not event.agent_id:
            self.presence.set_activity(seat, "busy" if adapter.starts_with_a_turn else "idle")
        return seat

    def _notes(self, report: Report, seat: Seat) -> list[str]:
        event, moment = report.event, report.moment
        if moment is Moment.DIALOG:
            self.presence.set_activity(seat, "needs_user")
        elif event.agent_id:
            # A subagent can work on while its parent is idle, and its parent's mail is not its own.
            if seat.activity == "needs_user":
                self.presence.set_activity(seat, "busy")
            return self._collisions(report, seat) if moment is Moment.AFTER_TOOL else []
        elif moment is Moment.START:
            self.presence.forget_instructions(seat)
            return [self._greeting(report.origin, seat)]
        elif moment is Moment.IDLE or event.is_interrupt:
            if cause := report.adapter.halt(event):
                self.workers.turn_died(seat, cause)
            self.presence.set_activity(seat, "idle")
        else:
            self.presence.set_activity(seat, "busy")
            if moment is Moment.PROMPT and not report.adapter.hears_at_a_prompt:
                self._share(report, seat)
            elif moment is Moment.PROMPT:
                return [*self.collisions.unshown(seat), self._prompt(report, seat)]
            if moment is Moment.AFTER_TOOL:
                notes = [*self._collisions(report, seat), *self.collisions.unshown(seat)]
                return [*notes, self._doorbell(report, seat, only_interrupts=True)]
        return []

    def _greeting(self, origin: Origin, seat: Seat) -> str:
        """Only its last line tells of the moment. The others hold for the whole session."""
        me = self.presence.whoami(seat)
        lines = [
            f"[tieline] You are seat {me.seat} on {me.host}. "
            "The tieline tools reach other coding agents: `agents` lists them and `send` writes to them."
        ]
        if origin.session.seat and not seat.named:
            lines.append("The seat that TIELINE_SEAT names was held by another session when this one began.")
        waiting = [f"{me.unread} unread in your `inbox`."] if me.unread else []
        if self.ctx.tables.inbox.owed(seat.name, 1, newest_first=True):
            waiting.append("You owe an answer: see `status`.")
        rooms = f"You are in {', '.join(me.rooms) or 'no room'}."
        return "\n".join([*lines, " ".join([rooms, *(waiting or ["Nothing waits for you."])])])

    def _share(self, report: Report, seat: Seat) -> bool:
        """Takes note of a prompt, and says whether it is a person's."""
        if is_persons := not _NOT_A_PERSON.search(report.event.prompt[: limits.ANSWER]):
            self.presence.prompted(seat, report.event.prompt)
        return is_persons

    def _prompt(self, report: Report, seat: Seat) -> str:
        if not self._share(report, seat):
            return ""
        if doorbell := self._doorbell(report, seat):
            return doorbell
        mention = seat.unread and seat.quiet_until <= self.ctx.now() and not seat.busy_reason
        return f"[tieline] {seat.unread} unread in your `inbox`." if mention else ""

    def _turn_end(self, report: Report, seat: Seat) -> Output:
        """Keeps a turn open at most once. Later mail wakes the idle seat."""
        if not report.event.stop_hook_active and (doorbell := self._doorbell(report, seat)):
            self.presence.set_activity(seat, "busy")
            return {"decision": "block", "reason": doorbell}
        self.presence.set_activity(seat, "idle")
        return None

    def _doorbell(self, report: Report, seat: Seat, *, only_interrupts: bool = False) -> str:
        if seat.unread and not report.adapter.reports_compaction:
            self.presence.forget_instructions(seat)
        report.bell = self.waking.offer(seat, only_interrupts=only_interrupts)
        return report.bell.wakeup.doorbell if report.bell else ""

    def _collisions(self, report: Report, seat: Seat) -> list[str]:
        paths = [] if report.event.has_failed else _edited(report)
        folder = self._checkout(report) if paths else ""
        notes = [self.collisions.edited(seat, folder, path) for path in paths]
        return [note for note in notes if note][:_NOTES]

    def _checkout(self, report: Report) -> str:
        """A subagent may have a worktree of its own."""
        found = self.seats.projects.survey(report.event.cwd or report.origin.session.cwd)
        return os.path.realpath(found.site.top if found.common else report.origin.session.cwd)


def _edited(report: Report) -> list[str]:
    event = report.event
    named = report.adapter.edited(event.tool_name, event.tool_input)[: limits.FOCUS_FILES]
    sound = (name for name in named if len(name) <= limits.PATH and name.isprintable())
    folder = event.cwd or report.origin.session.cwd
    return [os.path.realpath(os.path.join(folder, containers.beside(folder, name))) for name in sound]
