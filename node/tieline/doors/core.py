"""The services that doors call. `daemon/assembly.py` builds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tieline.services.attendance import Attendance
from tieline.services.calls.calling import Calling
from tieline.services.commits.fetching import Fetching
from tieline.services.commits.supplying import Supplying
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.history import History
from tieline.services.entries.index import Entries
from tieline.services.entries.wants import Wants
from tieline.services.journal import Journal
from tieline.services.mail.asks import Asks
from tieline.services.mail.board import Boards
from tieline.services.mail.collisions import Collisions
from tieline.services.mail.delivery import Delivering
from tieline.services.mail.gathering import Gathering
from tieline.services.mail.inbox import Inbox
from tieline.services.mail.parked import Parking
from tieline.services.mail.sending import Sending
from tieline.services.mail.status import Status
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.services.naming import Naming
from tieline.services.oncall.parts import OnCall
from tieline.services.operator.log import Log
from tieline.services.operator.overview import Overview
from tieline.services.projects.registry import Projects
from tieline.services.replays import Replays
from tieline.services.seats.directory import Directory
from tieline.services.seats.focus import Focus
from tieline.services.seats.local import Seats
from tieline.services.seats.presence import Presence
from tieline.services.seats.rooms import Rooms
from tieline.services.seats.trust import Trust
from tieline.services.seats.waiters import Waiters
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.waves import Waves
from tieline.services.wake.waking import Waking


@dataclass
class Core:
    """A node without its doors and links. It needs no socket, so a simulation can run it."""

    ctx: Context
    journal: Journal
    replays: Replays
    seats: Seats
    rooms: Rooms
    directory: Directory
    waiters: Waiters
    presence: Presence
    focus: Focus
    collisions: Collisions
    naming: Naming
    attendance: Attendance
    entries: Entries
    attachments: Attachments
    wants: Wants
    history: History
    projects: Projects
    fetching: Fetching
    supplying: Supplying
    waking: Waking
    trust: Trust
    delivering: Delivering
    triage: Triage
    waves: Waves
    asks: Asks
    parking: Parking
    sending: Sending
    status: Status
    boards: Boards
    inbox: Inbox
    gathering: Gathering
    calling: Calling
    mailroom: Mailroom
    log: Log
    overview: Overview
    on_call: OnCall
    sweeps: Sequence[Callable[[], None]]

    def sweep(self) -> None:
        """Acts on every deadline that has passed. They live in tables, so they survive a restart."""
        for sweep in self.sweeps:
            sweep()
