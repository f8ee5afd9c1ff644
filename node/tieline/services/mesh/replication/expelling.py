"""What a revocation undoes on this machine. The device's entries stay as history."""

from tieline.rules.names import HERE
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline_proto.events_pb2 import Presence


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
