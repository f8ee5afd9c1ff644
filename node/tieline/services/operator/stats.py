"""The totals for `tieline stats` and the page's chart."""

from collections import Counter

from tieline.services.context import Context
from tieline_proto import node_pb2 as api


def statistics(ctx: Context) -> api.Statistics:
    totals, by_seat = Counter[str](), dict[str, api.SeatStatistics]()
    for seat, what, n in ctx.tables.tallies.all():
        totals[what] += n
        if seat:
            row = by_seat.setdefault(seat, api.SeatStatistics(seat=seat))
            row.wakeups += n * (what == "wakeups")
            row.characters_read += n * (what == "characters")
            row.saved += n * what.startswith("saved:")
    return api.Statistics(
        entries=totals["entries"],
        characters_read=totals["characters"],
        wakeups=totals["wakeups"],
        saved={what.removeprefix("saved:"): n for what, n in totals.items() if what.startswith("saved:")},
        reached_nobody=totals["unheard"],
        seats=sorted(by_seat.values(), key=lambda row: (-row.wakeups, row.seat)),
    )
