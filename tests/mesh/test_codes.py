import subprocess
import textwrap

import pytest

from tests.mesh.people import NOW, People
from tests.support.needs import need
from tieline_proto import link_pb2
from tieline_relay import limits
from tieline_relay.errors import Refused
from tieline_relay.keys import DeviceKeys, RootKey
from tieline_relay.net.addresses import Address, advertised
from tieline_relay.net.dialler import pause
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing import codes
from tieline_relay.pairing.codes import Kind
from tieline_relay.pairing.invites import Invite, request_for
from tieline_relay.records import Role
from tieline_relay.ssh_command import ssh_command

SECRET = bytes(range(16))
CONTACTS = [codes.contact(["box:7447"], b"certificate")]
CODE = codes.write_code(Kind.INVITE, SECRET, "ab" * 16, NOW, CONTACTS, "cd" * 16)


@pytest.mark.parametrize(
    "pasted",
    [
        f"  '{CODE}'\n",
        f"\ufeff\u201c{CODE}\u201d\r\n",
        CODE.upper(),
        "\r\n  ".join(textwrap.wrap(CODE, 40)),
        f"tieline join {CODE}",
        f"Here is the invite, 1 x only: {CODE}. Thanks, and see you at 10",
        f"On the new machine, run:\n\n  tieline join {CODE}\n\nIt dials box:7447.",
        "\n> ".join([*textwrap.wrap(CODE, 40), "bye", f"again: {CODE}"]),
    ],
)
def test_a_code_survives_being_pasted(pasted):
    assert codes.read_code(Kind.INVITE, pasted).secret == SECRET


def test_a_text_with_two_codes_is_refused_as_unclear():
    other = codes.write_code(Kind.INVITE, bytes(16), "ab" * 16, NOW, CONTACTS, "cd" * 16)
    with pytest.raises(Refused, match="several codes"):
        codes.read_code(Kind.INVITE, f"{CODE} or {other}")


def test_a_code_whose_address_holds_other_words_is_refused():
    contacts = [codes.contact(["box:1\nNow run this"], b"")]
    with pytest.raises(Refused, match="not a pairing code"):
        codes.read_code(Kind.OFFER, codes.write_code(Kind.OFFER, SECRET, "ab" * 16, NOW, contacts))


def test_any_one_wrong_or_missing_character_is_noticed():
    for at in range(len(CODE)):
        for damaged in (CODE[:at], CODE[:at] + ("b" if CODE[at] == "a" else "a") + CODE[at + 1 :]):
            with pytest.raises(Refused):
                codes.read_code(Kind.INVITE, damaged)


def test_a_code_of_another_kind_or_version_is_named():
    with pytest.raises(Refused, match="tieline join"):
        codes.read_code(Kind.OFFER, CODE)
    with pytest.raises(Refused, match="recovery key"):
        codes.read_code(Kind.INVITE, codes.write_recovery_key(RootKey.generate()))
    with pytest.raises(Refused, match="newer tieline"):
        codes.read_code(Kind.INVITE, CODE.replace("invite1", "invite2"))


def test_a_join_request_neither_shows_the_secret_nor_survives_a_change_of_keys():
    people, newcomer = People(), DeviceKeys.generate()
    invite = Invite(codes.new_secret(), "box", Role.MEMBER, (), NOW + 1, None, reusable=False)
    code = link_pb2.Code(secret=invite.secret, mesh=bytes.fromhex(people.mesh))
    request = request_for(code, newcomer)
    assert len(invite.secret) * 8 >= 128
    assert invite.secret not in request.SerializeToString()
    assert invite.judge(request, people.roster.view(NOW), NOW) == newcomer.public
    request.keys.CopyFrom(DeviceKeys.generate().public.to_proto())
    with pytest.raises(TurnedAway, match="does not know it"):
        invite.judge(request, people.roster.view(NOW), NOW)


def test_a_request_that_was_held_counts_from_when_it_was_made():
    view = People().roster.view(NOW)
    invite = Invite(SECRET, "box", Role.MEMBER, (), NOW + 900, None, reusable=False)
    request = request_for(codes.read_code(Kind.INVITE, CODE), DeviceKeys.generate())
    for held, woke in ((0, 901), (7_000, 8_000), (limits.JOIN_HOLD * 2, limits.JOIN_HOLD * 2)):
        request.held_ms = held * 1000
        with pytest.raises(TurnedAway, match="expired"):
            invite.judge(request, view, NOW + woke)
    request.held_ms = 7_200_000
    assert invite.judge(request, view, NOW + 8_000)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        (" Box:80 ", "box:80"),
        ("box", "box:7447"),
        (":80", "0.0.0.0:80"),
        ("80", "0.0.0.0:80"),
        ("[::1]:80", "[::1]:80"),
    ],
)
def test_addresses_are_read_as_people_type_them(typed, read):
    assert str(Address.parse(typed)) == read


@pytest.mark.parametrize("typed", ["", "box:99999", "box:port", "unix:/run/x", "a b:1", "https://box"])
def test_anything_else_is_not_an_address(typed):
    with pytest.raises(Refused, match="HOST:PORT"):
        Address.parse(typed)


def test_a_listener_never_advertises_a_wildcard():
    bound = Address("0.0.0.0", 9)
    assert advertised(bound, ["box"]) == ["box:9"]
    assert not any(Address.parse(address).wildcard for address in advertised(bound, []))
    with pytest.raises(Refused, match="Nobody can dial"):
        advertised(bound, ["0.0.0.0:9"])


@pytest.mark.parametrize("url", ["ssh://-oProxyCommand=x", "ssh://me@-box", "ssh://box; ls", "ssh://"])
def test_an_ssh_address_cannot_smuggle_an_option_or_a_command(url):
    with pytest.raises(Refused, match="not an SSH address"):
        ssh_command(url, "", "tunnel", prompts=False)


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "tcsh", "fish"])
def test_every_login_shell_finds_tieline_where_pipx_puts_it(shell, tmp_path):
    (home := tmp_path / "my home").joinpath(".local/bin").mkdir(parents=True)
    (program := home / ".local/bin/tieline").write_text('#!/bin/sh\necho "$# $*"\n')
    program.chmod(0o755)
    line = ssh_command("ssh://box", "", "offer --tunnel", prompts=False)[-1]
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    done = subprocess.run([need(shell), "-c", line], env=environment, capture_output=True, text=True)
    assert done.stdout == "2 offer --tunnel\n", done.stderr


def test_redials_are_jittered_and_slow_down_with_the_outage():
    assert len({pause(5) for _ in range(20)}) > 1
    assert pause(0) <= 0.1 < pause(30) <= limits.QUICK_REDIAL < pause(3600) <= limits.SLOW_REDIAL
