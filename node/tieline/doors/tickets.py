"""A wake-up counts only once the session's side says that it has handed it over, by returning its ticket."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import Response

from tieline.services.wake.waking import Bell

_PATIENCE = 60.0  # Seconds. A client that hangs up is not waited for at all.


@dataclass
class Ticket:
    bell: Bell
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    returned: asyncio.Event = field(default_factory=asyncio.Event)

    async def wait(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.returned.wait(), _PATIENCE)


class Tickets:
    def __init__(self) -> None:
        self._out: dict[str, Ticket] = {}

    @contextmanager
    def issued(self, bell: Bell) -> Iterator[Ticket]:
        ticket = Ticket(bell)
        self._out[ticket.id] = ticket
        try:
            yield ticket
        finally:
            del self._out[ticket.id]

    async def take_back(self, request: Request) -> Response:
        if ticket := self._out.get(request.path_params["ticket"]):
            ticket.bell.is_handed_over = True
            ticket.returned.set()
        return Response()
