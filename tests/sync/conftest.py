import pytest

from tests.simulation.world import World
from tieline_relay.records import Role
from tieline_relay.sync import outbound


@pytest.fixture
def world():
    """A mesh whose founder stays out of the way, so that the machines of a test are plain members."""
    world = World()
    world.admin = world.add("admin")
    return world


@pytest.fixture
def pair(world):
    """Two linked members that know each other's seats."""
    a, b = world.add("a", "b")
    world.link(a, b)
    world.run()
    return a, b


@pytest.fixture
def apart(world):
    """Two members that never link with each other, and a relay that has met both. No link is up."""
    a, b = world.add("a", "b")
    relay = world.add("relay", role=Role.RELAY)
    for machine in a, b, a, b, a:
        world.visit(machine, relay)
    return a, b, relay


@pytest.fixture
def small_parcels(monkeypatch):
    """Each event gets a parcel of its own."""
    monkeypatch.setattr(outbound, "PARCEL_BYTES", 1)
