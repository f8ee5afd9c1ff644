"""Tasks: their commits, and waiting for several."""

from tieline.doors.methods.row import Method, Runs
from tieline.doors.text.voice import Voice
from tieline.rules.authority import Kind
from tieline_proto import node_pb2 as api


def fetched(result: api.Fetched, _: Voice) -> str:
    return f"Fetched {result.commit[:12]} as {result.ref}. No branch or file was touched."


ROWS = (
    Method(
        "Fetch",
        Runs.STEPS,
        lambda on, asked: on.core.fetching.fetch(on.seat, asked),
        fetched,
        Kind.AGENT,
        about="id",
        waits=True,
    ),
)
