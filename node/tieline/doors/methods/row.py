"""A method of the Node service is one row: its handler, how that runs, who may call it, and its words."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

from google.protobuf.message import Message

from tieline.doors.callers import Caller
from tieline.doors.core import Core
from tieline.doors.node import Node
from tieline.doors.text import Voice
from tieline.errors import TielineError
from tieline.rules.authority import Kind
from tieline.store.seats import Seat
from tieline.store.slow import Once
from tieline_proto import node_pb2 as api


class Runs(Enum):
    VIEW = auto()  # In slices, on a snapshot of the database. It writes nothing.
    CHANGE = auto()  # Whole, in the transaction that takes the caller's seat. A repeat gets its first result.
    STEPS = auto()  # A coroutine or a stream, once the seat is taken. It makes its own transactions.
    MACHINE = auto()  # The same, with no seat.


@dataclass
class Invocation:
    """What a handler is given beside its request."""

    node: Node
    caller: Caller
    about: str = ""  # The entry that the request turns to.
    once: Once = field(default_factory=Once)

    @property
    def core(self) -> Core:
        return self.node.core

    def start_again(self) -> None:
        """An attempt that was rolled back may have taken the seat."""
        vars(self).pop("seat", None)

    @cached_property
    def seat(self) -> Seat:
        """A plain shell that turns to an entry which was sent to the operator is the operator."""
        core = self.core
        if self.about and self.caller.is_person() and core.entries.is_for(core.seats.operator(), self.about):
            return core.seats.operator()
        return self.caller.seat()


@dataclass(frozen=True)
class Method:
    name: str
    runs: Runs
    handler: Callable[[Invocation, Any], Any]
    words: Callable[[Any, Voice], str] | None = None  # With none, only the result's notices are shown.
    who: Kind | Callable[[Any], Kind] = Kind.TOKEN  # The least caller, which may depend on the request.
    about: str = ""  # The request's field that names an entry which may be the operator's.
    long: bool | Callable[[Any], bool] = False  # A change that may commit in steps: see `store/steps.py`.
    waits: bool = False  # It ends if its caller leaves or the node stops.
    once: bool = False  # It is not replayed and must not be done twice, so a repeat is refused.
    then: Callable[[Invocation, Any], Awaitable[Message]] | None = None  # Takes a change's result further.
    # What was done, for the log, as in "invited box". What an agent did is also put before the person.
    logged: Callable[[Any], str] | None = None
    on_refusal: Callable[[Invocation, Any, TielineError], None] | None = None

    @cached_property
    def request_type(self) -> type[Message]:
        found: type[Message] = getattr(api, self._declared.input_type.name)
        return found

    @cached_property
    def result_type(self) -> type[Message]:
        found: type[Message] = getattr(api, self._declared.output_type.name)
        return found

    @cached_property
    def streams(self) -> bool:
        return bool(self._declared.server_streaming)

    @property
    def _declared(self) -> Any:
        return api.DESCRIPTOR.services_by_name["Node"].methods_by_name[self.name]
