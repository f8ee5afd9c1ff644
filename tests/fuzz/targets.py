from importlib import import_module

_MAIL = [f"tieline.services.{group}" for group in ("mail", "entries", "calls", "wake")]
# The code that each target is meant to reach. It guides the fuzzer, and its coverage is reported.
REACH = {
    "words": [
        "tieline.rules.names",
        "tieline.rules.text",
        "tieline.durations",
        "tieline_relay.pairing.codes",
    ],
    "config": ["tieline.settings"],
    "events": [
        *(f"tieline.services.mesh.replication.{module}" for module in ("intake", "screening")),
        *("tieline.rules.emitting", "tieline.services.seats.remote", *_MAIL),
    ],
    "requests": ["tieline.doors", "tieline.harness.session", "tieline.services.seats", *_MAIL],
    "parcels": ["tieline_relay.sync", "tieline_relay.spool", "tieline.services.mesh.replication"],
    "links": [
        *(f"tieline_relay.{module}" for module in ("roster", "membership", "records", "pairing.desk")),
        *(f"tieline_relay.net.{module}" for module in ("hub", "link", "handshake", "listener")),
    ],
}
NAMES = tuple(REACH)


def target(name):
    """A module with `draw(choices)`, which makes a case, the context manager `stage()`, and `ROUND`.

    A stage is a function that plays a case, raises on a fault, and says whether the case got past the
    signature checks. Leaving the stage makes the last checks, after at most `ROUND` cases.
    """
    return import_module(f"tests.fuzz.{name}")
