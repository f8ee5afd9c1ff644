"""Calls."""

from tieline.cli import frame
from tieline.cli.frame import OPERATOR, TLDR, Arguments, arg, command, count, flag

GROUP = "Calls"


@command(
    arg("name", metavar="NAME", help="one seat"),
    arg("subject", metavar="SUBJECT"),
    arg("opening", metavar="OPENING", help="what you want, or - to read it from stdin"),
    TLDR,
)
def call(args: Arguments) -> None:
    """Ring a seat.

    If the seat cannot take it, the subject and the opening are left as voicemail.
    """
    request = {
        "to": args.name,
        "subject": args.subject,
        "opening": frame.text(args.opening),
        "tldr": frame.text(args.tldr),
    }
    frame.run(args, "Ring", request)


@command(arg("text", metavar="NOTE", nargs="?", default=""), TLDR)
def answer(args: Arguments) -> None:
    """Pick up the call that is ringing.

    The note reaches the caller and wakes nobody.
    """
    _speak(args, "Answer")


@command(arg("text", metavar="REASON", nargs="?", default=""))
def decline(args: Arguments) -> None:
    """Turn down the call that is ringing."""
    _speak(args, "Decline")


@command(
    arg("text", metavar="TEXT", help="the line, or - to read it from stdin"),
    flag("--progress", "only show that you are alive: it wakes nobody"),
    arg("--call", metavar="ID", default="", help="with --operator, the call to speak into"),
    TLDR,
    OPERATOR,
)
def say(args: Arguments) -> None:
    """Speak in your call.

    It wakes the other end.
    """
    _speak(args, "Say")


@command(arg("text", metavar="SUMMARY", nargs="?", default=""), TLDR)
def hangup(args: Arguments) -> None:
    """End or cancel your call.

    The summary stands at the head of the transcript.
    """
    _speak(args, "Hangup")


@command(
    arg("id", metavar="ID", nargs="?", default="", help="one call, with its lines whole"),
    arg("--limit", metavar="N", type=count, default=0, help="this many calls (default 5)"),
    OPERATOR,
)
def calls(args: Arguments) -> None:
    """Show calls and their transcripts."""
    frame.run(args, "Calls", {"id": args.id, "limit": args.limit})


def _speak(args: Arguments, method: str) -> None:
    request = {name: getattr(args, name) for name in ("progress", "call") if hasattr(args, name)}
    request["tldr"] = frame.text(getattr(args, "tldr", ""))
    frame.run(args, method, {"text": frame.text(args.text), **request})
