"""Files that come from the browser with a message. They lie in the state folder until it is sent."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from tieline import limits
from tieline.doors import messages
from tieline.errors import Invalid, TooLarge, Unavailable
from tieline.home import Home
from tieline.services.operator.rows import Json

_MOST = limits.ATTACHMENTS * limits.ATTACHMENT + limits.REQUEST_BYTES


class Uploads:
    def __init__(self, home: Home) -> None:
        self._folder, self._turn = Path(home.file("uploads")), asyncio.Lock()
        shutil.rmtree(self._folder, ignore_errors=True)

    @asynccontextmanager
    async def taken(self, request: Request) -> AsyncIterator[tuple[Json, list[str]]]:
        """A form's fields, and its files' paths. Those are the same at a retry, which is so known for one."""
        if int(request.headers.get("content-length", _MOST + 1)) > _MOST:
            raise TooLarge(
                f"A message is limited to {limits.ATTACHMENTS} files of {limits.ATTACHMENT >> 20} MiB."
            )
        try:
            form = await request.form(max_files=limits.ATTACHMENTS, max_part_size=limits.REQUEST_BYTES)
        except HTTPException as error:
            raise Invalid(f"The upload is refused: {error.detail}") from None
        files = [each for each in form.getlist("file") if isinstance(each, UploadFile)]
        async with self._turn:
            try:
                fields = messages.parse_object(str(form.get("fields", "")).encode())
                yield fields, await asyncio.to_thread(self._write, files)
            finally:
                await form.close()
                await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)

    def _write(self, files: Sequence[UploadFile]) -> list[str]:
        paths = [self._folder / str(n) / Path(file.filename or "").name for n, file in enumerate(files)]
        for path, file in zip(paths, files, strict=True):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as target:
                    shutil.copyfileobj(file.file, target)
            except (OSError, ValueError) as error:
                raise Unavailable(f"The file cannot be kept: {getattr(error, 'strerror', error)}.") from error
        return list(map(str, paths))
