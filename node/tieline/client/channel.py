"""The client's requests and answers as the API's messages, over the HTTP that every client speaks."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from google.protobuf import json_format

from tieline import errors, local
from tieline_proto import node_pb2 as api

_METHODS = api.DESCRIPTOR.services_by_name["Node"].methods_by_name


class Channel:
    """Its own node gets protobuf, which is quicker. Another may be of any release, so it gets JSON."""

    def __init__(self, node: local.Local) -> None:
        self._node = node

    def answers(self, method: str, fields: Callable[[], Mapping[str, Any]]) -> Iterator[Any]:
        """One answer, or a stream's many."""
        answer_type = getattr(api, _METHODS[method].output_type.name)

        def body() -> bytes:
            request = _request(method, fields())
            if self._node.afar:
                return json.dumps(json_format.MessageToDict(request)).encode()
            return bytes(request.SerializeToString())

        def read(answer: bytes) -> Any:
            if answer.startswith(local.MESSAGE_MARK):
                return answer_type.FromString(answer.removeprefix(local.MESSAGE_MARK))
            if "error" in (told := json.loads(answer)):
                raise errors.named(told["kind"], told["error"], told.get("retry_after", 0))
            return json_format.ParseDict(told["result"], answer_type(), ignore_unknown_fields=True)

        return self._node.answers(method, body, read, as_protobuf=not self._node.afar)


def _request(method: str, fields: Mapping[str, Any]) -> Any:
    try:
        return getattr(api, _METHODS[method].input_type.name)(**fields)
    except (ValueError, TypeError, OverflowError, SystemError) as error:
        raise errors.Invalid(
            f"An argument cannot be sent: {error!s:.200}. Check its type and value."
        ) from None
