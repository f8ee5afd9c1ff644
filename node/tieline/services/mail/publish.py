"""The steps that every entry takes on this machine, in order."""

from dataclasses import dataclass

from tieline.services.mail.asks import Asks
from tieline.services.mail.bounces import Bounces
from tieline.services.mail.filing import Arrival, Filing
from tieline.store.entries import Filed
from tieline_proto.events_pb2 import Event


@dataclass
class Publishing:
    filing: Filing
    asks: Asks
    bounces: Bounces

    def publish(self, event: Event) -> Filed:
        """For an entry that was written here."""
        filed = self.receive(self.filing.append(event), event, Arrival())
        self.bounces.check_local(filed, event.entry)
        return filed

    def receive(self, seq: int, event: Event, arrival: Arrival) -> Filed:
        filed = self.filing.file(seq, event, arrival)
        self.asks.filed(filed, event.entry)
        return filed
