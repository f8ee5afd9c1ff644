"""When the person is notified of what waits on them, and in which words."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tieline.rules import names, text
from tieline.rules.masking import masked

_BURST = 30.0  # Seconds that the first item of a burst may wait for its last.
_QUOTED = 5


class Item(NamedTuple):
    key: str  # The same on every machine that lists it.
    what: str  # Such as "ask" or "failed task".
    who: str
    origin: str = ""  # The device on which it arose.
    entry: str = ""
    words: str = ""
    recurs: bool = False  # Once it is over, the same key can stand for a new one.

    @property
    def case(self) -> tuple[str, str]:
        """A seat may go from one dialog to the next with no pause."""
        return self.key, self.entry


class Notification(NamedTuple):
    title: str
    body: str
    link: str


def delay(after: float, place: int) -> float:
    """An item's own machine has place 0. The others wait their turn, so that they hear if it was told."""
    return after + place * max(3.0, after / 3)


def is_due(overdue: Sequence[float], after: float) -> bool:
    """Takes how long past its delay each untold item is. While more keep coming, they wait to go together."""
    return bool(overdue) and (min(overdue) >= 0 or max(overdue) >= max(after, _BURST))


def notification(items: Sequence[Item], host: str, page: str, *, with_text: bool) -> Notification:
    kinds = Counter(item.what for item in items)
    counted = ", ".join(f"{count} {what}{'s' * (count > 1)}" for what, count in kinds.items())
    lines = [f"From {names.listed(dict.fromkeys(item.who for item in items))}."]
    if with_text:
        quoted = (item for item in items[:_QUOTED] if item.words)
        lines += [f"{item.who}: {text.safe(text.opening(masked(item.words), 200))}" for item in quoted]
    link = f"{page}/#entry={items[0].entry}" if len(items) == 1 and items[0].entry else f"{page}/"
    return Notification(f"tieline on {host}: {counted}", "\n".join([*lines, link]), link)
