"""The Python client."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack

from tieline import durations, local
from tieline.client import gathering
from tieline.client.channel import Channel
from tieline.client.connections import KeptOpen
from tieline.client.values import Event, Result
from tieline.errors import TimedOut
from tieline.home import Home
from tieline_proto import node_pb2 as api

Answer = TypeVar("Answer")
Path = str | os.PathLike[str]


class SendOptions(TypedDict, total=False):
    """The flags of `tieline send`."""

    room: str
    direct: bool
    tldr: str
    request_id: str
    expires: float
    replaces: str
    attach: Iterable[Path]
    choices: list[str]
    any: bool
    new: bool
    routine: bool
    interrupt: bool
    queue_if_limited: bool
    branch: str | bool  # A ref, or True for the one that is checked out.
    folder: Path  # The repository, if it is not the working folder's.
    outcome: Literal["done", "failed", "blocked"]


class Client:
    """One seat on this machine's node, which is started if it is down. Threads may share a client.

    An argument that is left out comes from its TIELINE_ variable. Each method is the command of its name,
    with durations in seconds. A refusal raises a TielineError.
    """

    def __init__(
        self,
        *,
        project: str | None = None,
        seat: str | None = None,
        session_id: str | None = None,
        home: Path | None = None,
        operator: bool = False,
    ) -> None:
        given = {
            "PROJECT": project,
            "SEAT": seat,
            "SESSION_ID": session_id,
            "OPERATOR": "1" * operator or None,
        }
        environment = dict(os.environ) | {
            f"TIELINE_{k}": value for k, value in given.items() if value is not None
        }
        process = local.describe(environment, parent=os.getpid())
        self._node = KeptOpen(None if home is None else Home(os.fspath(home)), process)
        self._channel = Channel(self._node)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection. The seat stays."""
        self._node.close()

    def whoami(self) -> api.Identity:
        return self._call("Whoami", api.Identity)

    def agents(self, *, idle: bool = False, all: bool = False) -> api.Seats:
        return self._call("Agents", api.Seats, idle=idle, all=all)

    def focus(self, text: str | None = None, *, files: Iterable[Path] = ()) -> api.FocusResult:
        return self._call("Focus", api.FocusResult, text=text, files=_absolute(files))

    def quiet(self, duration: float = 0, *, off: bool = False) -> api.Seat:
        return self._call("Quiet", api.Seat, duration=duration, off=off)

    def busy(self, reason: str = "", *, off: bool = False) -> api.Seat:
        return self._call("Busy", api.Seat, reason=reason, off=off)

    def rooms(self, action: str = "", room: str = "") -> api.RoomList:
        return self._call("Rooms", api.RoomList, action=action, room=room)

    def name(self, name: str) -> api.Identity:
        return self._call("Name", api.Identity, name=name)

    def release(self) -> api.Done:
        return self._call("Release", api.Done)

    def send(
        self,
        type: str,
        text: str,
        *,
        to: str | Iterable[str] = (),
        re: str = "",
        **options: Unpack[SendOptions],
    ) -> api.Sent:
        return self._call(
            "Send",
            api.Sent,
            **_fields(options, type=type, text=text, to=[to] if isinstance(to, str) else list(to), re=re),
        )

    def reply(self, id: str, text: str, **options: Unpack[SendOptions]) -> api.Sent:
        return self._call("Reply", api.Sent, **_fields(options, re=id, text=text))

    def ask(self, name: str, text: str, *, timeout: float = 600, **options: Unpack[SendOptions]) -> api.Entry:
        """Raises TimedOut, and leaves the question open, if no answer comes."""
        asked = self.send("QUESTION", text, to=name, **options)
        return self._call("AwaitAnswer", api.Entry, id=asked.id, timeout=timeout or 1e-3)

    def request(self, name: str, text: str, *, timeout: float = 0, **options: Unpack[SendOptions]) -> Result:
        """Sends a REQUEST and waits for its result. After a TimedOut it stays open."""
        return self.gather([self.send("REQUEST", text, to=name, **options)], timeout=timeout)[0]

    def gather(self, asks: Iterable[str | api.Sent], *, timeout: float = 0) -> list[Result]:
        """One result for each, in their order, once each has ended or needs its sender."""
        ids = [ask if isinstance(ask, str) else ask.id for ask in asks]
        return gathering.results(self._channel, ids, durations.checked(timeout))

    def fetch(self, id: str, folder: Path = ".", *, timeout: float = 0) -> api.Fetched:
        return self._call("Fetch", api.Fetched, id=id, folder=_absolute(folder)[0], timeout=timeout)

    def reassign(self, id: str, note: str = "", *, to: str = "") -> api.Sent:
        return self._call("Send", api.Sent, reassign=id, text=note, to=[to] if to else [])

    def mail(self, *, timeout: float = 0) -> Iterator[api.Entry]:
        """Yields what is unread, and then more at each wake-up, until the time is up. It marks each read."""
        yield from self._drain()
        with suppress(TimedOut):
            for _ in self.wait(timeout=timeout):
                yield from self._drain()

    def events(self, *, after: int | None = None) -> Iterator[Event]:
        """Follows the log from now on, or from a position, across restarts of the node."""
        return self._follow({"follow": True, "after": self._last_position() if after is None else after})

    def inbox(self, *, peek: bool = False, limit: int = 0) -> api.Entries:
        page = self._call("Inbox", api.Entries, peek=peek, limit=limit, whole=True)
        while page.remaining and 0 < (had := len(page.entries)) < limit:  # An answer is bounded in bytes.
            more = self._call(
                "Inbox", api.Entries, peek=peek, whole=True, limit=limit - had, skip=had if peek else 0
            )
            page.entries.extend(more.entries)
            page.remaining = more.remaining
            if not more.entries:
                break
        return page

    def unread(self, count: int = 0) -> api.Entries:
        return self._call("Unread", api.Entries, count=count)

    def wait(self, *, once: bool = False, timeout: float = 0, now: bool = False) -> Iterator[api.Wakeup]:
        """Yields each wake-up, across restarts of the node. Raises TimedOut if the time ends with none."""
        left = local.remaining(durations.checked(timeout))
        return self._channel.answers("Wait", lambda: {"once": once, "timeout": left(), "mid_turn": now})

    def history(
        self,
        *,
        room: str = "",
        thread: str = "",
        before: str = "",
        since: str = "",
        sender: str = "",
        limit: int = 0,
    ) -> api.Entries:
        read = partial(
            self._call, "History", api.Entries, room=room, thread=thread, since=since, sender=sender
        )
        page = read(before=before, limit=limit)
        while page.remaining and len(later := page.entries) < limit:  # An answer is bounded in bytes.
            page = read(before=later[0].id, limit=limit - len(later))
            page.entries.extend(later)
        return self._unclipped(page)

    def search(self, words: str, *, room: str = "", limit: int = 0) -> api.Entries:
        return self._unclipped(self._call("Search", api.Entries, words=words, room=room, limit=limit))

    def show(self, id: str, *, part: int = 0) -> api.Entry:
        return self._call("Show", api.Entry, id=id, part=part)

    def save(self, id: str, folder: Path = ".") -> api.Saved:
        """Raises TimedOut if the files have not all arrived."""
        return self._call("Save", api.Saved, id=id, folder=_absolute(folder)[0])

    def status(self, id: str) -> api.Trace:
        return self._call("Status", api.Trace, id=id)

    def pending(self) -> api.Board:
        return self._call("Pending", api.Board)

    def working(self, id: str, note: str = "") -> api.Done:
        return self._call("Working", api.Done, id=id, note=note)

    def withdraw(self, id: str, *, erase: bool = False) -> api.Trace:
        return self._call("Withdraw", api.Trace, id=id, erase=erase)

    def call(self, name: str, subject: str, opening: str, *, tldr: str = "") -> api.Call:
        return self._call("Ring", api.Call, to=name, subject=subject, opening=opening, tldr=tldr)

    def answer(self, note: str = "", *, tldr: str = "") -> api.Call:
        return self._call("Answer", api.Call, text=note, tldr=tldr)

    def decline(self, reason: str = "") -> api.Call:
        return self._call("Decline", api.Call, text=reason)

    def say(self, text: str, *, progress: bool = False, tldr: str = "", call: str = "") -> api.Call:
        return self._call("Say", api.Call, text=text, progress=progress, tldr=tldr, call=call)

    def hangup(self, summary: str = "", *, tldr: str = "") -> api.Call:
        return self._call("Hangup", api.Call, text=summary, tldr=tldr)

    def calls(self, id: str = "", *, limit: int = 0) -> api.CallList:
        return self._call("Calls", api.CallList, id=id, limit=limit)

    def peers(self) -> api.PeerList:
        return self._call("Peers", api.PeerList)

    def sync(self, *, timeout: float = 0) -> api.PeerList:
        return self._call("Sync", api.PeerList, timeout=timeout)

    def stats(self) -> api.Statistics:
        return self._call("Stats", api.Statistics)

    def _drain(self) -> Iterator[api.Entry]:
        while page := self.inbox(limit=1).entries:
            yield page[0]

    def _last_position(self) -> int:
        """The log leaves out what this seat may not read, so its last line may lie further back."""
        for limit in (1, 100, 10_000, 1_000_000):
            if lines := list(self._channel.answers("Log", partial(dict, limit=limit))):
                return int(lines[-1].position)
        return 0

    def _follow(self, request: dict[str, Any]) -> Iterator[Event]:
        for line in self._channel.answers("Log", lambda: request):
            request["after"], at = line.position, datetime.fromisoformat(line.at)
            yield Event(line.position, at, line.kind, line.host, line.text, line.entry or None)

    def _unclipped(self, page: api.Entries) -> api.Entries:
        for entry in page.entries:
            if entry.clipped:
                entry.text, entry.clipped = self.show(entry.id).text, False
        return page

    def _call(self, method: str, _answer: type[Answer], /, **fields: Any) -> Answer:
        answers: list[Answer] = list(self._channel.answers(method, lambda: fields))
        return answers[0]


def _absolute(paths: Path | Iterable[Path]) -> list[str]:
    return [os.path.abspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _fields(options: SendOptions, **fields: Any) -> dict[str, Any]:
    fields |= {**options, "attach": _absolute(options.get("attach", ())), "branch": None, "folder": None}
    if (branch := options.get("branch")) not in (None, False):
        fields |= {
            "branch": "" if branch is True else branch,
            "folder": os.path.abspath(options.get("folder", ".")),
        }
    return fields
