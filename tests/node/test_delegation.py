from tests.support.bus import said


def test_any_takes_the_idle_seats_in_turn(bus, desk, box):
    lead = desk.seat("web#lead")
    desk.seat("crew#a"), box.seat("crew#b"), box.seat("crew#c")
    box.seat("crew#busy").activity("busy"), desk.seat("crew#quiet").quiet(), desk.seat("crew#gone").end()
    bus.sync()
    free = {"crew#a", "crew@box#b", "crew@box#c"}
    assert set(lead.agents(idle=True)) == free
    picks = []
    for n in range(6):
        sent = lead.send("REQUEST", f"Brief {n}", "crew", any=True)
        picks.append(sent["wakes"])
        lead.withdraw(sent["id"])
    assert {seat for (seat,) in picks[:3]} == free and picks[3:] == picks[:3]
    box.online = False
    assert lead.send("REQUEST", "Late", "crew", any=True)["to"] == ["crew#a"]
    assert lead.send("REQUEST", "Nobody is free", "crew", any=True)["waits_for_agent"]


def test_working_wakes_nobody_and_shows_on_the_board_with_its_note_and_age(bus, pair):
    lead, dev = pair
    ask = lead.send("REQUEST", "Profile it.", lead.peer)["id"]
    bus.sync()
    assert [entry["id"] for entry in dev.pending()["owed"]] == [ask]
    dev.working(ask, "halfway")
    bus.sync()
    bus.advance(180)
    assert lead.woken() == lead.inbox() == []
    assert lead.pending()["summary"] == "1 of 1 working"
    assert 'Note: "halfway", 3 min ago' in lead.words("Pending")


def test_the_lead_is_woken_once_by_an_ask_with_no_sign_of_life(bus, pair):
    lead, dev = pair
    ask = lead.send("REQUEST", "Profile it.", lead.peer)["id"]
    bus.sync(), bus.advance(1700), dev.working(ask), bus.sync(), bus.advance(1700)
    assert lead.woken() == []
    bus.advance(101)
    assert lead.woken() and f"{ask} has stalled" in lead.texts()[0]
    bus.advance(9000)
    assert lead.woken() == []
    dev.end(), bus.sync()
    assert lead.woken() and "is gone" in lead.texts()[0]


def test_the_lead_is_woken_once_when_the_seat_with_its_ask_is_gone(bus, pair):
    lead, dev = pair
    lead.send("REQUEST", "Profile it.", lead.peer)
    bus.sync(), dev.end(), bus.sync()
    assert lead.woken() and "is gone" in lead.texts()[0]
    bus.advance(9000)
    assert lead.woken() == []


def test_an_ask_to_the_operator_waits_for_a_person_on_any_machine(bus, desk, pair):
    _, dev = pair
    person = desk.operator()
    assert person.pending()["summary"] == "Nothing is waiting on you"
    ask = dev.send("QUESTION", "May I force-push?", "operator@desk")
    bus.sync(), bus.advance(9000)
    assert said(ask, "waits for a person") and dev.woken() == []
    assert [entry["id"] for entry in person.pending()["owed"]] == [ask["id"]]
    answer = person.reply(ask["id"], "No.")
    bus.sync()
    assert answer["from"] == "operator" and dev.woken() == [answer["id"]]
    assert person.pending()["summary"] == "Nothing is waiting on you"
