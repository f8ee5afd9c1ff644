import os
import threading

from tests.support.machines import until


def texts(seat):
    return [entry["text"] for entry in seat.call("History", limit=9999)["entries"]]


def test_a_backup_taken_under_load_restores_whole_and_overwrites_nothing(lab):
    desk = lab.machine()
    lead, stop = desk.seat("web#lead"), threading.Event()
    (desk.cwd / "big").write_bytes(os.urandom(8 << 20))
    lead.send("FACT", "0", attach=[str(desk.cwd / "big")])
    accepted = ["0"]

    def write():
        while not stop.is_set():
            lead.send("FACT", number := str(len(accepted)))
            accepted.append(number)

    (writer := threading.Thread(target=write)).start()
    try:
        before = until(lambda: len(accepted) > 5 and list(accepted))
        desk.run("backup", "state.tar")
    finally:
        stop.set()
        writer.join()
    assert (desk.cwd / "state.tar").stat().st_mode & 0o777 == 0o600
    assert "exists" in desk.fails("backup", "state.tar")
    assert "not a whole backup" in desk.fails("restore", "big") and desk.pid
    desk.lose_state()
    desk.run("restore", "state.tar")
    assert desk.up()["host"] == "desk"
    restored = texts(lead)
    assert len(restored) >= len(before) and restored == accepted[: len(restored)]


def test_prune_keeps_open_asks_unread_mail_and_their_files_and_gives_space_back(lab):
    desk = lab.machine()
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    for name in ("old", "kept"):
        (desk.cwd / name).write_bytes(os.urandom(4 << 20))
    lead.send("FACT", "read marmalade", attach=[str(desk.cwd / "old")])
    ask = lead.send("QUESTION", "open marmalade", attach=[str(desk.cwd / "kept")])
    dev.inbox()
    lead.send("FACT", "unread marmalade")
    assert len(lead.call("Search", words="marmalade")["entries"]) == 3
    assert desk.json("prune")["events"] == 0
    assert desk.json("prune", "--older-than", "0s")["entries"] == 1
    assert texts(lead) == ["open marmalade", "unread marmalade"] and len(dev.inbox()) == 1
    assert len(lead.call("Search", words="marmalade")["entries"]) == 2
    (saved,) = dev.json("save", ask["id"], "out")["files"]
    assert (desk.cwd / saved).read_bytes() == (desk.cwd / "kept").read_bytes()
    assert os.path.getsize(desk.home.database) < 6 << 20


def test_prune_keeps_what_a_peer_has_not_confirmed_unless_it_reports_it_undeliverable(lab):
    desk, box = lab.mesh("desk", "box")
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    until(lambda: "api@box#dev" in lead.seats())
    for text, force in (("Kept.", False), ("Given up.", True)):
        box.down()
        sent = lead.send("FACT", text, to=["api#dev"])
        desk.call("Prune", older_than=0, force=force)
        assert lead.states(sent["id"]) == {"api@box#dev": "undeliverable" if force else "unsent"}
        box.up()
        lead.send("FACT", f"After: {text}", to=["api"])
        until(lambda text=text: f"After: {text}" in texts(dev))
        desk.call("Sync")
    assert texts(dev) == ["Kept.", "After: Kept.", "After: Given up."]
    assert "no delivery confirmed" in lead.inbox()[0]["text"]
