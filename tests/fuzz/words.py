"""What people type: pairing codes, names, durations, addresses and text."""

from contextlib import contextmanager, suppress

from tests.fuzz.watch import assert_harmless
from tieline import durations, limits
from tieline.errors import Invalid
from tieline.rules import names, text
from tieline.services.mesh.device import host_name
from tieline_proto.link_pb2 import Code
from tieline_relay.errors import Refused
from tieline_relay.net.addresses import Address
from tieline_relay.pairing import codes
from tieline_relay.records import is_host

_PIECES = ("invite", "offer", "recovery", "1x", "abcd2", "1", "0.5", "ms", "h", "w", "[::1]", ":80", "@", "#")
ROUND = 1


def draw(choices):
    return [_step(choices)]


@contextmanager
def stage():
    yield _play


def _play(steps):
    for step in steps:
        _check(step)
    return True


def _step(choices):
    """Text, or the bytes inside a code whose checksum is right."""
    if choices.one_in(3):
        return Code(**choices.message(Code.DESCRIPTOR, {})).SerializeToString() + choices.blob()[:2]
    return choices.text(_PIECES) + choices.text(_PIECES)


def _check(case):
    for kind in codes.Kind:
        typed = case if isinstance(case, str) else codes._write(kind, case)
        with suppress(Refused):
            codes.read_code(kind, typed)
        with suppress(Refused):
            codes.read_recovery_key(typed)
    if isinstance(case, str):
        _names(case)
        _text(case)
        with suppress(Invalid):
            assert 0 <= durations.parse(case) <= limits.LONGEST_DURATION
        with suppress(Refused):
            address = Address.parse(case)
            assert Address.parse(str(address)) == address


def _names(typed):
    """Whatever name one machine takes, another must take too, and find again from how it is written."""
    with suppress(Invalid):
        name = names.checked(typed, "room")
        assert names.is_name(name)
        assert_harmless(name)
    with suppress(Invalid):
        host = host_name(typed)
        assert is_host(host) and names.is_name(host)
    try:
        project, host, seat = parsed = names.parse(typed)
    except Invalid:
        return
    assert names.parse(names.written(f"{project}#{seat}", host)) == parsed


def _text(typed):
    assert_harmless(text.quoted(typed))
    assert all(line.startswith("> ") for line in text.quoted(typed).splitlines())
    assert "".join(text.parts(typed * 9)) == typed * 9
    assert len(text.opening(typed, 10)) <= 10
    assert len(text.fingerprint(typed)) == 16
    text.is_acknowledgement(typed)
    text.local_path(typed, "/src/[web]")
