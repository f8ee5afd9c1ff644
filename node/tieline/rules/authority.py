"""Who may cause what on this machine: another machine, by its powers, and a caller here, by its kind.

A role says what a device may read. Its powers are this machine's own choice, and no other can change them.
"""

from collections.abc import Mapping
from enum import IntEnum, StrEnum
from types import MappingProxyType
from typing import NamedTuple

from tieline.errors import Forbidden, Invalid


class Power(StrEnum):
    WAKE = "wake"  # Start a turn in a seat here.
    INTERRUPT = "interrupt"  # Reach into a turn.
    APPROVE = "approve"  # See and answer a permission dialog here.
    START = "start"  # Start, watch and stop an agent that is on call.


EVERY_PROJECT = ""
Choices = Mapping[tuple[Power, str], bool]  # What the person has allowed or denied, by power and project.

_BY_ROLE = {
    "admin": {Power.WAKE, Power.INTERRUPT},
    "member": {Power.WAKE, Power.INTERRUPT},
    "guest": {Power.WAKE},
    "job": {Power.WAKE},
}


class Device(NamedTuple):
    role: str
    standing: str = "member"
    has_shell: bool = False  # It adopted this machine over SSH.
    choices: Choices = MappingProxyType({})


def may(device: Device, power: Power, project: str = EVERY_PROJECT) -> bool:
    """A machine that has left or expired keeps only the effect of the mail that it sent before."""
    if device.role not in _BY_ROLE or device.standing == "revoked":
        return False
    if device.standing != "member" and power in (Power.APPROVE, Power.START):
        return False
    if device.role == "guest" and power is Power.APPROVE:  # It may have been granted under an earlier role.
        return False
    for scope in (project, EVERY_PROJECT):
        if (power, scope) in device.choices:
            return device.choices[power, scope]
    return power in _BY_ROLE[device.role] or (power is Power.APPROVE and device.has_shell)


def power_named(typed: str) -> Power:
    try:
        return Power(typed.strip().lower())
    except ValueError:
        raise Invalid(f"{typed[:32]!r} is not a power. Use one of {', '.join(Power)}.") from None


class Kind(IntEnum):
    """Each kind of caller may do all that those before it may."""

    TOKEN = 1  # It holds a seat's token or a container's socket, and may be anywhere.
    AGENT = 2  # A process in an agent's session. It may use the machine and its files.
    PERSON = 3


def check(caller: Kind, least: Kind, what: str) -> None:
    if caller >= least:
        return
    if caller is Kind.TOKEN:
        raise Forbidden(
            f"{what} is not open to a seat's token, or to a container. Use the tieline command beside the "
            "node, with neither TIELINE_TOKEN nor TIELINE_SOCKET set."
        )
    raise Forbidden(
        f"{what} is the person's alone, and this is an agent's session. Ask your user to run it in a "
        "terminal of their own, in which no variable names a seat or a session."
    )


def to_admit(role: str, *, reusable: bool = False) -> Kind:
    """An agent may pair one plain member or guest."""
    return Kind.PERSON if reusable or role.strip().lower() == "admin" else Kind.AGENT


def is_on(switch: str) -> bool:
    """A variable that grants something is off unless it plainly says otherwise."""
    return switch.strip().lower() in ("1", "true", "yes", "on")
