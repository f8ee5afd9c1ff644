"""The Python client."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypedDict, Unpack

from tieline import local
from tieline.client.channel import Channel
from tieline.home import Home
from tieline_proto import node_pb2 as api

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
    any: bool
    routine: bool
    interrupt: bool
    queue_if_limited: bool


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
        environment = os.environ | {f"TIELINE_{k}": value for k, value in given.items() if value is not None}
        process = local.describe(environment, parent=os.getpid())
        self._channel = Channel(local.Local(Home(None if home is None else os.fspath(home)), process))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection. The seat stays."""
        self._channel.close()

    def whoami(self) -> api.Identity:
        return self._channel.repeatable(lambda node: node.Whoami, api.Empty())

    def agents(self, *, idle: bool = False, all: bool = False) -> api.Seats:
        return self._channel.repeatable(lambda node: node.Agents, api.AgentsRequest(idle=idle, all=all))

    def focus(self, text: str | None = None, *, files: Iterable[Path] = ()) -> api.FocusResult:
        request = api.FocusRequest(text=text, files=_absolute(files))
        return self._channel.repeatable(lambda node: node.Focus, request)

    def quiet(self, duration: float = 0, *, off: bool = False) -> api.Seat:
        return self._channel.repeatable(lambda node: node.Quiet, api.QuietRequest(duration=duration, off=off))

    def busy(self, reason: str = "", *, off: bool = False) -> api.Seat:
        return self._channel.repeatable(lambda node: node.Busy, api.BusyRequest(reason=reason, off=off))

    def rooms(self, action: str = "", room: str = "") -> api.RoomList:
        return self._channel.repeatable(lambda node: node.Rooms, api.RoomsRequest(action=action, room=room))

    def release(self) -> api.Done:
        return self._channel.once(lambda node: node.Release, api.Empty())

    def send(
        self,
        type: str,
        text: str,
        *,
        to: str | Iterable[str] = (),
        re: str = "",
        **options: Unpack[SendOptions],
    ) -> api.Sent:
        request = _request(options, type=type, text=text, to=[to] if isinstance(to, str) else to, re=re)
        return self._channel.repeatable(lambda node: node.Send, request)

    def reply(self, id: str, text: str, **options: Unpack[SendOptions]) -> api.Sent:
        return self._channel.repeatable(lambda node: node.Reply, _request(options, re=id, text=text))

    def ask(self, name: str, text: str, *, timeout: float = 600, **options: Unpack[SendOptions]) -> api.Entry:
        """Raises TimedOut, and leaves the question open, if no answer comes."""
        request = api.AwaitRequest(
            id=self.send("QUESTION", text, to=name, **options).id, timeout=timeout or 1e-3
        )
        return self._channel.repeatable(lambda node: node.AwaitAnswer, request)

    def inbox(self, *, peek: bool = False, limit: int = 0) -> api.Entries:
        request = api.InboxRequest(peek=peek, limit=limit, request_id=local.request_id())
        return self._channel.repeatable(lambda node: node.Inbox, request)

    def unread(self, count: int = 0) -> api.Entries:
        return self._channel.once(lambda node: node.Unread, api.UnreadRequest(count=count))

    def wait(self, *, once: bool = False, timeout: float = 0, now: bool = False) -> Iterator[api.Wakeup]:
        """Yields each wake-up, across restarts of the node. Raises TimedOut if the time ends with none."""
        left = local.remaining(timeout)
        return self._channel.follow(
            lambda node: node.Wait, lambda: api.WaitRequest(once=once, timeout=left(), mid_turn=now)
        )

    def history(self, *, room: str = "", thread: str = "", before: str = "", limit: int = 0) -> api.Entries:
        request = api.HistoryRequest(room=room, thread=thread, before=before, limit=limit)
        return self._channel.repeatable(lambda node: node.History, request)

    def search(self, words: str, *, room: str = "", limit: int = 0) -> api.Entries:
        request = api.SearchRequest(words=words, room=room, limit=limit)
        return self._channel.repeatable(lambda node: node.Search, request)

    def show(self, id: str, *, part: int = 0) -> api.Entry:
        return self._channel.repeatable(lambda node: node.Show, api.ShowRequest(id=id, part=part))

    def save(self, id: str, folder: Path = ".") -> api.Saved:
        """Raises TimedOut if the files have not all arrived."""
        return self._channel.once(lambda node: node.Save, api.SaveRequest(id=id, folder=_absolute(folder)[0]))

    def status(self, id: str) -> api.Trace:
        return self._channel.repeatable(lambda node: node.Status, api.EntryRequest(id=id))

    def pending(self) -> api.Board:
        return self._channel.repeatable(lambda node: node.Pending, api.Empty())

    def working(self, id: str, note: str = "") -> api.Done:
        return self._channel.repeatable(lambda node: node.Working, api.WorkingRequest(id=id, note=note))

    def withdraw(self, id: str) -> api.Trace:
        return self._channel.repeatable(lambda node: node.Withdraw, api.EntryRequest(id=id))

    def call(self, name: str, subject: str, opening: str, *, tldr: str = "") -> api.Call:
        request = api.RingRequest(to=name, subject=subject, opening=opening, tldr=tldr)
        return self._channel.once(lambda node: node.Ring, request)

    def answer(self, note: str = "", *, tldr: str = "") -> api.Call:
        return self._channel.once(lambda node: node.Answer, api.SpeakRequest(text=note, tldr=tldr))

    def decline(self, reason: str = "") -> api.Call:
        return self._channel.once(lambda node: node.Decline, api.SpeakRequest(text=reason))

    def say(self, text: str, *, progress: bool = False, tldr: str = "", call: str = "") -> api.Call:
        request = api.SpeakRequest(text=text, progress=progress, tldr=tldr, call=call)
        return self._channel.once(lambda node: node.Say, request)

    def hangup(self, summary: str = "", *, tldr: str = "") -> api.Call:
        return self._channel.once(lambda node: node.Hangup, api.SpeakRequest(text=summary, tldr=tldr))

    def calls(self, id: str = "", *, limit: int = 0) -> api.CallList:
        return self._channel.repeatable(lambda node: node.Calls, api.CallsRequest(id=id, limit=limit))

    def peers(self) -> api.PeerList:
        return self._channel.repeatable(lambda node: node.Peers, api.Empty())

    def sync(self, *, timeout: float = 0) -> api.PeerList:
        return self._channel.repeatable(lambda node: node.Sync, api.SyncRequest(timeout=timeout))

    def stats(self) -> api.Statistics:
        return self._channel.repeatable(lambda node: node.Stats, api.Empty())


def _absolute(paths: Path | Iterable[Path]) -> list[str]:
    return [os.path.abspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _request(options: SendOptions, **fields: Any) -> api.SendRequest:
    fields |= {**options, "attach": _absolute(options.get("attach", ()))}
    fields["request_id"] = options.get("request_id") or local.request_id()
    return api.SendRequest(**fields)
