"""A real sshd on a box, and a laptop whose SSH config knows it as `devbox`."""

import os
import subprocess

from tests.support.machines import until
from tests.support.needs import need


def connect(lab, laptop, box, far):
    """`far` is the box's host in the test network. A login gets the box's environment."""
    for key in (box.root / "host_key", laptop.root / "id"):
        subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (box.root / "sshd_config").write_text(
        f"HostKey {box.root}/host_key\nAuthorizedKeysFile {laptop.root}/id.pub\n"
        "PidFile none\nStrictModes no\n"
        f"PermitUserRC no\nDisableForwarding yes\nSetEnv {' '.join(map('='.join, box.env.items()))}\n"
    )
    os.makedirs("/run/sshd", exist_ok=True)
    lab.start([*far.prefix, need("sshd"), "-D", "-f", box.root / "sshd_config"])
    until(lambda: far.run(need("ss"), "-Hltn", "sport = 22").stdout, "sshd")

    # ssh finds its config through the passwd file, not through HOME.
    (laptop.root / "known_hosts").write_text(f"{far.ip} {(box.root / 'host_key.pub').read_text()}")
    (laptop.root / "ssh_config").write_text(
        f"Host devbox\n HostName {far.ip}\n IdentityFile {laptop.root}/id\n IdentitiesOnly yes\n"
        f" UserKnownHostsFile {laptop.root}/known_hosts\n GlobalKnownHostsFile none\n"
    )
    (wrapper := laptop.root / "ssh").write_text(
        f'#!/bin/sh\nexec {need("ssh")} -F {laptop.root}/ssh_config "$@"\n'
    )
    wrapper.chmod(0o755)
    laptop.env["PATH"] = f"{laptop.root}:{laptop.env['PATH']}"
