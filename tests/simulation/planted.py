"""Faults planted in the real code, to show that the simulation can fail."""

from unittest.mock import patch

from tieline.services.mesh.replication.scope import Scope
from tieline_relay.sync import cursors
from tieline_relay.sync.outbound import Outbound
from tieline_relay.sync.window import Window


def _gap():
    real = cursors.advance

    def advance(cursor, parcel, items):
        leaping = type(parcel)()
        leaping.CopyFrom(parcel)
        if parcel.after.position > cursors.standing(cursor).position:
            leaping.after.CopyFrom(cursors.standing(cursor))
        return real(cursor, leaping, items)

    return patch.object(cursors, "advance", advance)


PLANTED = {
    "apply-a-gap": _gap,
    "trust-any-cursor": lambda: patch.object(Outbound, "_knows", lambda *_: True),
    "never-resend": lambda: patch.object(Window, "gives_up", lambda *_: False),
    "leak-to-guests": lambda: patch.object(Scope, "admits", lambda *_: True),
}
