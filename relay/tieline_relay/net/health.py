"""The standard gRPC health check. It has no `Watch`, whose streams a stranger could hold for ever."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from tieline_relay.errors import MeshError
from tieline_relay.net.gate import Gate


class Health:
    def __init__(self, server: grpc.aio.Server) -> None:
        self.serving = True
        self._gate = Gate(by_source=False)  # Its own, so that a crowd of diallers does not fail a check.
        # Read as a stream, which is the same on the wire, so that the wait for the request is bounded.
        check: Any = grpc.stream_unary_rpc_method_handler(
            self._check, HealthCheckRequest.FromString, HealthCheckResponse.SerializeToString
        )
        service = grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": check})
        server.add_generic_rpc_handlers([service])

    async def _check(self, requests: Any, context: Any) -> Any:
        try:
            async with self._gate.stranger(""):
                request = await context.read()
        except (MeshError, TimeoutError, DecodeError):
            await context.abort(grpc.StatusCode.UNAVAILABLE)
        if getattr(request, "service", ""):
            await context.abort(grpc.StatusCode.NOT_FOUND)
        status = HealthCheckResponse.SERVING if self.serving else HealthCheckResponse.NOT_SERVING
        return HealthCheckResponse(status=status)
