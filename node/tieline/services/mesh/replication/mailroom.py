"""What the mesh uses of the rest of the node."""

from dataclasses import dataclass

from tieline.services.context import Context
from tieline.services.journal import Journal
from tieline.services.mail.bounces import Bounces
from tieline.services.mesh.replication.intake import Intake
from tieline.services.seats.directory import Directory
from tieline.services.seats.remote import SeatCards
from tieline.services.seats.rooms import Rooms
from tieline_relay.jobs.desk import Serve, not_serving


@dataclass
class Mailroom:
    ctx: Context
    journal: Journal
    rooms: Rooms
    directory: Directory
    cards: SeatCards
    intake: Intake
    bounces: Bounces
    serve_job: Serve = not_serving  # Until the doors are open.
