"""Files and commits for a caller that has only a seat's rights.

No path that it names is opened here. Its own hands read and write them, and the node works on copies.
"""

import base64
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from tieline import limits
from tieline.doors import callers, messages, staging, web
from tieline.doors.api import Api
from tieline.doors.callers import Caller
from tieline.doors.hands import Hands
from tieline.doors.methods.row import Invocation, Method
from tieline.doors.node import Node
from tieline.errors import Invalid, NotFound, TooLarge
from tieline.git.packing import Packed
from tieline.git.unpacking import MissingBase
from tieline.rules import commits, containers, text
from tieline.rules.authority import Kind
from tieline.services.commits.carrying import PACKER, Load, Terms
from tieline.services.commits.clones import CLONE
from tieline.store.slow import NeedsFirst, Once
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Attachment, Commits, Entry, Lack

_MALFORMED = "The client's answer is malformed. Give it the version of tieline that the node runs."


def routes(node: Node, *, on_socket: bool) -> list[BaseRoute]:
    async def offer(request: Request) -> Response:
        callers.of_request(node, request.headers, on_socket=on_socket)
        await web.body(request)
        return web.Lines(node, node.hands.serve())

    async def hear(request: Request) -> Response:
        body, hands = await web.body(request), node.hands.get(request.path_params["id"])
        if hands and request.path_params["what"] == "data":
            hands.take(body)
        elif hands and request.path_params["what"] == "done":
            hands.finish(messages.parse_object(body))
        else:
            raise NotFound(_MALFORMED)
        return Response()

    return [Route("/hands", offer, methods=["POST"]), Route("/hands/{id}/{what}", hear, methods=["POST"])]


def own_folder(folder: str) -> str:
    """A seat's folder for its hands. Empty for wherever its client runs."""
    return containers.inside(folder) if containers.of(folder) else ""


class ApiWithHands(Api):
    async def call(self, method: Method, caller: Caller, request: Any) -> Any:
        if not (hands := caller.hands):
            return await super().call(method, caller, request)
        if method.name in ("Send", "Reply") and not request.reassign:
            return await self._send(method, caller, hands, request)
        if method.name == "Save":
            method = replace(method, who=Kind.TOKEN, handler=partial(_save, method, hands))
        elif method.name == "Fetch":
            method = _given(method, CLONE, _Clone(hands, request.folder))
        return await super().call(method, caller, request)

    async def _send(self, method: Method, caller: Caller, hands: Hands, asked: api.SendRequest) -> Any:
        if len(asked.attach) > limits.ATTACHMENTS:
            raise TooLarge(f"An entry is limited to {limits.ATTACHMENTS} attachments. Send an archive.")
        seat, key = await self._store.write(caller.seat), asked.request_id or caller.key
        async with staging.folder(self._node.home, *((seat.name, key) if key else ())) as folder:
            for number, path in enumerate(list(asked.attach)):
                copy = staging.place(folder, number, path)
                await hands.do("read", path, take=copy, most=limits.ATTACHMENT)
                asked.attach[number] = str(copy)
            with ExitStack() as files:
                packer = _Packer(hands, asked.folder, folder / commits.BUNDLE_NAME, files)
                return await super().call(_given(method, PACKER, packer.pack), caller, asked)


def _given(method: Method, name: str, stand_in: object) -> Method:
    """The method with a stand-in for its use of git, and so open to a caller that is afar."""

    def handler(on: Invocation, request: Any) -> Any:
        on.once.kept(name, stand_in)
        return method.handler(on, request)

    return replace(method, who=Kind.TOKEN, handler=handler)


@dataclass
class _Packer:
    hands: Hands
    named: str  # The folder that the request names, if any.
    bundle: Path
    files: ExitStack
    load: Load | None = None

    def pack(self, terms: Terms, _: Once) -> Load:
        if not self.load:
            raise NeedsFirst(lambda: None, lambda _: self._ask(terms))
        return self.load

    async def _ask(self, terms: Terms) -> None:
        folder, samples = self.named or own_folder(terms.folder), [each.has for each in terms.recipients]
        given = folder, terms.ref, samples, terms.earlier, terms.most, terms.generous
        told = await self.hands.do("pack", *given, take=self.bundle, most=terms.most)
        file = self.files.enter_context(self.bundle.open("rb")) if self.bundle.stat().st_size else None
        self.load = Load(_packed(told, bool(file)), file)


def _packed(told: Any, has_bundle: bool) -> Packed:
    """It is checked as a peer's commits are. With no repository here, no more of its history can be had."""
    try:
        described, uncommitted = told
        found = Commits.FromString(base64.b64decode(described))
        files = [text.opening(path.encode(errors="replace").decode(), limits.LINE) for path in uncommitted]
    except (TypeError, ValueError, AttributeError, DecodeError):
        raise Invalid(_MALFORMED) from None
    found.parts = int(has_bundle)
    if not commits.is_well_formed(Entry(commits=found, attachments=[Attachment()])):
        raise Invalid(_MALFORMED)
    return Packed(found, "", files)


async def _save(method: Method, hands: Hands, on: Invocation, asked: api.SaveRequest) -> api.Saved:
    async with staging.folder(on.node.home) as folder:
        copies = await method.handler(on, api.SaveRequest(id=asked.id, folder=str(folder)))
        written = [
            await hands.do("write", asked.folder, copy.name, give=copy) for copy in map(Path, copies.files)
        ]
    return api.Saved(files=[str(path).encode(errors="replace").decode() for path in written])


@dataclass
class _Clone:
    """A repository of the caller's."""

    hands: Hands
    named: str
    top: str = ""

    async def locate(self, folder: str) -> str:
        match await self.hands.do("locate", self.named or own_folder(folder)):
            case [str(top), str(common)] if common.isprintable():
                self.top = top
                return containers.held(containers.of(folder) or "afar", common[: limits.PATH])
        raise Invalid(_MALFORMED)

    async def is_whole(self, commit: str) -> bool:
        return bool(await self.hands.do("is_whole", self.top, commit))

    async def check_bases(self, told: Commits) -> None:
        _raise_lack(await self.hands.do("check_bases", self.top, _encoded(told)))

    async def unpack(self, told: Commits, bundle: Path) -> None:
        _raise_lack(await self.hands.do("unpack", self.top, _encoded(told), give=bundle))

    async def keep(self, ref: str, commit: str) -> None:
        await self.hands.do("keep", self.top, ref, commit)


def _encoded(told: Commits) -> str:
    return base64.b64encode(told.SerializeToString()).decode()


def _raise_lack(told: object) -> None:
    """Its commits reach git here, or on another machine, so they are checked as a peer's are."""
    match told:
        case None:
            return
        case [list(missing), list(has), bool(is_shallow)] if missing:
            lack = Lack(entry="0" * 16, has=map(_ascii, has), missing=map(_ascii, missing[: limits.BASES]))
            if commits.is_sound_lack(lack):
                raise MissingBase(lack.missing, lack.has, is_shallow)
    raise Invalid(_MALFORMED)


def _ascii(word: object) -> str:
    return word if isinstance(word, str) and word.isascii() else ""
