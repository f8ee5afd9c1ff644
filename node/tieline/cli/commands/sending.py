"""Writing entries, and following what becomes of them."""

import os
import sys

from tieline import errors, local
from tieline.cli import frame
from tieline.cli.frame import (
    OPERATOR,
    TLDR,
    Answer,
    Arguments,
    Json,
    arg,
    command,
    duration,
    flag,
    one_of,
    several,
)

GROUP = "Mail"

_ID = arg("id", metavar="ID", help="an entry's id, or the start of it")
_TEXT = arg("text", metavar="TEXT", help="the text, or - to read it from stdin")
_PLACE = one_of(
    arg("--room", metavar="R", default="", help="a room other than the seat's default"),
    flag("--direct", "in no room: only its seats and the operator read it"),
)
_OPTIONS = (
    TLDR,
    arg("--request-id", metavar="K", default="", help="a retry with the same one never delivers twice"),
    arg("--expires", metavar="D", type=duration, default=0, help="after this long it wakes nobody"),
    arg("--replaces", metavar="ID", default="", help="an entry of yours that this supersedes"),
    arg("--attach", metavar="FILE", action="append", default=[], help="a file of up to 64 MiB"),
    arg(
        "--branch",
        metavar="REF",
        nargs="?",
        const="",
        help="also send the commits that the other side lacks (default: those checked out)",
    ),
    flag("--routine", "the page folds it into one line"),
    flag("--interrupt", "show it to a busy seat inside its turn"),
    flag("--queue-if-limited", "over budget, park it rather than fail"),
    OPERATOR,
)
_ANY = flag("--any", "give it to the first agent among the addressees that is free")
_NEW = flag("--new", "in a project that is on call, start a fresh agent even if one is live")
_CHOICE = arg(
    "--choice", metavar="TEXT", action="append", default=[], help="an answer to offer the operator; repeat it"
)
_COPIED = ("room", "direct", "expires", "replaces", "routine", "interrupt", "queue_if_limited")


@command(
    arg("type", metavar="TYPE", help="QUESTION, ANSWER, FACT or REQUEST"),
    _TEXT,
    several("--to", metavar="NAME", help="project, project#id or project@host#id"),
    _PLACE,
    arg("--re", metavar="ID", default="", help="the entry that this replies to"),
    _ANY,
    _NEW,
    _CHOICE,
    *_OPTIONS,
)
def send(args: Arguments) -> None:
    """Send an entry.

    With no --to it is a broadcast, and only a QUESTION or REQUEST wakes the room.
    """
    request = _request(args, {"type": args.type or " ", "to": args.to, "re": args.re, "any": args.any})
    if _is_a_job(args):
        from tieline.cli import job

        sent = job.send(request)
        return frame.show(args, sent.result, sent.text)
    return _report(args, frame.call(args, "Send", request))


@command(
    _ID,
    _TEXT,
    arg(
        "--outcome",
        type=str.lower,
        choices=("done", "failed", "blocked"),
        help="how a task ended; blocked leaves it open",
    ),
    _PLACE,
    *_OPTIONS,
)
def reply(args: Arguments) -> None:
    """Answer an entry.

    It is an ANSWER to the entry's sender, in the entry's room. To an ask with choices, a number picks one.
    """
    _report(args, frame.call(args, "Reply", _request(args, {"re": args.id, "outcome": args.outcome or ""})))


@command(
    arg("name", metavar="NAME", help="whom to ask"),
    _TEXT,
    arg("--timeout", metavar="D", type=frame.timeout, default=600, help="how long to wait (default 10m)"),
    _PLACE,
    _ANY,
    _NEW,
    _CHOICE,
    *_OPTIONS,
)
def ask(args: Arguments) -> None:
    """Send a question and wait for its answer.

    After a time-out the question stays open, and its answer comes to the inbox.
    """
    left = local.remaining(args.timeout)
    question = _request(args, {"type": "QUESTION", "to": [args.name], "any": args.any})
    if _is_a_job(args):
        from tieline.cli import job

        answer = job.ask(question, args.timeout)
        return frame.show(args, answer.result, answer.text)
    sent = frame.call(args, "Send", question)
    if sys.stderr.isatty():
        print(sent.text, file=sys.stderr)
    request = {"id": sent.result["id"], "timeout": left(), "peek": True}
    try:
        answer = frame.call(args, "AwaitAnswer", request, waits=True)
    except errors.Unavailable as error:
        raise errors.Unavailable(
            f"The node stopped or failed. The question stays open: see `tieline status {request['id']}`."
        ) from error
    frame.show(args, answer.result, answer.text)
    return frame.mark_read(args, [answer.result])


@command(_ID, OPERATOR)
def status(args: Arguments) -> None:
    """Say where an entry is, for each recipient."""
    frame.run(args, "Status", {"id": args.id})


@command(arg("--page", metavar="N", type=frame.count, help="past 100 asks, list the Nth hundred"), OPERATOR)
def pending(args: Arguments) -> None:
    """List your open asks, those you owe, and what finished lately."""
    frame.run(args, "PendingPage", {"page": args.page})


@command(_ID, arg("note", metavar="NOTE", nargs="?", default=""), OPERATOR)
def working(args: Arguments) -> None:
    """Say that you have taken up an ask.

    It wakes nobody, and shows in the asker's `pending`.
    """
    frame.run(args, "Working", {"id": args.id, "note": frame.text(args.note)})


@command(_ID, flag("--erase", "also destroy its text and files on every machine"), OPERATOR)
def withdraw(args: Arguments) -> None:
    """Take back an entry.

    It then wakes nobody, and a seat that has read it is told. A machine that does not have it yet never gets
    its text or files. With --operator, the person takes back an entry of any seat on this machine.
    """
    frame.run(args, "Withdraw", {"id": args.id, "erase": args.erase})


def _is_a_job(args: Arguments) -> bool:
    return "TIELINE_JOB" in os.environ and not args.operator


def _request(args: Arguments, request: Json) -> Json:
    request |= {name: value for name in _COPIED if (value := getattr(args, name))}
    request |= {"text": frame.text(args.text), "tldr": frame.text(args.tldr)}
    request["new"] = getattr(args, "new", False)
    request["choices"] = [frame.text(choice) for choice in getattr(args, "choice", ())]
    request["attach"] = [frame.path(file) for file in args.attach]
    if args.branch is not None:
        request |= {"branch": args.branch, "folder": frame.path(".")}
    request["request_id"] = args.request_id
    return request


def _report(args: Arguments, sent: Answer) -> None:
    frame.show(args, sent.result, sent.text)
    if args.attach and sys.stderr.isatty() and not args.json:
        from tieline.cli import progress

        progress.upload(args, sent.result["id"])
