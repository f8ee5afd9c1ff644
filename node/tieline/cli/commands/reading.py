"""Reading entries, and waiting for them."""

import os
import sys
import time

from tieline import errors, local
from tieline.cli import frame
from tieline.cli.frame import OPERATOR, Answer, Arguments, Json, arg, command, count, flag

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

GROUP = "Mail"

_ID = arg("id", metavar="ID", help="an entry's id, or the start of it")
_LIMIT = arg("--limit", metavar="N", type=count, default=0, help="this many entries, however long they are")
_ROOM = arg("--room", metavar="R", default="", help="only this room")


@command(flag("--peek", "mark nothing read"), _LIMIT, OPERATOR)
def inbox(args: Arguments) -> None:
    """Read what is unread.

    Waking entries come first, then the rest, each by arrival. What it shows is marked read.
    """
    request = {"peek": args.peek, "reader": os.getpid()}
    pages = _pages(args, "Inbox", lambda so_far: request | {"skip": len(so_far)})
    shown = _show_pages(args, pages, last=pages[-1])
    if shown and not args.peek:
        frame.mark_read(args, shown, characters=sum(len(entry["text"]) for entry in shown))


@command(arg("count", metavar="N", nargs="?", type=count, default=0), OPERATOR)
def unread(args: Arguments) -> None:
    """Show what is unread, or make the last N entries unread again.

    It marks nothing read, and wakes nobody.
    """
    frame.run(args, "Unread", {"count": args.count})


@command(
    flag("--once", "exit after one wake-up"),
    flag("--read", "print the mail that woke you, and mark it read"),
    arg(
        "--timeout",
        metavar="D",
        type=frame.timeout,
        default=0,
        help="stop after this long; exit 3 if none came",
    ),
    flag("--now", "you wait inside your own turn, so hold nothing for its end"),
    arg(
        "--all", metavar="ID", nargs="*", help="wait for the answers to these asks, or to all your open ones"
    ),
    flag("--later", "with --all: return at once, and be woken when the last is answered"),
    OPERATOR,
)
def wait(args: Arguments) -> None:
    """Print a line whenever this seat is woken.

    Without --read, a wake-up marks nothing read. It carries on when the node restarts. With --operator it
    waits for asks to the person.
    """
    left = local.remaining(args.timeout)
    if args.later and args.all is None:
        args.usage_error("--later goes with --all")
    if args.read and args.operator:
        args.usage_error("--read does not go with --operator, whose asks are in --json")
    if args.all is not None:
        ids = [each for typed in args.all for each in typed.replace(",", " ").split()]
        request = {"ids": ids, "timeout": left(), "later": args.later, "peek": True}
        answer = frame.call(args, "Gather", request, waits=True)
        frame.show(args, answer.result, answer.text)
        if shown := [each for each in answer.result["answers"] if not each["clipped"]]:
            frame.mark_read(args, shown)
        return
    for wakeup in frame.follow(
        args, "Wait", lambda: {"once": args.once, "timeout": left(), "mid_turn": args.now}
    ):
        if not args.read:
            frame.show(args, wakeup.result, wakeup.text)
            continue
        page = frame.call(args, "Inbox", {"reader": os.getpid()})
        frame.show(args, wakeup.result | page.result, page.text)
        if shown := page.result["entries"]:
            frame.mark_read(args, shown, characters=sum(len(entry["text"]) for entry in shown))


@command(
    _ROOM,
    arg("--thread", metavar="ID", default="", help="only the thread of this entry"),
    arg("--since", metavar="WHEN", default="", help="only after this entry or date, or in the last 2h"),
    arg("--from", dest="sender", metavar="NAME", default="", help="only what this seat or project wrote"),
    arg("--before", metavar="ID", default="", help="only what came before this entry, or a date"),
    _LIMIT,
    OPERATOR,
)
def history(args: Arguments) -> None:
    """Show the latest entries.

    The oldest comes first.
    """

    def request(so_far: list[Json]) -> Json:
        return {
            "room": args.room,
            "thread": args.thread,
            "since": args.since,
            "sender": args.sender,
            "before": so_far[0]["id"] if so_far else args.before,
        }

    pages = _pages(args, "History", request)
    _show_pages(args, pages[::-1], last=pages[-1])


@command(arg("words", metavar="WORDS", nargs="+"), _ROOM, _LIMIT, OPERATOR)
def search(args: Arguments) -> None:
    """Find entries by their words.

    An entry must hold every word, in any letter case and with or without accents.
    """
    request = {"words": " ".join(args.words), "room": args.room, "limit": args.limit}
    frame.run(args, "Search", request)


@command(_ID, arg("--part", metavar="N", type=count, default=0, help="only this part of it"), OPERATOR)
def show(args: Arguments) -> None:
    """Show one entry, whole."""
    frame.run(args, "Show", {"id": args.id, "part": args.part})


@command(
    _ID,
    arg("folder", metavar="FOLDER", nargs="?", default=".", help="default: the working folder"),
    arg(
        "--timeout",
        metavar="D",
        type=frame.timeout,
        default=10,
        help="how long to wait for the rest (default 10s)",
    ),
    OPERATOR,
)
def save(args: Arguments) -> None:
    """Write out an entry's attachments.

    It writes nothing outside the folder, and never over a file.
    """
    if sys.stderr.isatty() and not args.json:
        from tieline.cli import progress

        progress.download(args, args.id)
    deadline = time.monotonic() + args.timeout
    while True:
        try:
            return frame.run(args, "Save", {"id": args.id, "folder": frame.path(args.folder)})
        except errors.TimedOut:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def _pages(args: Arguments, method: str, request: "Callable[[list[Json]], Json]") -> list[Answer]:
    """An answer is bounded in bytes, so a --limit may take several. `request` gets the latest page first."""
    pages: list[Answer] = []
    so_far: list[Json] = []
    while True:
        pages.append(page := frame.call(args, method, request(so_far) | {"limit": args.limit - len(so_far)}))
        so_far[:0] = page.result["entries"]
        if not (page.result["entries"] and page.result["remaining"] and len(so_far) < args.limit):
            return pages


def _show_pages(args: Arguments, pages: list[Answer], last: Answer) -> list[Json]:
    """`last` says what is left. Mail that arrives between two pages can put one entry on both."""
    entries = list({entry["id"]: entry for page in pages for entry in page.result["entries"]}.values())
    frame.show(args, last.result | {"entries": entries}, "\n\n".join(page.text for page in pages))
    return entries
