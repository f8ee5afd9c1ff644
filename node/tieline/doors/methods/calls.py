"""Calls and their transcripts."""

from tieline.doors.methods.row import Method, Runs
from tieline.doors.text.entries import literal
from tieline.doors.text.voice import Voice
from tieline.durations import spoken
from tieline.rules import text
from tieline_proto import node_pb2 as api

_STATES = {"voicemail": "left as voicemail"}


def call(result: api.Call, voice: Voice) -> str:
    state = _STATES.get(result.state, result.state) + (
        f" ({literal(result.reason)})" if result.reason else ""
    )
    rows = [f"Call {result.id} from {result.caller} to {result.callee}, {literal(result.subject)}: {state}."]
    if result.summary:
        rows += ["Summary:", text.quoted(result.summary)]
    for line in result.lines:
        facts = f"{spoken(line.age_seconds)} ago" + ", remote" * (line.evidence == "remote")
        rows += [f"{line.sender} [{line.kind}, {facts}]", text.quoted(line.text)]
        if line.clipped:
            rows.append(f"Clipped. The rest: {voice.show.format(id=line.id)}.")
    return "\n".join(rows)


def listing(result: api.CallList, voice: Voice) -> str:
    return "\n\n".join("\n".join([call(each, voice), *each.notices]) for each in result.calls) or "No calls."


ROWS = (
    Method(
        "Ring",
        Runs.CHANGE,
        lambda on, asked: on.core.calling.ring(on.seat, asked),
        call,
        then=lambda on, rung: on.core.calling.verdict(on.seat, rung),
    ),
    Method("Answer", Runs.CHANGE, lambda on, asked: on.core.calling.answer(on.seat, asked), call),
    Method("Decline", Runs.CHANGE, lambda on, asked: on.core.calling.decline(on.seat, asked), call),
    Method("Say", Runs.CHANGE, lambda on, asked: on.core.calling.say(on.seat, asked), call),
    Method("Hangup", Runs.CHANGE, lambda on, asked: on.core.calling.hangup(on.seat, asked), call),
    Method("Calls", Runs.VIEW, lambda on, asked: on.core.calling.calls(on.seat, asked), listing),
)
