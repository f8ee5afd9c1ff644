"""A program's way to its node: as a command's, but a connection is kept for a request that follows soon."""

import _socket
import os
import socket
import time
from contextlib import suppress

from tieline import local
from tieline.home import Home

_FRESH = local.KEEP_ALIVE / 2  # So that the node never hangs up under a request.


class KeptOpen(local.Local):
    """Threads may share it. Each takes a connection to itself."""

    def __init__(self, home: Home | None, process: str) -> None:
        self._idle: list[tuple[_socket.socket, float, int]] = []  # Each with when, and by which process.
        super().__init__(home, process)

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def _connect(self) -> _socket.socket | None:
        with suppress(IndexError):
            while True:
                connection, kept_at, pid = self._idle.pop()
                if pid == os.getpid() and time.monotonic() - kept_at < _FRESH and _is_open(connection):
                    return connection
                connection.close()
        return super()._connect()

    def _answered(self, response: local.Response) -> None:
        if response.status == 200 and not self.afar:
            connection = _socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, response.connection.detach())
            self._idle.append((connection, time.monotonic(), os.getpid()))


def _is_open(connection: _socket.socket) -> bool:
    """Between two requests, all that a node can have sent is the end."""
    connection.setblocking(False)
    try:
        connection.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
