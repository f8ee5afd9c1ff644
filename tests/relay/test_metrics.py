"""The relay's HTTP port, and clients that never finish a request."""

import select
import socket
from contextlib import ExitStack, closing, suppress

import pytest

from tieline_relay import limits
from tieline_relay.net.addresses import Address
from tieline_relay.service.metrics import Metrics


@pytest.fixture
def start():
    """Connects, and sends the start of a request."""
    with closing(Metrics(Address("127.0.0.1", 0), lambda: True)) as metrics, ExitStack() as clients:

        def started():
            client = clients.enter_context(socket.create_connection(("127.0.0.1", metrics.address.port), 30))
            client.sendall(b"GET /ready HTTP/1.0\r\nSlow: ")
            return client

        yield started


def test_a_request_that_trickles_in_is_ended(start, monkeypatch):
    monkeypatch.setattr(limits, "HTTP_TIME", 0.3)
    client = start()
    with suppress(ConnectionError):
        for _ in range(600):
            client.sendall(b"x")
            if select.select([client], [], [], 0.05)[0]:
                break
        else:
            pytest.fail("the request is still being read")
        assert client.recv(100) == b""


def test_a_crowd_of_unfinished_requests_makes_way_for_a_whole_one(start, monkeypatch):
    monkeypatch.setattr(limits, "HTTP_TIME", 600)
    monkeypatch.setattr(limits, "MAX_HTTP_REQUESTS", 3)
    oldest, *_, newest = (start() for _ in range(4))
    with suppress(ConnectionError):
        assert oldest.recv(100) == b""
    newest.sendall(b"no\r\n\r\n")
    assert newest.recv(100).startswith(b"HTTP/1.0 200")
