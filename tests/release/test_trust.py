"""What the machines of an old mesh may cause on each other, once they are upgraded."""

import shlex

from tests.release.old import upgrade
from tests.support.machines import free_port, until

POWERS = ("wake", "interrupt", "approve", "start")


def powers(machine):
    table = machine.json("trust")["machines"]
    return {row["host"]: " ".join(power for power in POWERS if row[power]) for row in table}


def test_an_old_mesh_gets_the_safe_defaults(lab, old):
    desk, box, ext = (old.machine(lab, name) for name in ("desk", "box", "ext"))
    # Stands in for ssh: it runs the remote command as box.
    variables = shlex.join(map("=".join, box.env.items()))
    script = f'#!/bin/sh\nfor last; do :; done\nexec env -i {variables} sh -c "$last"\n'
    (desk.root / "ssh").write_text(script)
    (desk.root / "ssh").chmod(0o755)
    desk.env["PATH"] = f"{desk.root}:{desk.env['PATH']}"
    desk.up("--host", "desk", "--listen", f"127.0.0.1:{free_port()}")
    desk.run("adopt", "ssh://me@box", "--host", "box")
    ext.run("join", desk.json("invite", "ext", "--guest", "--room", "main")["code"])
    until(lambda: len(box.json("peers")["peers"]) == 2, "box to hear of the guest")

    for machine in (desk, box, ext):
        machine.run("down")
        upgrade(machine)
    assert powers(box) == {"desk": "wake interrupt approve", "ext": "wake"}
    assert powers(ext) == {"box": "wake interrupt", "desk": "wake interrupt"}
    assert powers(desk) == {"box": "wake interrupt", "ext": "wake"}
