"""Seats and rooms."""

import shlex

from tieline import columns
from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.text.entries import literal
from tieline.doors.text.runs import seat_facts
from tieline.doors.text.voice import Voice
from tieline.durations import spoken
from tieline.errors import Forbidden
from tieline.rules import names
from tieline.rules.authority import Kind
from tieline.services.seats.local import new_token
from tieline_proto import node_pb2 as api


def identity(me: api.Identity, _: Voice) -> str:
    rooms = ", ".join(me.rooms) or "none"
    facts = {"From other machines": me.address, "Rooms": rooms, "Unread": me.unread, "Profile": me.profile}
    return "\n".join([me.seat, *(f"{name}: {fact}" for name, fact in facts.items())])


def exports(credentials: api.Credentials, _: Voice) -> str:
    """TIELINE_SEAT would take a named seat, so the seat's name has a variable of its own."""
    values = {"URL": credentials.url, "TOKEN": credentials.token, "SEAT_NAME": credentials.seat}
    return "\n".join(f"export TIELINE_{name}={shlex.quote(value)}" for name, value in values.items())


def listing(result: api.Seats, voice: Voice) -> str:
    rows = columns.aligned([(seat.seat, _facts(seat)) for seat in result.seats]) or ["No seat matches."]
    if result.hidden:
        rows.append(f"{result.hidden} idle shells and seats of the past are left out: {voice.all_agents}.")
    return "\n".join(rows)


def focus(result: api.FocusResult, _: Voice) -> str:
    rows = [f"Focus: {literal(result.focus)}" if result.focus else "You have declared no focus."]
    if result.files:
        rows.append(f"Files: {names.listed(map(literal, result.files))}")
    for overlap in result.overlaps:
        remote = f" (remote, as of {overlap.as_of[:19]}Z)" if overlap.evidence == "remote" else ""
        rows.append(f"Overlap: {overlap.seat}{remote} declared {names.listed(map(literal, overlap.files))}.")
    return "\n".join(rows)


def quiet(seat: api.Seat, voice: Voice) -> str:
    if seat.quiet:
        return f"{seat.seat} is quiet: mail arrives and wakes nothing. To end that: {voice.quiet_off}."
    return f"{seat.seat} is not quiet."


def busy(seat: api.Seat, voice: Voice) -> str:
    if seat.busy_reason:
        return f"{seat.seat} is busy: wake-ups wait, calls go to voicemail. To end that: {voice.busy_off}."
    return f"{seat.seat} is free to be disturbed."


def rooms(result: api.RoomList, _: Voice) -> str:
    return "\n".join(columns.aligned([(room.name, _room_facts(room)) for room in result.rooms]))


def _room_facts(room: api.Room) -> str:
    state = ", archived" if room.archived else ", joined" * room.joined + ", default" * room.default
    return f"{room.seats} seat{'s' * (room.seats != 1)}{state}"


def _facts(seat: api.Seat) -> str:
    if seat.on_call or seat.HasField("run"):
        return seat_facts(seat)
    here = seat.liveness != "gone" and seat.activity != "unknown"
    deaf = "headless" if seat.headless else "sees mail only at its next turn"
    facts = (
        seat.you and "you",
        seat.harness,
        seat.liveness,
        here and seat.activity + (f" {literal(seat.busy_reason)}" if seat.busy_reason else ""),
        here and seat.branch and f"on {literal(seat.branch)}",
        seat.task and f"has task {seat.task}",
        seat.quiet and "quiet",
        here and not seat.quiet and ("wakeable" if seat.wakeable else deaf),
        seat.unread and f"{seat.unread} unread",
        seat.evidence == "remote" and f"remote, as of {spoken(seat.age_seconds)} ago",
    )
    return ", ".join(fact for fact in facts if fact) + (f": {literal(seat.focus)}" if seat.focus else "")


def _agents(on: Invocation, asked: api.AgentsRequest) -> api.Seats:
    on.core.projects.freshen(on.core.ctx.tables.seats.present(), on.once)
    return on.core.presence.agents(on.seat, asked)


def _env(on: Invocation, _: api.Empty) -> api.Credentials:
    if not on.seat.token:
        raise Forbidden("The operator has no token. Use `tieline open`.")
    return api.Credentials(url=on.node.port.url(), token=on.seat.token, seat=on.seat.name)


def _name(on: Invocation, asked: api.NameRequest) -> api.Identity:
    if on.caller.is_subagent():
        raise Forbidden("A subagent shares its parent's seat, and may not rename it.")
    return on.core.presence.whoami(on.core.naming.rename(on.seat, asked.name))


def _release(on: Invocation, _: api.Empty) -> api.Done:
    if not on.seat.token:
        raise Forbidden("The operator's seat is always there. Leave out --operator.")
    on.core.attendance.end(on.seat)
    on.core.ctx.tables.seats.set_token(on.seat, new_token())
    return api.Done(notices=[f"{on.seat.name} is gone. It keeps its mail."])


ROWS = (
    Method("Whoami", Runs.VIEW, lambda on, _: on.core.presence.whoami(on.seat), identity),
    Method("Env", Runs.VIEW, _env, exports),
    Method("Name", Runs.CHANGE, _name, identity, Kind.AGENT),
    Method("Release", Runs.CHANGE, _release),
    Method("Agents", Runs.VIEW, _agents, listing),
    Method("Focus", Runs.CHANGE, lambda on, asked: on.core.focus.declare(on.seat, asked), focus),
    Method("Quiet", Runs.CHANGE, lambda on, asked: on.core.presence.quiet(on.seat, asked), quiet),
    Method("Busy", Runs.CHANGE, lambda on, asked: on.core.presence.busy(on.seat, asked), busy),
    Method("Rooms", Runs.CHANGE, lambda on, asked: on.core.rooms.change(on.seat, asked), rooms),
)
