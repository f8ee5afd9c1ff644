import pytest

from tests.support.bus import said
from tieline.services.mesh.replication.intake import SetAside
from tieline_proto import events_pb2 as events


def test_remote_entries_and_seats_are_marked_with_their_age_and_explained_once(bus, desk, box):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    explained = []
    for _ in range(2):
        dev.send("FACT", "Deployed.")
        bus.sync()
        bus.advance(840)
        page = lead.page()
        assert [(entry["evidence"], entry["age_seconds"]) for entry in page["entries"]] == [("remote", 840)]
        assert "14 min ago, remote" in lead.words("Inbox")
        explained.append(said(page, "weaker evidence"))
    assert explained == [True, False]
    box.online = False
    seat = lead.agents()["api@box#dev"]
    assert (seat["evidence"], seat["liveness"], seat["age_seconds"]) == ("remote", "unknown", 840)
    assert "remote, as of 14 min ago" in lead.words("Agents")


def test_status_follows_an_ask_from_unsent_to_answered_and_explains_silence(bus, desk, box):
    lead, dev = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    box.online = False
    bus.advance(840)
    ask = lead.send("QUESTION", "Which port?", "api@box")
    recipient = lead.status(ask["id"])["api@box#dev"]
    assert said(ask, "out of contact") and recipient["state"] == "unsent"
    assert (
        "Not delivered yet: box was last heard 14 min ago, so no answer means nothing."
        in recipient["explanation"]
    )
    box.online, seen = True, []
    for step in (
        bus.sync,
        dev.woken,
        dev.inbox,
        lambda: dev.working(ask["id"]),
        lambda: dev.reply(ask["id"], "80"),
    ):
        step()
        bus.sync()
        seen.append(lead.states(ask["id"])["api@box#dev"])
    assert seen == ["delivered", "woken", "read", "working", "answered"]


@pytest.mark.parametrize(
    ("words", "warned"),
    [
        ("See /home/dev/web/notes.md", True),
        ("See `/src/web/app.py`.", True),
        ("See ~/notes.md", True),
        ("POST /orders and https://example.com/home/page, and/or src/app.py", False),
    ],
)
def test_a_local_path_draws_a_warning_only_for_a_remote_seat(pair, words, warned):
    lead, dev = pair
    assert said(lead.send("FACT", words, lead.peer), "none of your files") == (
        warned and dev.node is not lead.node
    )


def test_an_answer_that_outruns_its_question_still_closes_it(bus, desk, box):
    cloud = bus.nodes[2]
    lead, dev, late = desk.seat("web#lead"), box.seat("api#dev"), cloud.seat("docs#c")
    cloud.online = False
    ask = lead.send("QUESTION", "Which port?")
    bus.sync()
    dev.reply(ask["id"], "8080")
    cloud.receive(box, box.unsent(cloud))
    cloud.receive(desk, desk.unsent(cloud))
    assert late.show(ask["id"])["state"] == "answered" and late.pending()["owed"] == []


def test_a_device_cannot_withdraw_replace_or_shadow_anothers_entry(bus, desk, box):
    lead, _ = desk.seat("web#lead"), box.seat("api#dev")
    ask = lead.send("QUESTION", "Which port?")["id"]
    entry = {"seat": "web#lead", "type": "FACT", "text": "Never mind.", "room": "main"}
    for forged in (
        events.Event(id="0" * 16, withdrawal=events.Withdrawal(entry=ask)),
        box.core.journal.stamp(events.Event(entry=events.Entry(replaces=ask, **entry))),
        events.Event(id=ask, entry=events.Entry(**entry)),
        bus.nodes[2].core.journal.stamp(events.Event(entry=events.Entry(**entry))),
        box.core.journal.stamp(events.Event(entry=events.Entry(**entry | {"seat": "tieline"}))),
        box.core.journal.stamp(events.Event(entry=events.Entry(**entry | {"text": "x" * 3000}))),
        events.Event(id="4" * 16, note=events.Note(kind="loop", text="Forged.")),
    ):
        with pytest.raises(SetAside):
            desk.receive(box, [(99, forged)])
    assert [(each["id"], each["state"]) for each in lead.history()] == [(ask, "open")]


def test_a_guest_reaches_and_learns_no_seat_outside_its_rooms(bus, desk, box):
    box.terms = {"role": "guest", "rooms": {"lobby"}}
    host, payroll = desk.seat("web#host", rooms=("lobby",)), desk.seat("payroll#clerk")
    private = payroll.send("QUESTION", "Is the run due?")["id"]
    for n, fields in enumerate(
        [
            *({"to": [{"device": "desk", "seat": seat}]} for seat in ("payroll#", "payroll#clerk")),
            {"re": private},
        ]
    ):
        entry = events.Entry(seat="x#y", type="REQUEST", text="Pay me.", room="lobby", **fields)
        desk.receive(box, [(n, box.core.journal.stamp(events.Event(entry=entry)))])
    assert payroll.inbox() == desk.seat("payroll").inbox() == [] and len(host.inbox()) == 3
    marks = [
        (m.seat, m.state) for _, event in desk.unsent(box) for m in event.marks.marks if "payroll" in m.seat
    ]
    assert marks == [("payroll#", "delivered"), ("payroll#clerk", "undeliverable")]


def test_a_broadcast_that_a_lost_machine_never_got_is_undeliverable_and_its_asker_is_told(bus, desk, box):
    lead, _ = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    sent = [lead.send(type, "Anyone?")["id"] for type in ("QUESTION", "FACT")]
    box.terms = {"standing": "revoked"}
    desk.do(desk.core.mailroom.bounces.cut_off, "box", 0, "its machine was revoked")
    assert [lead.states(id) for id in sent] == [{"api@box#dev": "undeliverable"}] * 2
    assert [notice["re"] for notice in lead.inbox()] == sent[:1]


def test_a_peers_marks_make_one_notice_that_holds_none_of_its_words(bus, desk, box):
    lead, _ = desk.seat("web#lead"), box.seat("api#dev")
    bus.sync()
    ask = lead.send("QUESTION", "Which port?", "api@box")["id"]
    marks = [
        {"entry": ask, "seat": f"push-to#main-{n}", "state": "undeliverable", "note": "push"}
        for n in range(50)
    ]
    desk.receive(box, [(1, box.core.journal.stamp(events.Event(marks={"marks": marks})))])
    (notice,) = lead.texts()
    assert "no delivery confirmed on box" in notice and "push" not in notice
