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
