"""A client's hands. The node cannot see its files, so during one request it has the client do its chores.

They come down a second connection, each after the bytes that it needs. `doors/hands.py` is the other end.
"""

import _socket
import _thread
import base64
import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from tieline import errors, limits


class Stream(Protocol):
    connection: _socket.socket
    status: int

    def chunk(self) -> bytes: ...

    def read(self) -> bytes: ...

    def close(self) -> None: ...


class Hands:
    def __init__(self, post: Callable[[str, bytes], Stream]) -> None:
        self._post = post
        self._stream = _taken(post("/hands", b""))
        self.id: str = json.loads(self._stream.chunk())["id"]
        _thread.start_new_thread(self._serve, ())

    def close(self) -> None:
        with suppress(OSError):
            self._stream.connection.shutdown(_socket.SHUT_RDWR)

    def _serve(self) -> None:
        """If this fails, its connection ends, and the node then fails the request."""
        try:
            with (
                suppress(errors.TielineError, OSError),
                tempfile.TemporaryDirectory(prefix="tieline-") as folder,
            ):
                given, taken = Path(folder, "given"), Path(folder, "taken")
                for line in map(json.loads, iter(self._stream.chunk, b"")):
                    if "data" in line:
                        with given.open("ab") as file:
                            file.write(base64.b64decode(line["data"]))
                    elif "chore" in line:
                        given.touch()
                        self._tell("done", json.dumps(self._do(line, given, taken)).encode())
                        given.unlink()
                        taken.unlink(missing_ok=True)
        finally:
            self._stream.close()

    def _do(self, line: dict[str, Any], given: Path, taken: Path) -> dict[str, object]:
        from tieline.afar.chores import Chores

        try:
            chores = Chores(given, taken)
            result = getattr(chores, line["chore"])(*line["with"])
            if chores.to_send:
                with open(chores.to_send, "rb") as file:
                    while data := file.read(4 * limits.CHUNK):
                        self._tell("data", data)
            return {"result": result}
        except errors.TielineError as error:
            return errors.describe(error)
        except (OSError, ValueError) as error:
            return errors.describe(errors.Unavailable(f"{error}. Mend that and try again."))

    def _tell(self, what: str, body: bytes) -> None:
        _taken(self._post(f"/hands/{self.id}/{what}", body)).close()


def _taken(response: Stream) -> Stream:
    if response.status == 200:
        return response
    told = json.loads(response.read())
    response.close()
    raise errors.named(told["kind"], told["error"])
