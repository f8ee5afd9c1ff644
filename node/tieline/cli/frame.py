"""What a command is made of: its arguments, its calls to the node, and its output.

Every command loads this, so it imports little, and `re` least of all.
"""

import os
import sys

from tieline import errors, limits, local
from tieline.cli import quick_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Callable, Iterator
    from typing import Any, NoReturn

    Arguments = Namespace
    Json = dict[str, Any]
    Run = Callable[[Arguments], int | None]
    Argument = Callable[[ArgumentParser], object]
else:
    from types import SimpleNamespace

    Arguments, Json, Run, Argument = SimpleNamespace, dict, object, object

_MARKS = 1_000  # Ids in one request.


class BadUsage(errors.Invalid):
    pass


def misused(command: str, message: str) -> "NoReturn":
    raise BadUsage(f"{message.rstrip('.')}. See `{command} --help`.")


class Command:
    def __init__(self, arguments: tuple[Argument, ...], run: Run) -> None:
        self.arguments, self.run = arguments, run


def command(*arguments: Argument) -> "Callable[[Run], Command]":
    """The function has the command's name, and its docstring is the command's help."""
    return lambda run: Command(arguments, run)


def arg(*names: str, **options: "Any") -> Argument:
    return lambda parser: parser.add_argument(*names, **options)


def flag(name: str, help: str) -> Argument:
    return arg(name, action="store_true", help=help)


def several(name: str, **options: "Any") -> Argument:
    """A flag for a list. It may be repeated, and its items may be parted by commas."""
    return arg(name, action="extend", type=items, default=[], **options)


def items(typed: str) -> list[str]:
    """An empty one is passed on: `--to ""` must be refused, and not become a broadcast."""
    return [item.strip() for item in typed.split(",") if item.strip()] or [""]


def declare(command: Command, parser: "ArgumentParser") -> None:
    for argument in (*command.arguments, flag("--json", "print JSON")):
        argument(parser)


def one_of(*arguments: Argument) -> Argument:
    def add(parser: "ArgumentParser") -> None:
        group = parser.add_mutually_exclusive_group()
        for argument in arguments:
            argument(group)  # type: ignore[arg-type]

    return add


def takes_program(parser: "ArgumentParser") -> None:
    """Whatever follows `--` is another program's command line, and is left in `args.program`."""
    parser.set_defaults(program=[])


OPERATOR = flag("--operator", "act as the person, not as a seat")
TLDR = arg("--tldr", metavar="T", default="", help="a summary, required past 2,400 characters; - for stdin")


def duration(typed: str) -> float:
    """How long something lasts: with its unit, and above 0."""
    from tieline import durations

    return _seconds(durations.lifetime, typed)


def age(typed: str) -> float:
    from tieline import durations

    return _seconds(durations.age, typed)


def timeout(typed: str) -> float:
    """A bare number is seconds."""
    from tieline import durations

    return _seconds(durations.parse, typed)


def _seconds(read: "Callable[[str], float]", typed: str) -> float:
    """Never 0, which the API reads as "not given"."""
    try:
        return read(typed) or 0.001
    except errors.Invalid as error:
        raise wrong_value(str(error)) from None


def wrong_value(why: str) -> Exception:
    from argparse import ArgumentTypeError

    return ArgumentTypeError(why)


def count(typed: str) -> int:
    if not (typed.strip().isdecimal() and len(typed) < 10 and int(typed)):
        raise wrong_value(f"{typed[: limits.NAME]!r} is not a whole number from 1 to 999999999.")
    return int(typed)


def text(typed: str) -> str:
    """The text itself, or for `-` what is on stdin."""
    if typed != "-":
        return typed
    if sys.stdin.closed:
        raise errors.Invalid("Only one argument can be read from stdin. Give the other in place of its `-`.")
    with sys.stdin:
        data = sys.stdin.buffer.read(limits.TEXT_BYTES + 4)
    if len(data) == limits.TEXT_BYTES + 4:
        raise errors.TooLarge(
            f"The text is past the limit of {limits.TEXT_BYTES >> 10} KiB. Attach it as a file."
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise errors.Invalid("What is on stdin is not UTF-8 text. Save it as UTF-8, or attach it.") from None


def path(typed: str) -> str:
    return os.path.abspath(os.path.expanduser(typed))


class Answer:
    def __init__(self, told: Json) -> None:
        if "error" in told:
            raise errors.named(told["kind"], told["error"], told.get("retry_after", 0))
        self.result: Json = told["result"]
        self.text: str = told["text"]  # For a method that the node has no words for, only its notices.


def show(args: Arguments, result: Json, words: str) -> None:
    print(quick_json.dumps(result) if args.json else words, flush=True)


def call(
    args: Arguments,
    method: str,
    request: Json | None = None,
    *,
    waits: bool = False,
    start: bool = True,
) -> Answer:
    """`waits` says that it may take any time."""
    (answer,) = follow(args, method, lambda: request or {}, waits=waits, start=start)
    return answer


def run(args: Arguments, method: str, request: Json | None = None) -> None:
    answer = call(args, method, request)
    show(args, answer.result, answer.text)


def follow(
    args: Arguments, method: str, request: "Callable[[], Json]", *, waits: bool = True, start: bool = True
) -> "Iterator[Answer]":
    return _node(args).answers(
        method,
        lambda: _encoded(request()),
        lambda line: Answer(quick_json.loads(line)),
        start=start,
        timeout=None if waits else local.PATIENCE,
    )


def mark_read(args: Arguments, printed: list[Json], characters: int = 0) -> None:
    """Only now, so that mail which could not be printed stays unread."""
    ids, last = [entry["id"] for entry in printed], printed[-1]
    part = last["part"] if last["part"] < last["parts"] else 0
    for start in range(0, len(ids), _MARKS):
        request = {"ids": ids[start : start + _MARKS], "part": part, "characters": 0 if start else characters}
        call(args, "MarkRead", request)


def _node(args: Arguments) -> local.Local:
    environment = {**os.environ, "TIELINE_OPERATOR": "1"} if getattr(args, "operator", False) else None
    return local.Local(getattr(args, "home", None), local.describe(environment))


def _encoded(request: Json) -> bytes:
    try:
        return quick_json.dumps(request, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise errors.Invalid("An argument is not UTF-8 text. Convert it, or attach it as a file.") from None
