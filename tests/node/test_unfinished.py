"""HTTP requests that never end."""

import asyncio
import socket
from contextlib import AsyncExitStack, suppress

import pytest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from tieline import limits
from tieline.daemon import listeners

WHOLE = b"POST / HTTP/1.1\r\ncontent-length: 2\r\n\r\n{}"


async def slow_answer(scope, receive, send):
    with suppress(ClientDisconnect):
        await Request(scope, receive).body()
        await asyncio.sleep(limits.REQUEST_TIME * 2)
        await Response("Late")(scope, receive, send)


async def exchange(sent, after_the_answer):
    """All that the server says before it hangs up."""
    async with AsyncExitStack() as stack:
        await listeners._serve(slow_answer, listener := socket.create_server(("127.0.0.1", 0)), stack)
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        stack.callback(writer.close)
        writer.write(sent)
        said = await reader.readuntil(b"Late") if after_the_answer else b""
        writer.write(after_the_answer)
        return said + await asyncio.wait_for(reader.read(), 60)


@pytest.mark.parametrize(
    ("sent", "then"),
    [(b"", b""), (WHOLE[:20], b""), (WHOLE[:-1], b""), (WHOLE, WHOLE[:20]), (WHOLE, b"\r\n")],
)
def test_an_unfinished_request_is_hung_up_on_and_a_slow_answer_is_not(sent, then, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_TIME", 0.3)
    assert asyncio.run(exchange(sent, then)).count(b"Late") == (sent == WHOLE)
