"""A relay's Prometheus metrics. They are sampled on the event loop, and served from another thread."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tieline_relay.errors import Unreachable
from tieline_relay.net.addresses import Address
from tieline_relay.net.gate import Gate
from tieline_relay.service.relay import Relay


class Metrics(Collector):
    def __init__(self, address: Address) -> None:
        self._sampled: list[Metric] = []
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._server, _ = start_http_server(address.port, address.host, registry)
        except OSError as error:
            raise Unreachable(
                f"Cannot serve metrics on {address}: {error.strerror}. Choose another with --metrics."
            ) from error
        self.address = Address(address.host, self._server.server_port)

    def collect(self) -> Iterable[Metric]:
        return self._sampled

    def sample(self, relay: Relay, gate: Gate) -> None:
        links = GaugeMetricFamily("tieline_relay_links", "Open links", labels=["mesh"])
        held = GaugeMetricFamily("tieline_relay_spool_bytes", "Parcels waiting in the spool", labels=["mesh"])
        labels = ["mesh", "direction"]
        parcels = CounterMetricFamily("tieline_relay_parcels", "Parcels received and sent", labels=labels)
        traffic = CounterMetricFamily(
            "tieline_relay_traffic_bytes", "Traffic received and sent", labels=labels
        )
        for mesh, hub in relay.hubs.items():
            links.add_metric([mesh], len(hub.links))
            held.add_metric([mesh], relay.spool.size(mesh))
            for direction in ("in", "out"):
                parcels.add_metric([mesh, direction], hub.counts[f"parcels_{direction}"])
                traffic.add_metric([mesh, direction], hub.counts[f"bytes_{direction}"])
        self._sampled = [
            GaugeMetricFamily("tieline_relay_meshes", "Meshes served", len(relay.hubs)),
            GaugeMetricFamily(
                "tieline_relay_strangers", "Streams that have proved no key yet", gate.strangers
            ),
            CounterMetricFamily("tieline_relay_refused", "Streams turned away", gate.refused),
            *(links, held, parcels, traffic),
        ]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
