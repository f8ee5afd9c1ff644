"""Pairing with a box on which only a real sshd is open."""

import getpass
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support import sshd
from tests.support.machines import until
from tests.support.needs import need
from tieline.errors import Unavailable


@pytest.fixture
def pair(net, lab):
    """A laptop whose SSH config knows `devbox`, and that box, with no node running."""
    near, far = net.host(), net.host()
    far.filter("tcp dport 22 accept", "drop")
    laptop = lab.machine("laptop", prefix=near.prefix, up=False)
    box = lab.machine("box", prefix=far.prefix, up=False, host="box")
    sshd.connect(lab, laptop, box, far)
    laptop.up("--host", "laptop")
    return laptop, box, f"ssh://{getpass.getuser()}@devbox"


def test_one_command_pairs_the_box_and_the_tunnel_comes_back_after_it_is_killed(pair):
    laptop, box, url = pair
    assert laptop.json("adopt", url)["host"] == "box"
    assert box.call("Up")["listen"] is None
    assert [machine.call("Trust")["machines"][0]["approve"] for machine in (box, laptop)] == [True, False]
    assert [machine.call("Peers")["peers"][0]["transport"] for machine in (box, laptop)] == ["ssh", "ssh"]
    lead, dev = laptop.seat("web#lead"), box.seat("api#dev")

    def exchange(words):
        lead.send("FACT", words)
        assert [entry["text"] for entry in until(lambda: box.pid and _inbox(dev))] == [words]

    exchange("Through the tunnel.")
    (ssh,) = psutil.Process(laptop.pid).children()
    ssh.send_signal(signal.SIGKILL)
    exchange("Through the next one.")
    box.kill()
    exchange("This one starts the box's node.")
    laptop.down()
    laptop.up()
    exchange("And after a restart here.")

    box.run("down")
    assert "No node is running" in laptop.fails("sync")
    assert not box.pid

    shutil.rmtree(box.home.path)
    assert "state is gone" in laptop.fails("sync")
    assert not os.path.exists(box.home.path)


def _inbox(seat):
    try:
        return seat.inbox()
    except Unavailable:
        return []


def test_what_goes_wrong_over_ssh_is_said_in_one_line_and_pairs_nothing(pair):
    laptop, box, url = pair
    assert "Permission denied" in laptop.fails("adopt", "ssh://nobody-here@devbox")
    assert "give --remote-command" in laptop.fails("adopt", url, "--remote-command", "/no/such/tieline")
    assert "not an SSH address" in laptop.fails("adopt", "ssh://-oProxyCommand=true")
    assert "prints text at login" in laptop.fails("adopt", url, "--remote-command", "echo Welcome; tieline")
    Path(laptop.root / "known_hosts").write_text("")
    assert "Host key verification failed" in laptop.fails("adopt", url)
    assert not any(machine.call("Peers")["this_machine"]["fingerprint"] for machine in (laptop, box))


def test_the_tunnel_is_never_a_control_master_uses_a_live_one_and_goes_round_a_dead_one(lab, pair):
    laptop, box, url = pair
    control = laptop.root / "control"
    with open(laptop.root / "ssh_config", "a") as config:
        config.write(f" ControlMaster auto\n ControlPath {control}\n")
    laptop.run("adopt", url)
    assert not control.exists()

    def logins():
        sockets = subprocess.run(
            [*box.prefix, need("ss"), "-Htn", "state", "established"], capture_output=True
        )
        return sockets.stdout.splitlines()

    laptop.down()
    until(lambda: not logins(), "the tunnel to close")
    master = lab.start([*laptop.prefix, laptop.root / "ssh", "-N", "devbox"])
    until(control.exists, "the user's own session")
    laptop.up()
    laptop.call("Sync", timeout=60)
    (login,) = logins()
    laptop.down()
    assert master.poll() is None

    port = login.split()[-1].rpartition(b":")[2].decode()
    rule = ["insert", "rule", "inet", "test", "way_in", "tcp", "sport", port, "drop"]
    subprocess.run([*box.prefix, need("nft"), *rule], check=True)
    laptop.up()
    laptop.call("Sync", timeout=60)
    assert len(logins()) == 2
