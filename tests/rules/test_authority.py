import pytest

from tieline import Forbidden
from tieline.rules import authority
from tieline.rules.authority import Device, Kind, Power, may

EVERYTHING = {(power, ""): True for power in Power}


@pytest.mark.parametrize(
    ("device", "held"),
    [
        (Device("admin"), "wake interrupt"),
        (Device("member"), "wake interrupt"),
        (Device("guest"), "wake"),
        (Device("relay", choices=EVERYTHING), ""),
        (Device("admin", has_shell=True), "wake interrupt approve"),
        (Device("admin", has_shell=True, choices={(Power.APPROVE, ""): False}), "wake interrupt"),
        (Device("member", choices={(Power.WAKE, ""): False, (Power.START, ""): True}), "interrupt start"),
        (Device("admin", "revoked", True, EVERYTHING), ""),
        (Device("admin", "left", True, EVERYTHING), "wake interrupt"),
        (Device("admin", "expired", True, EVERYTHING), "wake interrupt"),
    ],
)
def test_a_device_holds_its_roles_powers_but_for_the_persons_choices(device, held):
    assert [power for power in Power if may(device, power)] == held.split()


def test_a_grant_for_one_project_opens_no_other():
    device = Device("member", choices={(Power.START, "api"): True})
    assert [may(device, Power.START, project) for project in ("api", "web", "")] == [True, False, False]


def test_each_kind_of_caller_is_told_what_to_do_instead():
    authority.check(Kind.AGENT, authority.to_admit("guest"), "That")
    with pytest.raises(Forbidden, match="Ask your user"):
        authority.check(Kind.AGENT, authority.to_admit(" Admin"), "That")
    with pytest.raises(Forbidden, match="Use the tieline command"):
        authority.check(Kind.TOKEN, authority.to_admit(""), "That")
