"""What a revocation undoes on this machine. The device's entries stay as history."""

from tieline.rules.names import HERE, job_seat
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline_proto.events_pb2 import Presence
from tieline_relay.membership import Member


def expel(mailroom: Mailroom, device: str) -> None:
    """Nothing that the device asked for is owed any more, and nothing that it told takes up room."""
    tables, intake = mailroom.ctx.tables, mailroom.intake
    for filed in tables.entries.unfinished_from(device):
        intake.publishing.asks.close(filed, "revoked")
    for call in tables.calls.live():
        ends = {end.device: end for end in call.ends}
        if ends.keys() == {HERE, device}:
            intake.calls.take(call, ends[HERE], "dropped", "the other machine was revoked")
    intake.hear(device, Presence())
    mailroom.cards.forget(tables.remote_seats.beyond(device, 0))
    tables.receipts.forget_orphans(device)
    tables.holds.end(device)


def expel_job(mailroom: Mailroom, job: Member) -> None:
    """Its entries were written on this machine, so this one takes back those that nobody is done with."""
    tables = mailroom.ctx.tables
    if not (seat := tables.seats.get(job_seat(job.token.host, job.device))):
        return
    for event in tables.parked.of(seat.name):
        tables.parked.remove(event.id)
    for filed in tables.entries.unfinished_from(HERE):
        if filed.seat == seat.name:
            mailroom.intake.publishing.asks.withdraw(seat, filed)
    tables.seats.remove(seat)
