"""A message bus for coding agents.

The public API is what `__all__` names, with the messages of `tieline_proto.node_pb2` that `Client` returns.
Every module of this package is private, and may change in any release.
"""

from tieline.errors import (
    Conflict,
    Forbidden,
    Interrupted,
    Invalid,
    NotFound,
    OverBudget,
    TielineError,
    TimedOut,
    TooLarge,
    Unauthenticated,
    Unavailable,
)
from tieline.version import __version__

__all__ = [
    "Client",
    "Conflict",
    "Event",
    "Forbidden",
    "Interrupted",
    "Invalid",
    "NotFound",
    "OverBudget",
    "Result",
    "TielineError",
    "TimedOut",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "__version__",
    "plain",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tieline.client import Client
    from tieline.client.values import Event, Result, plain
else:

    def __getattr__(name: str) -> object:
        # The client imports protobuf, which no command or hook should pay for.
        if name not in ("Client", "Event", "Result", "plain"):
            raise AttributeError(f"module 'tieline' has no attribute {name!r}")
        from tieline import client

        return client.Client if name == "Client" else getattr(client.values, name)
