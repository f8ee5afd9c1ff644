"""Tells the node that a wake-up has been handed over. Until then it does not count, and is made again."""

from tieline import local
from tieline.errors import TielineError

_SECONDS = 2.0


def give_back(node: local.Local, ticket: str) -> None:
    try:  # noqa: SIM105 - `contextlib` would slow every hook.
        node.post(f"/handed/{ticket}", b"", start=False, timeout=_SECONDS).close()
    except TielineError:
        pass
