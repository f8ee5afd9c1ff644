"""What a command that needs no node asks of whoever runs it."""

import sys

from tieline import local
from tieline.cli import frame
from tieline.cli.frame import Arguments
from tieline.errors import Forbidden, TielineError
from tieline.home import Home


def check(home: Home, what: str) -> None:
    """Refuses an agent. A node that runs knows more of who is calling, so it is asked too."""
    from tieline.harness.session import descent
    from tieline.rules import authority
    from tieline.rules.authority import Kind
    from tieline.services.seats.sessions import Process

    is_agent = descent.is_agents(Process.parse(local.describe()), home, lambda _: False)
    try:
        frame.call(Arguments(operator=True, home=home), "Whoami", start=False)
    except TielineError as error:
        is_agent |= isinstance(error, Forbidden)
    authority.check(Kind.AGENT if is_agent else Kind.PERSON, Kind.PERSON, what)


def agrees(question: str, *, by_default: bool) -> bool:
    """Asked at a terminal. The end of its input is a no."""
    print(f"{question} [{'Y/n' if by_default else 'y/N'}] ", end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    return line.strip().lower() in ("y", "yes") or (by_default and line.isspace())
