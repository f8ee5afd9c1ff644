"""The node, its log and its upkeep."""

from tieline.doors.text.mail import plain
from tieline.doors.text.voice import Voice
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
    return f"Removed {result.events:,} events, {result.entries:,} of them entries."
