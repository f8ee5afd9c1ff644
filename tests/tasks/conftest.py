import pytest

from tests.support.bus import Bus


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


@pytest.fixture
def bus():
    return Bus("desk", "box", "cloud")


@pytest.fixture
def desk(bus):
    return bus.nodes[0]


@pytest.fixture
def box(bus):
    return bus.nodes[1]


@pytest.fixture
def cloud(bus):
    return bus.nodes[2]
