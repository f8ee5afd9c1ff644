"""The digest, on one screen."""

from itertools import cycle, islice

from tieline.doors.text.entries import literal, plain
from tieline.doors.text.voice import Voice
from tieline.rules import names, text
from tieline_proto import node_pb2 as api

_ROWS, _WIDTH = 14, 100  # For the parts' lines. With their headings, that is a screen of 24.


def digest(result: api.Digested, _: Voice) -> str:
    parts = {
        "Waiting on you": result.waiting,
        "Failed": result.failed,
        "Stuck": result.stuck,
        "Finished": result.finished,
        "Never arrived": result.undelivered,
    }
    since = f"Since {result.since[:16].replace('T', ' ')} UTC" if result.since else "So far"
    rows = [f"{since}: {result.entries:,} entries, and {result.open:,} tasks are open."]
    for (title, part), shown in zip(
        parts.items(), _shares([len(part.lines) for part in parts.values()]), strict=True
    ):
        if part.count:
            rows.append(f"{title}: {part.count:,}" + f", the first {shown} of them" * (shown < part.count))
            rows += map(_line, part.lines[:shown])
    if not result.waiting.count:
        rows.insert(1, "Nothing is waiting on you.")
    if result.runs:
        rows.append(_cost(result))
    if result.unheard.count:
        rows.append(
            f"This may be incomplete: {names.listed((line.why for line in result.unheard.lines), 2)}."
        )
    return "\n".join(rows)


def _shares(wanted: list[int]) -> list[int]:
    """Deals the rows out in turn, so that a long part crowds out no other."""
    shares = [0] * len(wanted)
    for part in islice(cycle(range(len(wanted))), _ROWS * len(wanted)):
        shares[part] += shares[part] < wanted[part] and sum(shares) < _ROWS
    return shares


def _line(line: api.DigestLine) -> str:
    head = " ".join(filter(None, (line.id[:8], line.seat, line.commit and f"[{line.commit[:10]}]")))
    room = max(20, (_WIDTH - len(head) - 10) // (1 + bool(line.text and line.why)))
    said = [literal(text.opening(words, room)) for words in (line.text, line.why) if words]
    return f"  {plain(head)} {': '.join(said)}"


def _cost(result: api.Digested) -> str:
    figures = [f"{amount:,.2f} {plain(currency)}".strip() for currency, amount in sorted(result.cost.items())]
    figures += [f"{result.tokens:,.0f} tokens"] * result.HasField("tokens")
    unknown = f" {result.runs_unknown} reported no cost." * bool(result.runs_unknown)
    return f"Cost of {result.runs} runs: {', '.join(figures) or 'unknown'}.{unknown}"
