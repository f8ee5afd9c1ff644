"""The node, its log and its upkeep."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.text.entries import plain
from tieline.doors.text.voice import Voice
from tieline.rules.authority import Kind
from tieline.services.operator import stats
from tieline.services.upkeep import backup
from tieline.store import steps
from tieline_proto import node_pb2 as api


def info(node: api.NodeInfo, _: Voice) -> str:
    if not node.running:
        return f"The node of {node.host} (process {node.pid}) has stopped."
    listening = f", listening on {node.listen}" if node.listen else ""
    return (
        f"The node of {node.host} is running as process {node.pid}{listening}. Its state is in {node.home}."
    )


def log_line(line: api.LogLine, _: Voice) -> str:
    return f"{line.at[:19]}Z {line.host} {line.kind:9} {line.entry or '-':16} {plain(line.text)}"


def statistics(totals: api.Statistics, _: Voice) -> str:
    rows = [
        ("Entries", totals.entries),
        ("Characters read", totals.characters_read),
        ("Wake-ups made", totals.wakeups),
        ("Wake-ups saved", sum(totals.saved.values())),
        *((f"  {rule}", n) for rule, n in sorted(totals.saved.items(), key=lambda item: (-item[1], item[0]))),
        ("Wake-ups that reached nobody", totals.reached_nobody),
    ]
    return "\n".join(f"{label:30}{n:>12,}" for label, n in rows)


def backed_up(result: api.BackedUp, _: Voice) -> str:
    return (
        f"Wrote {plain(result.file)} ({result.bytes:,} bytes). It holds this machine's keys: keep it private."
    )


def pruned(result: api.Pruned, _: Voice) -> str:
    return (
        f"Removed {result.events:,} events from before {result.before}, {result.entries:,} of them entries."
    )


async def _log(on: Invocation, asked: api.LogRequest) -> AsyncGenerator[api.LogLine]:
    reader = None if on.caller.is_person() else await on.core.ctx.store.write(lambda: on.seat)
    async with aclosing(on.core.log.lines(asked, reader)) as lines:
        async for line in lines:
            yield line


async def _stats(on: Invocation, _: api.Empty) -> api.Statistics:
    return await steps.view(on.core.ctx.store, lambda: stats.statistics(on.core.ctx))


async def _backup(on: Invocation, asked: api.BackupRequest) -> api.BackedUp:
    return await backup.write(on.node.home, on.core.ctx.store, asked)


ROWS = (
    Method("Up", Runs.MACHINE, lambda on, asked: on.node.machine.up(asked), info, Kind.AGENT),
    Method("Down", Runs.MACHINE, lambda on, asked: on.node.machine.down(asked), info, Kind.AGENT),
    Method("Log", Runs.MACHINE, _log, log_line, Kind.AGENT),
    Method("Stats", Runs.MACHINE, _stats, statistics, Kind.AGENT),
    Method(
        "Backup",
        Runs.MACHINE,
        _backup,
        backed_up,
        Kind.PERSON,
        once=True,
        logged=lambda asked: f"wrote a backup to {asked.file}",
    ),
    Method(
        "Prune",
        Runs.MACHINE,
        lambda on, asked: on.node.pruning.prune(asked),
        pruned,
        Kind.AGENT,
        logged=lambda _: "pruned the history",
    ),
    Method(
        "Open",
        Runs.MACHINE,
        lambda on, asked: on.node.access.link(asked),
        who=Kind.PERSON,
        logged=lambda _: "got a link to the page",
    ),
    Method("Doctor", Runs.MACHINE, lambda on, _: on.node.doctor.examine(on.node.port.fault), who=Kind.AGENT),
)
