"""Failures between machines. The type says whose fault it is; the message is one line for a person."""


class MeshError(Exception):
    """Something between machines could not be done."""


class Refused(MeshError):
    """The user asked for something that is wrong or not allowed."""


class PeerFault(MeshError):
    """Bytes from another device are malformed, forged, past a limit or out of turn."""


class Forged(PeerFault):
    """A record is not signed by the key that it names."""


class Unreachable(MeshError):
    """The network or the other machine is not there, or an address cannot be listened on."""
