"""Makes a request safe to repeat: under the same key it gets its first result, and does nothing."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from google.protobuf.message import Message

from tieline import limits
from tieline.errors import Conflict, TooLarge
from tieline.rules import names
from tieline.services.context import Context
from tieline.store import steps
from tieline.store.outbox import Remembered
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api

M = TypeVar("M", bound=Message)
_KEPT = 3_600.0  # Seconds for which the result of anything but a send is kept.


@dataclass
class Replays:
    ctx: Context

    def once(
        self, seat: Seat, key: str, method: str, request: Message, kind: type[M], work: Callable[[], M]
    ) -> M:
        if len(key) > limits.REQUEST_ID:
            raise TooLarge(f"A request id is limited to {limits.REQUEST_ID} characters. Use a shorter one.")
        if not key:
            return work()
        if isinstance(request, api.SendRequest):
            digest = _digest(request, is_reply=method == "Reply")
        else:
            key, digest = f"{method} {key}", b""
        if earlier := self.ctx.tables.requests.get(seat.name, key):
            if earlier.digest != digest:
                raise Conflict(
                    f"That request id was used for another message, {earlier.entry}. "
                    "Give each message its own."
                )
            return kind.FromString(earlier.result)
        before = steps.own_changes(self.ctx.store)
        result = work()
        if steps.own_changes(self.ctx.store) != before:
            entry = result.id if isinstance(result, api.Sent) else ""
            done = Remembered(digest, entry, result.SerializeToString())
            self.ctx.tables.requests.add(seat.name, key, done, self.ctx.now())
        return result

    def sweep(self) -> None:
        self.ctx.tables.requests.forget_before(self.ctx.now() - _KEPT)


def _digest(request: api.SendRequest, *, is_reply: bool) -> bytes:
    """A send's id is bound to the target and the content, and not to the flags."""
    addressees = sorted(to.strip().casefold() for to in request.to)
    way = f"{names.slug(request.room[: limits.LINE])} {request.direct} {is_reply}"
    content = (request.type.strip().upper(), request.text, request.tldr, request.re, request.replaces)
    task = [f"{request.branch} {request.outcome} {request.reassign}"]
    if not (request.HasField("branch") or request.outcome or request.reassign):
        task = []  # Stored digests of plain sends stay valid.
    bound = api.Done(notices=[*addressees, way, *content, *request.attach, *task])
    return hashlib.sha256(bound.SerializeToString()).digest()[:16]
