"""JSON between a command and its node, by the C core of `json`. The package itself would load `re`.

That takes longer than the node takes to deliver an entry. What others wrote is read with `json`.
"""

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Reading:
    strict, object_hook, object_pairs_hook = True, None, None
    parse_int, parse_float, parse_constant = int, float, float


def loads(data: bytes) -> "Any":
    return _json.make_scanner(_Reading)(data.decode(), 0)[0]  # type: ignore[arg-type]


def dumps(value: object, *, ensure_ascii: bool = True) -> str:
    quote = _json.encode_basestring_ascii if ensure_ascii else _json.encode_basestring
    return "".join(_json.make_encoder(None, _refuse, quote, None, ": ", ", ", False, False, True)(value, 0))


def _refuse(value: object) -> None:
    raise TypeError(f"a {type(value).__name__} is not JSON")
