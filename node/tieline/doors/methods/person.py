"""Reaching the person."""

from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.text.digest import digest
from tieline.doors.text.entries import plain
from tieline.doors.text.voice import Voice
from tieline.rules.authority import Kind
from tieline_proto import node_pb2 as api


def addresses(result: api.NotifyList, _: Voice) -> str:
    rows = [
        f"{target.number}  {plain(target.label)}"
        + ", with peers' words" * target.text
        + (f". It last failed: {target.fault}." if target.fault else "")
        for target in result.targets
    ]
    return "\n".join(rows) or "This machine notifies nobody. `tieline notify add URL` changes that."


async def _notify(on: Invocation, asked: api.NotifyRequest) -> api.NotifyList:
    return await on.node.targets.change(asked, on.node.notifier.trial())


def _away(on: Invocation, asked: api.AwayRequest) -> api.Done:
    on.core.on_call.dialogs.set_away(not asked.off)
    if asked.off:
        return api.Done(notices=["You are back. Dialogs show in their own windows again."])
    return api.Done(
        notices=["You are away: Codex's dialogs here wait for an answer from afar. --off ends that."]
    )


ROWS = (
    Method("Away", Runs.CHANGE, _away, who=Kind.PERSON),
    Method("Digest", Runs.MACHINE, lambda on, asked: on.node.digest.since(asked), digest, Kind.PERSON),
    Method("Notify", Runs.MACHINE, _notify, addresses, Kind.PERSON),
    Method(
        "SignOut",
        Runs.MACHINE,
        lambda on, _: on.node.access.end_all(),
        who=Kind.PERSON,
        logged=lambda _: "ended every sign-in to the page",
    ),
)
