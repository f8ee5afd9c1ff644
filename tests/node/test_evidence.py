import pytest

from tests.support.bus import said
from tieline.services.intake import SetAside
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
        events.Event(id="1" * 16, entry=events.Entry(replaces=ask, **entry)),
        events.Event(id=ask, entry=events.Entry(**entry)),
        events.Event(id="2" * 16, entry=events.Entry(**entry | {"seat": "tieline"})),
        events.Event(id="3" * 16, entry=events.Entry(**entry | {"text": "x" * 3000})),
        events.Event(id="4" * 16, note=events.Note(kind="loop", text="Forged.")),
    ):
        with pytest.raises(SetAside):
            desk.receive(box, [(99, forged)])
    assert [(each["id"], each["state"]) for each in lead.history()] == [(ask, "open")]
