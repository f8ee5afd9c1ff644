"""What `prune` leaves on the disk."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.machines import until
from tests.support.needs import lacking
from tieline.errors import Unavailable


def test_pruned_words_are_in_no_file_of_the_state_folder(lab):
    desk, chance = lab.machine(send_budget=0), random.Random(1)
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    (file := desk.cwd / "notes.txt").write_text("zebrafile " * 5_000)
    lead.send("FACT", "zebra", attach=[str(file)], request_id="one")
    for number in range(300):
        filler = "x" * chance.choice([10, 300, 2_000])
        # Open asks are kept, so most pages stay in use.
        kind, word = chance.choice([("QUESTION", "kept"), ("FACT", "zebra"), ("FACT", "zebra")])
        lead.send(kind, f"{word}{number} {filler} {word}")
    assert dev.call("Search", words="zebra")["entries"]
    dev.inbox(limit=999, request_id="read")
    desk.run("prune", "--older-than", "0s")
    files = [path for path in Path(desk.home.path).iterdir() if path.is_file()]
    assert [path.name for path in files if b"zebra" in path.read_bytes()] == []
    assert b"kept" in Path(desk.home.database).read_bytes()


def test_prune_prints_its_cut_off(lab):
    desk = lab.machine()
    assert re.search(r"from before \d{4}-\d\d-\d\dT", desk.run("prune").stdout)
    assert (
        desk.json("prune", "--older-than", "7d")["before"]
        < desk.json("prune", "--older-than", "1d")["before"]
    )


def test_prune_forgets_other_machines_unnamed_seats_that_are_gone(lab):
    desk, box = lab.mesh("desk", "box")
    box.seat("api#dev")
    (passing := box.seat("api", TIELINE_SESSION_ID="one")).call("Release")
    box.call("Sync")
    box.down()
    name = passing.name.replace("#", "@box#")
    assert name in desk.seats(all=True)
    desk.run("prune", "--older-than", "0s")
    assert name not in desk.seats(all=True) and "api@box#dev" in desk.seats(all=True)


@pytest.mark.parametrize("node", ["running", "stopped"])
def test_prune_frees_a_disk_that_is_full_of_read_attachments(lab, node):
    desk = lab.machine(up=False)
    os.mkdir(desk.home.path)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", desk.home.path]).returncode:
        lacking("this user cannot mount a small disk")
    try:
        desk.up()
        lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
        until(lambda: os.path.exists(desk.home.reserve), "the reserve")
        file = desk.cwd / "big"
        with pytest.raises(Unavailable, match="is full"):
            for _ in range(64):
                file.write_bytes(os.urandom(3 << 20))
                lead.send("FACT", "A file.", attach=[str(file)])
                dev.inbox()
        ask = lead.send("QUESTION", "Kept?")
        if node == "stopped":
            desk.down()
        with pytest.raises(OSError, match="No space"):
            Path(desk.home.file("filler")).write_bytes(bytes(64 << 20))
        assert desk.json("prune", "--older-than", "0s")["entries"] > 5
        assert os.path.getsize(desk.home.database) < 2 << 20
        lead.send("FACT", "Room again.", attach=[str(file)])
        assert dev.inbox()[0]["id"] == ask["id"]
    finally:
        desk.kill()
        subprocess.run(["umount", "--lazy", desk.home.path], check=True)
