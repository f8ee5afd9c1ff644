"""What each moment of a session does to its seat, and what the hook then tells the harness."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Any

from tieline import limits
from tieline.harness.adapters.base import SUBAGENT_ARGUMENT, Adapter, Moment
from tieline.harness.session.callers import Caller
from tieline.harness.session.events import HookEvent
from tieline.harness.session.seating import Seating
from tieline.services.context import Context
from tieline.services.seats.focus import Focus
from tieline.services.seats.local import Seats
from tieline.services.seats.presence import Presence
from tieline.services.wake.waking import Waking
from tieline.store.seats import Seat

Output = dict[str, Any] | None

# A turn that a doorbell or a background task starts is reported as a prompt too.
_NOT_A_PERSON = re.compile(r"\[tieline\] \d+ waiting in your inbox|\A\s*<task-notification>")
_NOTES = 3  # Collision notes after one tool call.


@dataclass
class Turns:
    ctx: Context
    seats: Seats
    seating: Seating
    presence: Presence
    waking: Waking
    focus: Focus
    _subagents: dict[str, int] = field(default_factory=dict)  # How many each session is waiting for.

    def react(self, adapter: Adapter, caller: Caller, event: HookEvent) -> Output:
        moment = adapter.moments.get(event.hook_event_name)
        event = self._attributed(moment, adapter, event)
        if moment is Moment.BEFORE_TOOL:
            marked = event.tool_input | {SUBAGENT_ARGUMENT: True}
            return _specific(event, **{adapter.rewrite_key: marked}) if event.agent_id else None
        if moment is Moment.END:
            self._end(caller, event)
        elif moment and not self._is_late(moment, caller):
            seat = self._seat(adapter, caller, event)
            if moment is Moment.TURN_END and not event.agent_id:
                return self._turn_end(adapter, seat, event)
            notes = [note for note in self._notes(moment, adapter, caller, seat, event) if note]
            if notes and not seat.headless:
                return _specific(event, additionalContext="\n".join(notes))
        return None

    def _is_late(self, moment: Moment, caller: Caller) -> bool:
        """A hook can outlive its harness, and then looks like some other program's."""
        if caller.session.pid_is_session or moment in (Moment.START, Moment.PROMPT):
            return False
        seat = self.seating.find(caller)
        return bool(seat and seat.pid_is_session and self.seats.observed(seat).liveness == "gone")

    def _attributed(self, moment: Moment | None, adapter: Adapter, event: HookEvent) -> HookEvent:
        """Whatever tool runs inside the delegating one is a subagent's."""
        running = self._subagents.pop(event.session_id, 0)
        if moment not in (Moment.BEFORE_TOOL, Moment.AFTER_TOOL, Moment.DIALOG):
            return event
        if delegates := event.tool_name == adapter.delegating_tool:
            running += 1 if moment is Moment.BEFORE_TOOL else -1
        if running <= 0:
            return event
        self._subagents[event.session_id] = running
        return event if delegates else replace(event, agent_id="subagent")

    def _seat(self, adapter: Adapter, caller: Caller, event: HookEvent) -> Seat:
        starting = adapter.moments.get(event.hook_event_name) is Moment.START
        if starting and event.source == "clear":
            self.seating.carry_over(caller)
        seat = self.seating.take(caller, starting=starting and event.source in ("startup", "resume"))
        self.seating.bind(caller, seat)
        if starting and event.source != "compact" and not event.agent_id:
            self.presence.set_activity(seat, "busy" if adapter.starts_with_a_turn else "idle")
        return seat

    def _notes(
        self, moment: Moment, adapter: Adapter, caller: Caller, seat: Seat, event: HookEvent
    ) -> list[str]:
        if moment is Moment.DIALOG:
            self.presence.set_activity(seat, "needs_user")
        elif event.agent_id:
            # A subagent can work on while its parent is idle, and its parent's mail is not its own.
            if seat.activity == "needs_user":
                self.presence.set_activity(seat, "busy")
            return self._collisions(adapter, seat, event) if moment is Moment.AFTER_TOOL else []
        elif moment is Moment.START:
            self.presence.forget_instructions(seat)
            return [self._greeting(caller, seat)]
        elif moment is Moment.IDLE or event.is_interrupt:
            self.presence.set_activity(seat, "idle")
        else:
            self.presence.set_activity(seat, "busy")
            if moment is Moment.PROMPT:
                return [self._prompt(adapter, seat, event)]
            if moment is Moment.AFTER_TOOL:
                return [
                    *self._collisions(adapter, seat, event),
                    self._claim(adapter, seat, only_interrupts=True),
                ]
        return []

    def _greeting(self, caller: Caller, seat: Seat) -> str:
        me = self.presence.whoami(seat)
        lines = [
            f"[tieline] You are seat {me.seat} on {me.host}, in {', '.join(me.rooms) or 'no room'}. "
            "The tieline tools reach other coding agents: `agents` lists them and `send` writes to them.",
            f"{me.unread} unread in your `inbox`." if me.unread else "Nothing waits for you.",
        ]
        if caller.session.seat and not seat.named:
            lines.insert(1, "The seat that TIELINE_SEAT names is held by another live session.")
        return "\n".join(lines)

    def _prompt(self, adapter: Adapter, seat: Seat, event: HookEvent) -> str:
        if _NOT_A_PERSON.search(event.prompt[: limits.ANSWER]):
            return ""
        self.presence.prompted(seat, event.prompt)
        if bell := self._claim(adapter, seat):
            return bell
        mention = seat.unread and seat.quiet_until <= self.ctx.now() and not seat.busy_reason
        return f"[tieline] {seat.unread} unread in your `inbox`." if mention else ""

    def _turn_end(self, adapter: Adapter, seat: Seat, event: HookEvent) -> Output:
        """Keeps a turn open at most once. Later mail wakes the idle seat."""
        if not event.stop_hook_active and (bell := self._claim(adapter, seat)):
            self.presence.set_activity(seat, "busy")
            return {"decision": "block", "reason": bell}
        self.presence.set_activity(seat, "idle")
        return None

    def _end(self, caller: Caller, event: HookEvent) -> None:
        """A late report from a process that the session has left does not end it in its new one."""
        seat, session = self.seating.find(caller), caller.session
        goes_on = event.reason == "clear" and caller.process_key
        if (
            seat
            and not (goes_on or event.agent_id)
            and (seat.pid == session.pid or not session.pid_is_session)
        ):
            self.seating.attendance.end(seat)

    def _claim(self, adapter: Adapter, seat: Seat, *, only_interrupts: bool = False) -> str:
        if seat.unread and not adapter.reports_compaction:
            self.presence.forget_instructions(seat)
        wakeup = self.waking.claim(seat, only_interrupts=only_interrupts)
        return wakeup.doorbell if wakeup else ""

    def _collisions(self, adapter: Adapter, seat: Seat, event: HookEvent) -> list[str]:
        named = adapter.edited(event.tool_name, event.tool_input)[: limits.FOCUS_FILES]
        sound = (name for name in named if len(name) <= limits.PATH and name.isprintable())
        paths = (os.path.join(event.cwd or seat.folder, name) for name in sound)
        notes = (self.focus.edited(seat, os.path.realpath(path)) for path in paths)
        return [note for note in notes if note][:_NOTES]


def _specific(event: HookEvent, **output: Any) -> Output:
    return {"hookSpecificOutput": {"hookEventName": event.hook_event_name, **output}}
