"""Tasks: their commits, and waiting for several."""

from tieline.doors.methods.mail import finished, trace
from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.text.entries import entry
from tieline.doors.text.voice import Voice
from tieline.rules.authority import Kind
from tieline.services.commits.clones import CLONE, CloneHere
from tieline_proto import node_pb2 as api


def fetched(result: api.Fetched, _: Voice) -> str:
    return f"Fetched {result.commit[:12]} as {result.ref}. No branch or file was touched."


def gathered(result: api.Gathered, voice: Voice) -> str:
    asks = [trace(ask, voice) if ask.state == "open" else finished(ask) for ask in result.asks]
    answers = [entry(answer, voice) for answer in result.answers]
    return "\n\n".join(["\n".join([f"{result.summary}.", *asks]), *answers])


async def _fetch(on: Invocation, asked: api.FetchRequest) -> api.Fetched:
    on.core.sending.holding.check_may_fetch(on.seat)
    return await on.core.fetching.fetch(on.seat, asked, on.once.kept(CLONE, CloneHere()))


async def _gather(on: Invocation, asked: api.GatherRequest) -> api.Gathered:
    asked.peek = asked.peek or on.caller.is_subagent()
    return await on.core.gathering.gather(on.seat, asked)


ROWS = (
    Method(
        "Gather",
        Runs.STEPS,
        _gather,
        gathered,
        waits=True,
    ),
    Method(
        "Fetch",
        Runs.STEPS,
        _fetch,
        fetched,
        Kind.AGENT,
        about="id",
        waits=True,
    ),
)
