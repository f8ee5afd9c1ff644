"""A relay's metrics and readiness over HTTP. Samples are taken on the event loop, and served by a thread."""

import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tieline_relay import limits
from tieline_relay.errors import Unreachable
from tieline_relay.net.addresses import Address
from tieline_relay.net.gate import Gate
from tieline_relay.service.relay import Relay
from tieline_relay.sync.journal import NotStored


class _Handler(WSGIRequestHandler):
    def log_message(self, *_: object) -> None:
        """Standard error carries only JSON lines."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = limits.MAX_HTTP_REQUESTS

    def __init__(self, address: Address) -> None:
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self._deadlines: dict[socket.socket, float] = {}  # oldest first
        super().__init__((address.host, address.port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._deadlines[request] = time.monotonic() + limits.HTTP_TIME
        super().process_request(request, client_address)

    def service_actions(self) -> None:
        """Ends the requests that are late, however they trickle in, and the oldest of a crowd."""
        self._deadlines = {request: at for request, at in self._deadlines.items() if request.fileno() >= 0}
        for request, deadline in list(self._deadlines.items()):
            if deadline <= time.monotonic() or len(self._deadlines) > limits.MAX_HTTP_REQUESTS:
                del self._deadlines[request]
                with suppress(OSError):
                    request.shutdown(socket.SHUT_RDWR)

    def handle_error(self, *_: object) -> None:
        """A load balancer's probe hangs up as it pleases."""


class Metrics(Collector):
    def __init__(self, address: Address, ready: Callable[[], bool]) -> None:
        self._ready = ready
        self._sampled: list[Metric] = []
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._exposition = make_wsgi_app(registry)
        try:
            self._server = _Server(address)
        except OSError as error:
            raise Unreachable(
                f"Cannot serve metrics on {address}: {error.strerror}. Choose another with --metrics."
            ) from error
        self._server.set_app(self._answer)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.address = Address(address.host, self._server.server_port)

    def collect(self) -> Iterable[Metric]:
        return [
            GaugeMetricFamily("tieline_relay_ready", "Whether it takes links", self._ready()),
            *self._sampled,
        ]

    def sample(self, relay: Relay, gate: Gate) -> None:
        links = GaugeMetricFamily("tieline_relay_links", "Open links", labels=["mesh"])
        held = GaugeMetricFamily("tieline_relay_spool_bytes", "Parcels waiting in the spool", labels=["mesh"])
        labels = ["mesh", "direction"]
        parcels = CounterMetricFamily("tieline_relay_parcels", "Parcels received and sent", labels=labels)
        traffic = CounterMetricFamily(
            "tieline_relay_traffic_bytes", "Traffic received and sent", labels=labels
        )
        with suppress(NotStored):  # a size that is not known is left out
            sizes = relay.spool.sizes()
            for mesh in relay.hubs:
                held.add_metric([mesh], sizes.get(mesh, 0))
        for mesh, hub in relay.hubs.items():
            links.add_metric([mesh], len(hub.links))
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

    def _answer(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] != "/ready":
            body: Iterable[bytes] = self._exposition(environ, start)
            return body
        status = "200 OK" if self._ready() else "503 Service Unavailable"
        start(status, [("Content-Type", "text/plain")])
        return [status.encode()]
