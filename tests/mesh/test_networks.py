"""Real nodes and relays, each in a network namespace of its own."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import relays
from tests.support.machines import until
from tests.support.needs import need

EXAMPLES = Path(__file__).parents[2] / "certs-example"


class Relay(relays.Relay):
    """Later flags win, so it listens where the test says."""

    def __init__(self, lab, *flags, listen, prefix):
        self._prefix = prefix
        super().__init__(lab, "--listen", listen, "--metrics", "", *flags)

    def start(self):
        self.machine.prefix = self._prefix
        super().start()


def machine(net, lab, name, *, listen=False, **options):
    host = net.host()
    made = lab.machine(name, prefix=host.prefix, listen=listen and "0.0.0.0:7447", **options)
    made.host = host
    return made


def peer(of, host):
    return next(each for each in of.call("Peers")["peers"] if each["host"] == host)


def serving(host, port):
    until(lambda: host.run(need("ss"), "-Hltn", f"sport = {port}").stdout, f"port {port}")


@pytest.mark.parametrize("outage", ["stopped", "silently dropped"])
def test_a_question_survives_the_other_machine_being_offline(net, lab, outage):
    desk, box = machine(net, lab, "desk", listen=True), machine(net, lab, "box")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    box.run("join", desk.run("invite", "box").stdout)
    asked = lead.json("send", "QUESTION", "Which port?", "--to", "api@box")
    dev.run("reply", until(dev.inbox)[0]["id"], "8080")
    assert [(entry["re"], entry["text"]) for entry in until(lead.inbox)] == [(asked["id"], "8080")]

    if outage == "stopped":
        box.run("down")
    else:
        box.host.drop(desk.host)
        desk.host.drop(box.host)
    asked = lead.json("send", "QUESTION", "And the host?", "--to", "api@box#dev")
    assert lead.states(asked["id"]) == {"api@box#dev": "unsent"}
    until(lambda: not peer(desk, "box")["linked"], "the link to be given up")
    assert "no answer means nothing" in lead.run("status", asked["id"]).stdout
    assert lead.seats()["api@box#dev"]["liveness"] == "unknown"

    if outage == "stopped":
        box.run("up")
    else:
        box.host.drop()
        desk.host.drop()
    (entry,) = until(dev.inbox)
    assert (entry["id"], entry["evidence"]) == (asked["id"], "remote")
    box.run("sync")
    assert not dev.inbox()
    assert lead.states(asked["id"]) == {"api@box#dev": "read"}


def test_two_machines_that_never_meet_talk_through_a_relay_that_reads_nothing_and_is_wiped(net, lab):
    server = net.host()
    relay = Relay(lab, listen="0.0.0.0:7447", prefix=server.prefix)
    desk, box = machine(net, lab, "desk"), machine(net, lab, "box", up=False)
    desk.host.drop(box.host)
    asker = desk.seat("payroll#auditor")
    asker.run("rooms", "create", "merger-room")
    desk.run("adopt", relay.code)
    code = desk.json("invite", "box")["code"]

    def turn(awake, asleep):
        asleep.call("Sync", timeout=60)
        asleep.down()
        awake.up()
        awake.call("Sync", timeout=60)

    desk.down()
    assert box.json("join", code)["pending"]
    turn(desk, box)
    turn(box, desk)
    answerer = box.seat("ledger#keeper")
    turn(desk, box)
    asked = asker.send("QUESTION", "Is the acquisition signed?", to=["ledger@box"], room="merger-room")
    desk.run("sync")
    assert asker.states(asked["id"]) == {"ledger@box#keeper": "carried"}

    def check_blind():
        files = [path.read_bytes() for path in relay.machine.root.rglob("*") if path.is_file()]
        kept = b"".join([*files, relay.log().encode()])
        assert b"link_up" in kept and b"SQLite format" in kept
        for words in (
            "acquisition",
            "countersigned",
            "merger-room",
            "payroll",
            "auditor",
            "ledger",
            "keeper",
        ):
            assert words.encode() not in kept, words

    check_blind()
    relay.kill()
    shutil.rmtree(relay.machine.home.path)
    relay.start()
    assert "adopt it again" in desk.fails("sync")
    assert "had this address before is revoked" in desk.run("adopt", relay.code).stdout
    turn(box, desk)  # The box knows only the old relay, and a sender waits until the new one has met it.
    turn(desk, box)
    turn(box, desk)
    (entry,) = answerer.inbox()
    assert entry["id"] == asked["id"]
    answerer.reply(entry["id"], "It is countersigned.")
    box.run("sync")
    check_blind()
    turn(desk, box)
    assert [entry["text"] for entry in asker.inbox()] == ["It is countersigned."]


@pytest.mark.parametrize("mover", ["dialler", "listener"])
def test_a_machine_that_changes_networks_links_again_by_itself(net, lab, mover):
    desk, box = machine(net, lab, "desk", listen=True), machine(net, lab, "box", listen=mover == "listener")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    box.call("Join", code=desk.call("Invite", host="box")["code"])
    box.host.renumber()
    sent = lead.send("FACT", "Found you.", to=["api@box"])
    assert [entry["id"] for entry in until(dev.inbox)] == [sent["id"]]
    if mover == "listener":
        until(lambda: peer(desk, "box")["addresses"] == [f"{box.host.ip}:7447"], "the new address")


def test_a_node_that_can_reach_only_a_proxy_pairs_and_links_through_it(net, lab):
    desk, box, gateway = (
        machine(net, lab, "desk", listen=True),
        machine(net, lab, "box", up=False),
        net.host(),
    )
    desk.host.drop(box.host)
    config = lab.root / "tinyproxy.conf"
    config.write_text("Port 3128\nBasicAuth me sesame\nConnectPort 7447\n")
    lab.start([*gateway.prefix, need("tinyproxy"), "-d", "-c", config], stdout=subprocess.DEVNULL)
    serving(gateway, 3128)
    code = desk.call("Invite", host="box")["code"]

    box.env["https_proxy"] = f"http://me:wrong@{gateway.ip}:3128"
    assert "through the proxy" in box.fails("join", code)
    box.down()
    box.env["https_proxy"] = f"http://me:sesame@{gateway.ip}:3128"
    box.run("join", code)
    lead = desk.seat("web#lead")
    box.seat("api#dev").send("FACT", "By way of the proxy.")
    assert until(lead.inbox)[0]["text"] == "By way of the proxy."

    box.down()
    desk.host.drop(gateway)
    box.run("sync", "--timeout", "60s", env={"no_proxy": desk.host.ip})


@pytest.mark.parametrize("ends_tls", ["relay", "nginx"])
def test_the_example_ca_certificate_works_on_the_relay_and_on_nginx(net, lab, ends_tls):
    host, certs = net.host(), lab.root / "certs"
    need("openssl")
    subprocess.run([EXAMPLES / "make-certs.sh", certs, "localhost"], check=True, capture_output=True)
    if ends_tls == "nginx":
        shutil.copy(EXAMPLES / "nginx.conf", certs)
        lab.start([*host.prefix, need("nginx"), "-p", certs, "-c", "nginx.conf", "-e", "stderr"])
        flags, listen = ["--behind-proxy"], "127.0.0.1:7447"
    else:
        flags, listen = ["--cert", certs / "relay.pem", "--key", certs / "relay.key"], "127.0.0.1:8443"
    relay = Relay(lab, "--address", "localhost:8443", *flags, listen=listen, prefix=host.prefix)
    serving(host, 8443)
    desk = lab.machine("desk", prefix=host.prefix)
    assert "certificate" in desk.fails("adopt", relay.code)
    Path(desk.home.config).write_text(f'host = "desk"\nca_file = "{certs}/relay.key"\n')
    assert "no PEM certificate" in desk.fails("up")
    Path(desk.home.config).write_text(f'host = "desk"\nca_file = "{certs}/ca.pem"\n')
    desk.up()
    desk.run("adopt", relay.code)

    box = lab.machine("box", prefix=host.prefix, ca_file=certs / "ca.pem")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    box.run("join", desk.run("invite", "box").stdout, "--timeout", "60s")
    (file := lab.root / "large.bin").write_bytes(bytes(range(256)) * 12_000)
    sent = dev.send("FACT", "Larger than nginx lets a request be by default.", attach=[str(file)])
    until(lambda: any(e["attachments"][0]["arrived"] == 3_072_000 for e in lead.inbox(peek=True)), "the file")
    assert lead.inbox()[0]["id"] == sent["id"]
