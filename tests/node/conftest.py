import pytest

from tests.support.bus import Bus


@pytest.fixture
def bus():
    return Bus("desk", "box", "cloud")


@pytest.fixture
def desk(bus):
    return bus.nodes[0]


@pytest.fixture
def box(bus):
    return bus.nodes[1]


@pytest.fixture(params=["local", "remote"])
def pair(request, bus):
    """A lead and a dev, on one machine or two. `lead.peer` is the name that the lead types, and so on."""
    remote = request.param == "remote"
    lead, dev = bus.nodes[0].seat("web#lead"), bus.nodes[remote].seat("api#dev")
    lead.peer, dev.peer = ("api@box#dev", "web@desk#lead") if remote else ("api#dev", "web#lead")
    bus.sync()
    return lead, dev
