"""`backup` and `restore` on real state folders: sound, damaged and lost ones."""

import os
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.machines import until


def damage(machine, index="entries_written"):
    """Overwrites the first page of an index or a table."""
    with closing(sqlite3.connect(machine.home.database)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (index,)).fetchone()
    with open(machine.home.database, "r+b") as database:
        database.seek((page - 1) * 4096)
        database.write(b"\xff" * 4096)


def history(seat):
    return {entry["text"]: entry["state"] for entry in seat.call("History", limit=999)["entries"]}


@pytest.mark.parametrize("state", ["sound", "damaged"])
def test_a_restore_undoes_nothing_that_this_machine_did_after_the_backup(lab, state):
    desk, box = lab.mesh("desk", "box")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    until(lambda: "api@box#dev" in lead.seats())
    job = lead.send("REQUEST", "A job.", to=["api#dev"])
    until(lambda: dev.inbox(peek=True))
    desk.down()
    order = dev.send("REQUEST", "An order.", to=["web@desk#lead"])
    box.run("backup", "state.tar")

    dev.call("Withdraw", id=order["id"])
    dev.inbox()
    dev.reply(job["id"], "Done.")
    (file := box.cwd / "notes.txt").write_text("Notes.\n")
    late = {"to": ["web@desk#lead"], "request_id": "once", "attach": [str(file)]}
    sent = dev.send("FACT", "Sent later.", **late)
    Path(box.home.config).write_text(settings := 'host = "box"\nsend_budget = 7\n')
    box.down()
    if state == "damaged":
        damage(box)
    assert bool(box.json("restore", "state.tar")["set_aside"]) == (state == "damaged")

    box.up()
    assert dev.inbox() == [] and dev.call("Pending")["owed"] == []
    assert dev.send("FACT", "Sent later.", **late)["id"] == sent["id"]
    assert Path(box.home.config).read_text() == settings
    desk.up()
    box.run("sync", "--timeout", "60s")
    arrived = lead.inbox()
    assert [entry["text"] for entry in arrived if entry["wakes"] and entry["state"] != "withdrawn"] == [
        "Done.",
        "Sent later.",
    ]
    assert lead.call("Status", id=order["id"])["state"] == "withdrawn"
    assert lead.call("Status", id=job["id"])["state"] == "answered"
    assert Path(*lead.json("save", sent["id"])["files"]).read_text() == "Notes.\n"


def test_a_restore_brings_back_what_was_pruned_as_history_in_the_state_in_which_it_ended(lab):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    (file := desk.cwd / "plan.txt").write_text("A plan.\n")
    order = lead.send("REQUEST", "Deploy marmalade.", to=["api#dev"], direct=True, attach=[str(file)])
    desk.run("backup", "state.tar")
    lead.call("Withdraw", id=order["id"])
    dev.inbox()
    lead.send("FACT", "Unread.")
    dev.call("Search", words="unread")
    assert desk.json("prune", "--older-than", "0s")["entries"] == 1
    for back in (1, 0):
        assert f"back in the history: {back}." in desk.run("restore", "state.tar").stdout
    desk.up()
    (found,) = dev.call("Search", words="marmalade")["entries"]
    assert found["state"] == "withdrawn" and [entry["text"] for entry in dev.inbox()] == ["Unread."]
    assert Path(*dev.json("save", order["id"], "out")["files"]).read_text() == "A plan.\n"


def test_a_restore_names_what_it_cannot_know_and_keeps_another_history_apart(lab):
    desk, other = lab.machine(), lab.machine("other")
    desk.seat("web#lead").send("FACT", "From the backup.")
    desk.run("backup", backup := lab.root / "state.tar")
    other.seat("web#lead").send("FACT", "Of another history.")
    done = other.json("restore", backup)
    assert "is not known here" in done["notices"][0] and os.path.exists(done["set_aside"] + "/tieline.db")
    assert other.up()["host"] == "desk" and list(history(other.seat("web#lead"))) == ["From the backup."]
    other.run("prune")
    assert os.path.exists(done["set_aside"])
    other.run("prune", "--older-than", "0s")
    assert not os.path.exists(done["set_aside"])


def test_leaving_takes_the_keys_out_of_a_state_that_was_set_aside(lab):
    _, box = lab.mesh("desk", "box")
    box.run("backup", "state.tar")
    box.down()
    damage(box)
    aside = box.json("restore", "state.tar")["set_aside"]
    assert os.path.exists(aside)
    box.run("leave", "--force")
    assert not os.path.exists(aside)


@pytest.mark.parametrize("state", ["sound", "damaged"])
def test_a_restore_does_not_bring_back_what_was_erased(lab, state):
    desk = lab.machine()
    lead = desk.seat("web#lead")
    secret = lead.send("FACT", "The password is marmalade.")
    desk.run("backup", "state.tar")
    lead.call("Withdraw", id=secret["id"], erase=True)
    desk.run("prune", "--older-than", "0s")
    desk.down()
    if state == "damaged":
        damage(desk)
    desk.run("restore", "state.tar")
    assert b"marmalade" not in Path(desk.home.database).read_bytes()


def test_a_restore_says_when_later_events_cannot_be_read(lab):
    desk = lab.machine()
    lead = desk.seat("web#lead")
    lead.send("FACT", "Before.")
    desk.run("backup", "state.tar")
    lead.send("FACT", "After.")
    desk.down()
    damage(desk, "journal")
    assert "is not known here" in desk.run("restore", "state.tar").stdout
    desk.up()
    assert list(history(lead)) == ["Before."]


def test_a_damaged_database_is_not_backed_up(lab):
    desk = lab.machine()
    desk.down()
    damage(desk)
    assert "is damaged" in desk.fails("backup", "state.tar") and not list(desk.cwd.iterdir())


def test_a_bad_archive_is_refused_before_anything_is_touched(lab):
    desk, spare = lab.machine(), lab.machine("spare")
    desk.seat("web#lead").send("FACT", "Deploy marmalade.")
    desk.run("backup", "state.tar")
    whole, pid = (desk.cwd / "state.tar").read_bytes(), desk.pid

    def refusal(content):
        (desk.cwd / "bad.tar").write_bytes(content)
        return desk.fails("restore", "bad.tar")

    def packed():
        with tarfile.open(archive := lab.root / "packed.tar", "w") as target:
            target.add(spare.home.database, "tieline.db")
        return archive.read_bytes()

    assert "not a whole backup" in refusal(whole[: len(whole) // 2])
    assert "not a whole backup" in refusal(whole.replace(b"Deploy marmalade", b"Delete marmalade"))
    spare.down()
    with closing(sqlite3.connect(spare.home.database)) as connection:
        connection.execute("PRAGMA user_version = 999")
    assert "newer tieline" in refusal(packed())
    damage(spare)
    assert "is damaged" in refusal(packed())
    os.truncate(spare.home.database, 0)
    assert "not tieline's" in refusal(packed())
    assert desk.pid == pid and not list(Path(desk.home.path).glob("before-restore-*"))


@pytest.mark.parametrize("loss", [lambda path: os.truncate(path, 0), os.remove], ids=["emptied", "removed"])
def test_a_folder_that_has_lost_its_database_is_refused_until_it_is_restored(lab, loss):
    desk = lab.machine()
    desk.seat("web#lead").send("FACT", "Kept.")
    desk.run("backup", "state.tar")
    desk.down()
    loss(desk.home.database)
    refusal = desk.fails("inbox")
    assert "tieline restore" in refusal and f"remove {desk.home.path}" in refusal
    assert not desk.json("doctor", code=1)["ok"]
    desk.run("restore", "state.tar")
    desk.up()
    assert list(history(desk.seat("web#lead"))) == ["Kept."]


def test_deleting_the_state_folder_ends_its_node_and_spares_the_next(lab):
    desk = lab.machine(listen=True)
    old = psutil.Process(desk.pid)
    old.suspend()  # So that the next node is up before this one looks.
    try:
        shutil.rmtree(desk.home.path)
        desk.run("send", "FACT", "To the new node.")
    finally:
        old.resume()
    new = desk.pid
    assert not psutil.wait_procs([old], 30)[1]
    assert desk.up("--listen", desk.address)["pid"] == new and os.path.exists(desk.home.grpc_socket)
    desk.kill()
    assert "To the new node." in desk.run("history").stdout
