from tests.support.bus import Bus


def test_a_parked_entry_can_be_replaced_and_then_wakes_nobody():
    bus = Bus("desk", "box", send_budget=1)
    lead, dev = bus.nodes[0].seat("web#lead"), bus.nodes[1].seat("api#dev")
    bus.sync()
    lead.send("FACT", "This spends the budget.", "api")
    old = lead.send("REQUEST", "Drop the table.", "api", queue_if_limited=True)
    new = lead.send("REQUEST", "Keep the table.", replaces=old["id"], queue_if_limited=True)
    assert old["parked"] and new["parked"] and new["to"] == old["to"]
    bus.sync()
    assert old["id"] not in dev.woken() and "Drop the table." not in dev.texts()
    bus.advance(60)
    bus.sync()
    assert dev.woken() == [new["id"]]


def test_pending_counts_every_ask_and_reaches_them_all_from_the_oldest():
    (desk,) = Bus(send_budget=105).nodes
    lead, dev = desk.seat("web#lead"), desk.seat("api#dev")
    sent = [lead.send("QUESTION", f"Number {n}?", "api", queue_if_limited=True)["id"] for n in range(165)]
    first, second = lead.pending(), lead.ask("PendingPage", page=2)
    assert (first["asks_total"], first["more"], second["more"]) == (165, True, False)
    assert [ask["id"] for ask in first["asks"] + second["asks"]] == sent
    owed = dev.pending()
    assert owed["owed_total"] == 105 and "--page" in dev.words("Pending")
    assert [entry["id"] for entry in owed["owed"] + dev.ask("PendingPage", page=2)["owed"]] == sent[:105]
