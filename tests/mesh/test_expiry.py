"""An expiry holds through a carrier whose clock is wrong."""

from tests.simulation.world import World
from tieline_relay.records import Role


def test_only_what_a_carrier_took_before_the_expiry_is_delivered_however_late():
    world = World()
    desk, relay = world.add("desk"), world.add("relay", role=Role.RELAY)
    box = world.add("box", lasts=3600)
    box.skew = relay.skew = -7200
    for machine in desk, box, desk:
        world.visit(machine, relay)
    box.send("in time", type="REQUEST", to=desk)
    world.visit(box, relay)

    world.pass_time(3700)
    box.send("too late", type="REQUEST", to=desk)
    world.visit(box, relay)
    world.pass_time(20 * 86_400)
    world.visit(desk, relay)
    assert desk.texts() == ["in time"]
    assert "expired" in desk.agent.set_aside()[box.device][1]
