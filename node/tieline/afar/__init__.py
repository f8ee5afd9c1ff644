"""A client whose node is not its own: it has a container's socket, or a URL and a seat's token.

Such a client never starts or replaces a node. Every hook loads this, so it imports almost nothing.
"""

import _socket
import os
import time

from tieline.errors import Invalid
from tieline.home import Home

SOCKET_NAME = "bus.sock"
HANDS_HEADER = "x-tieline-hands"
_CONNECT_SECONDS = 10.0
_RESTART_SECONDS = 30.0  # For which a request that a stopping node dropped waits for the next one.


class Way:
    """To a node that is named by the environment."""

    def __init__(self, socket: str, url: str, token: str) -> None:
        self.socket, self.name = socket, f"TIELINE_SOCKET ({socket})" if socket else f"TIELINE_URL ({url})"
        self.headers = {} if socket else {"authorization": f"Bearer {token}"}
        self._address = ("", 0) if socket else _address(url)
        if not (socket or (token.isascii() and token.isprintable())):
            raise Invalid("TIELINE_TOKEN is not a seat's token. `tieline env` prints one.")

    def connect(self, *, is_repeat: bool) -> _socket.socket:
        deadline = time.monotonic() + _RESTART_SECONDS * is_repeat
        while True:
            try:
                return self._connect()
            except OSError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.1)

    def fault(self, error: OSError) -> str:
        if self.socket and isinstance(error, FileNotFoundError | PermissionError):
            step = "Mount the folder that `tieline env --container` names."
        elif self.socket:
            step = "Run `tieline up` outside. Mount the socket's folder, and not the socket itself."
        else:
            step = "Run `tieline up` on its machine, or unset TIELINE_TOKEN to use a node of your own."
        return f"No node answers at {self.name}: {error.strerror or error}. {step}"

    def _connect(self) -> _socket.socket:
        if not self.socket:
            import socket

            return socket.create_connection(self._address, _CONNECT_SECONDS)
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        try:
            connection.connect(self.socket)
        except OSError:
            connection.close()
            raise
        return connection


def way(home: Home) -> Way | None:
    """None too if the URL is that of this user's own node, as after `eval "$(tieline env)"`."""
    socket, url, token = (
        os.environ.get(f"TIELINE_{name}", "").strip() for name in ("SOCKET", "URL", "TOKEN")
    )
    if socket and os.path.isdir(socket := os.path.expanduser(socket)):
        socket = os.path.join(socket, SOCKET_NAME)
    return Way(socket, url, token) if socket or (url and token and url != _own_url(home)) else None


def _own_url(home: Home) -> str:
    try:
        with open(home.url, encoding="ascii") as file:
            return file.read()
    except OSError:
        return ""


def may_need_hands(path: str, body: bytes) -> bool:
    """Whether the node may have to ask for a file, or for git. A wrong yes costs only a connection."""
    if path in ("/v1/Send", "/v1/Reply"):
        return b'"branch"' in body or b'"attach"' in body.replace(b'"attach": []', b"")
    if path == "/mcp":
        return any(word in body.lower() for word in (b"attach", b"branch", b"save", b"fetch"))
    return path in ("/v1/Save", "/v1/Fetch")


def _address(url: str) -> tuple[str, int]:
    scheme, _, rest = url.partition("://")
    host, _, port = rest.rstrip("/").rpartition(":")
    if scheme.lower() != "http" or not (host and port.isdecimal() and len(port) < 6 and int(port) < 65_536):
        raise Invalid("TIELINE_URL is not of the form http://HOST:PORT. `tieline env` prints it.")
    return host.strip("[]"), int(port)
