"""How a short-lived client reaches the node: one HTTP request on its Unix socket.

`http.client` alone takes three times as long to import as Python takes to start, and `socket` half as long,
so this speaks the little HTTP that the node's own server needs.
"""

import _socket
import errno
import io
import os
import time

from tieline import afar, version
from tieline.errors import Interrupted, Invalid, Unavailable
from tieline.harnesses import HARNESSES
from tieline.home import Home

PROCESS_HEADER, BUILD_HEADER = "x-tieline-process", "x-tieline-build"
OUTDATED = 426  # The node is older than this client, and is stopping for it.
PATIENCE = 120.0  # Seconds that a request which waits for nothing may take.
KEEP_ALIVE = 5  # Seconds after which the node hangs up on a connection that asks nothing more.
PROTOBUF = "application/x-tieline-protobuf"  # Asks for answers of that kind too. A refusal is still JSON.
MESSAGE_MARK = b"="  # Comes before each such answer, which might else be empty or look like a refusal.

# All that the node learns of a caller's environment.
VARIABLES = (
    *("TIELINE_PROJECT", "TIELINE_SEAT", "TIELINE_SESSION_ID", "TIELINE_SESSION_PID"),
    *("TIELINE_ROOMS", "TIELINE_OPERATOR"),
    *(name for harness in HARNESSES.values() for name in harness.for_the_node),
)
LOST = "The node stopped before it answered. Check whether that took effect, and try again."
LOSSES = 5  # Of the node, during one request.
_ATTEMPTS = 4

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import TypeVar

    T = TypeVar("T")


class NotRunning(Unavailable):
    """No node runs, and the caller chose not to start one."""


def describe(environment: dict[str, str] | None = None, cwd: str = "", parent: int = 0) -> str:
    """This process, for `sessions.Process.parse`."""
    found = os.environ if environment is None else environment
    try:
        cwd = cwd or os.getcwd()
    except FileNotFoundError:
        raise Unavailable("The working folder no longer exists. Change to another.") from None
    pairs = [f"{name}={found[name]}" for name in VARIABLES if name in found]
    try:
        return os.fsencode("\0".join([cwd, str(os.getpid()), str(parent or os.getppid()), *pairs])).hex()
    except UnicodeEncodeError:
        raise Invalid("The name of the project, seat or session is not text. Give another.") from None


def request_id() -> str:
    """Ids that rise with time keep the node's index of them compact."""
    return f"{time.time_ns():x}{os.urandom(6).hex()}"


def remaining(timeout: float) -> "Callable[[], float]":
    """What is left of a time-out from now on. With none, always 0."""
    deadline = time.monotonic() + timeout
    return lambda: timeout and max(0.001, round(deadline - time.monotonic(), 2))


def connect(home: Home) -> _socket.socket | None:
    """None if no node listens. A sandbox refuses the attempt itself, whether or not one does."""
    connection = None
    try:
        connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        connection.connect(home.http_socket)
        home.check_owner(home.sockets)
        return connection
    except (OSError, Unavailable) as error:
        if connection:
            connection.close()
        if isinstance(error, Unavailable):
            raise
        if error.errno == errno.EPERM or "CODEX_SANDBOX" in os.environ:
            raise Unavailable(
                "This command runs in a sandbox, which keeps it from the node.",
                fix="Use tieline's MCP tools, or run it outside the sandbox.",
            ) from None
        return None


class _Stream(io.RawIOBase):
    def __init__(self, connection: _socket.socket) -> None:
        self.connection = connection

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            return self.connection.recv_into(buffer)
        except ConnectionError:
            return 0
        except TimeoutError:
            raise Unavailable("The node does not answer. See `tieline doctor`, or its node.log.") from None

    def close(self) -> None:
        self.connection.close()
        super().close()


class Response:
    """Any read raises Interrupted if the node goes away."""

    def __init__(self, connection: _socket.socket) -> None:
        self.connection = connection
        self.on_close: Callable[[], None] = lambda: None
        self._stream = io.BufferedReader(_Stream(connection))
        self.status = int(self._line().split()[1])
        self.headers: dict[str, str] = {}
        while line := self._line():
            name, _, value = line.partition(":")
            self.headers[name.lower()] = value.strip()

    def __enter__(self) -> "Response":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stream.close()
        self.on_close()

    def read(self) -> bytes:
        if "transfer-encoding" in self.headers:
            return b"".join(iter(self.chunk, b""))
        return self._exactly(int(self.headers.get("content-length", 0)))

    def chunk(self) -> bytes:
        """The next piece of a streamed answer, as the node sent it. Empty at the end."""
        return self._exactly(int(self._line(), 16) + 2)[:-2]

    def _line(self) -> str:
        if not (line := self._stream.readline()).endswith(b"\n"):
            raise self._lost()
        return line.decode("latin-1").strip()

    def _exactly(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise self._lost()
        return data

    def _lost(self) -> Interrupted:
        self.close()
        return Interrupted(LOST)


class Local:
    def __init__(self, home: Home | None = None, process: str = "") -> None:
        if "TIELINE_JOB" in os.environ:
            raise Invalid("With TIELINE_JOB set there is no node, and only `tieline send` and `ask` work.")
        self.home = home or Home()
        self.afar = None if home else afar.way(self.home)
        self.process = process or describe()
        self.build = version.build()

    def was_stopped(self) -> bool:
        """Whether a person ran `tieline down`. A client that lost its connection then starts no node."""
        return not self.afar and os.path.exists(self.home.stopped)

    def was_removed(self) -> bool:
        return not (self.afar or os.path.isdir(self.home.path))

    def has_sessions(self) -> bool:
        """A token names one seat for good, whatever session its holder is in."""
        return not self.afar or bool(self.afar.socket)

    def pause(self) -> None:
        """Comes between losing the node and trying again."""
        time.sleep(0.2)
        if self.was_stopped():
            raise Unavailable("The node was stopped by `tieline down`. Run this again to start it.")

    def post(
        self,
        path: str,
        body: bytes,
        headers: dict[str, str] | None = None,
        *,
        start: bool = True,
        timeout: float | None = PATIENCE,
    ) -> Response:
        """Starts a node if none runs, and replaces an older one. With `start` off it does neither."""
        self.home.check_still_chosen()
        headers = {PROCESS_HEADER: self.process, **(headers or {})}
        if self.afar:
            return self._post_afar(self.afar, path, body, headers, timeout)
        headers.setdefault(BUILD_HEADER, self.build if start else "")
        for _ in range(_ATTEMPTS):
            if not (connection := self._connect()):
                if not start:
                    raise NotRunning("No node is running. Start one with `tieline up`.")
                from tieline import launch

                launch.start(self.home)
                continue
            if (response := _ask(connection, path, body, headers, timeout)).status != OUTDATED:
                return response
            response.close()
            from tieline import launch

            launch.outlive(self.home, int(response.headers["x-tieline-pid"]))
        raise Unavailable(f"The node keeps stopping. See {self.home.log}.")

    def _post_afar(
        self, way: afar.Way, path: str, body: bytes, headers: dict[str, str], timeout: float | None
    ) -> Response:
        is_repeat = "x-tieline-retry" in headers or "x-tieline-since" in headers

        def post(path: str, body: bytes, headers: dict[str, str], timeout: float | None = None) -> Response:
            try:
                connection = way.connect(is_repeat=is_repeat)
            except OSError as error:
                raise NotRunning(way.fault(error)) from None
            return _ask(connection, path, body, headers | way.headers, timeout)

        if not afar.may_need_hands(path, body):
            return post(path, body, headers, timeout)
        from tieline.afar.hands import Hands

        hands = Hands(lambda path, body: post(path, body, {PROCESS_HEADER: self.process}))
        try:
            response = post(path, body, headers | {afar.HANDS_HEADER: hands.id}, timeout)
        except BaseException:
            hands.close()
            raise
        response.on_close = hands.close
        return response

    def answers(
        self,
        method: str,
        request: "Callable[[], bytes]",
        read: "Callable[[bytes], T]",
        *,
        start: bool = True,
        timeout: float | None = None,
        as_protobuf: bool = False,
    ) -> "Iterator[T]":
        """Carries on when the node restarts. The node knows a repeat by its key, and does nothing twice."""
        form = {"content-type": PROTOBUF} if as_protobuf else {"x-tieline-text": "1"}
        headers, losses = {**form, "x-tieline-request": request_id()}, 0
        while True:
            try:
                with self.post(f"/v1/{method}", request(), headers, start=start, timeout=timeout) as response:
                    if "transfer-encoding" in response.headers:
                        losses = 0
                        yield from map(read, iter(response.chunk, b""))
                    else:
                        answer = response.read()
                        self._answered(response)
                        yield read(answer)
                    return
            except Interrupted:
                if (losses := losses + 1) == LOSSES:
                    raise
                headers["x-tieline-retry"] = "1"
                self.pause()

    def _connect(self) -> _socket.socket | None:
        return connect(self.home)

    def _answered(self, response: Response) -> None:
        """A client that lives on may keep the connection."""


def _ask(
    connection: _socket.socket, path: str, body: bytes, headers: dict[str, str], timeout: float | None
) -> Response:
    fields = {"host": "localhost", "content-type": "application/json", "content-length": len(body)} | headers
    head = f"POST {path} HTTP/1.1\r\n" + "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    connection.settimeout(timeout)
    try:
        connection.sendall(f"{head}\r\n".encode() + body)
    except OSError:
        connection.shutdown(_socket.SHUT_WR)  # The node may have refused it unread, and said why.
    return Response(connection)
