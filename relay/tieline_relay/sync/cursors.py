"""Marks, and how a recipient's cursor moves.

A journal that is restored writes new events at old positions, so a position alone names nothing. A mark
adds a tag made from the event's id and the recipient's scope. A cursor only ever steps from a mark to the
one that the sender put next, so whoever stands at a mark has everything before it.
"""

import hashlib
from collections.abc import Sequence

from tieline_proto.lanes_pb2 import Cursor, Item, Mark, Parcel
from tieline_relay.errors import PeerFault
from tieline_relay.sync.envelope import sound_marks
from tieline_relay.sync.limits import TAG_BYTES, TRAIL_MARKS

START = Mark()


def tag(scope: bytes, event_id: str) -> bytes:
    return hashlib.sha256(scope + event_id.encode()).digest()[:TAG_BYTES]


def standing(cursor: Cursor) -> Mark:
    return cursor.trail[-1] if cursor.trail else START


def covers(cursor: Cursor, parcel: Parcel) -> bool:
    """Whether the recipient has the parcel, or has moved on to a higher epoch."""
    return (cursor.epoch, standing(cursor).position) >= (parcel.epoch, parcel.upto.position)


def advance(cursor: Cursor, parcel: Parcel, items: Sequence[Item]) -> tuple[Cursor, Sequence[Item]] | None:
    """The cursor after the parcel and the items to apply, or None if the parcel cannot be used."""
    if not items or items[-1].mark != parcel.upto or not sound_marks([parcel.upto]):
        raise PeerFault("a parcel does not end where its header says")
    if covers(cursor, parcel):
        return None
    trail = list(cursor.trail)
    here = standing(cursor)
    if here != parcel.after:
        known = next((count for count, item in enumerate(items, 1) if item.mark == here), None)
        if known is not None:
            items = items[known:]
        elif parcel.epoch > cursor.epoch and parcel.after in (START, *trail):
            trail = [mark for mark in trail if mark.position <= parcel.after.position]
        else:
            return None
    if items:
        trail.append(parcel.upto)
    return Cursor(lane=parcel.lane, epoch=parcel.epoch, trail=_thinned(trail)), items


def _thinned(trail: list[Mark]) -> list[Mark]:
    """Drops the mark whose loss matters least for its age, so the gaps grow with distance."""
    if len(trail) > TRAIL_MARKS:
        at = [0, *(mark.position for mark in trail)]
        del trail[min(range(len(trail) - 1), key=lambda i: (at[i + 2] - at[i]) / (at[-1] - at[i + 1] + 1))]
    return trail
