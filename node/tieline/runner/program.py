"""An agent's process, and the protocol connection on its standard input and output."""

import asyncio
import importlib.util
import logging
import signal
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tieline import limits
from tieline.rules import text
from tieline.runner.faults import Failed, GaveUp

if TYPE_CHECKING:
    from acp.connection import Connection

Json = dict[str, Any]
_KEPT_BYTES = 4_096


class Refused(Exception):
    """The agent answered a request with an error."""

    def __init__(self, code: int, message: str, data: object) -> None:
        self.code, self.data = code, data if isinstance(data, dict) else {}
        detail = self.data.get("message") or self.data.get("details") or ""
        super().__init__(text.opening(f"{message}: {detail}" if detail else message, limits.LINE))


class Program:
    _connection: "Connection"

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process, self.pid = process, process.pid
        self.complaints = b""  # The end of its standard error.
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def start(cls, command: Sequence[str], folder: str, variables: Mapping[str, str]) -> "Program":
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=folder,
                env=variables,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except OSError as error:
            raise GaveUp(f"The agent cannot be started: {error.strerror}: {error.filename}.") from None
        return cls(process)

    def connect(self, update: Callable[[Json], None], permit: Callable[[Json], Awaitable[Json]]) -> None:
        """The SDK is loaded only now, while the agent starts. Its raw messages keep what its models drop."""
        _skip_models()
        from acp.connection import Connection, StreamDirection, StreamEvent
        from acp.exceptions import RequestError

        logging.getLogger("acp").setLevel(logging.CRITICAL)

        async def handle(method: str, params: Any, is_notification: bool) -> Any:
            if is_notification:
                return None
            if method != "session/request_permission":
                raise RequestError.method_not_found(method)
            return await permit(params)

        def observe(event: StreamEvent) -> None:
            """An observer hears each update in order, and before the answer that follows it."""
            incoming = event.direction is StreamDirection.INCOMING
            if incoming and event.message.get("method") == "session/update":
                update(event.message["params"]["update"])

        assert self._process.stdin and self._process.stdout
        self._connection = Connection(handle, self._process.stdin, self._process.stdout, observers=[observe])

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    async def request(self, method: str, **params: Any) -> Json:
        from acp.exceptions import RequestError

        asking = asyncio.ensure_future(self._connection.send_request(method, params))
        try:
            # A child that holds the pipes open would hide the agent's own end.
            while self.is_running and not asking.done():
                await asyncio.wait([asking], timeout=0.5)
            result = await asyncio.wait_for(asking, 0.5)
        except RequestError as error:
            raise Refused(error.code, str(error), error.data) from None
        except (ConnectionError, TimeoutError):
            raise Failed(await self._obituary()) from None
        finally:
            asking.cancel()
        return result if isinstance(result, dict) else {}

    async def hang_up(self, session: str) -> None:
        """Lets the agent save its conversation and end by itself, if it does so at once."""
        with suppress(ConnectionError, TimeoutError, AttributeError):
            async with asyncio.timeout(limits.RUN_GRACE):
                if session:
                    await self._connection.send_notification("session/cancel", {"sessionId": session})
                await self._connection.close()
                assert self._process.stdin
                self._process.stdin.close()
                await self._process.wait()
        self._listening.cancel()

    async def _listen(self) -> None:
        assert self._process.stderr
        while data := await self._process.stderr.read(_KEPT_BYTES):
            self.complaints = (self.complaints + data)[-_KEPT_BYTES:]

    async def _obituary(self) -> str:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)
        await asyncio.wait([self._listening], timeout=0.2)
        if (status := self._process.returncode) is None:
            how = "closed its output"
        elif status < 0:
            how = f"crashed, ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            how = f"crashed with exit status {status}" if status else "exited before it had answered"
        last = self.complaints.decode(errors="replace").strip()[-limits.LINE :]
        return f"The agent {how}." + (f" Its last output: {' '.join(last.split())}" if last else "")


def _skip_models() -> None:
    """The SDK's `__init__` builds 350 models, which takes most of a second. Its connection needs none."""
    if "acp" not in sys.modules and (spec := importlib.util.find_spec("acp")):
        sys.modules["acp"] = importlib.util.module_from_spec(spec)
