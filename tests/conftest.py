import os

import pytest
from hypothesis import settings

os.environ["GRPC_VERBOSITY"] = "NONE"
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
pytest.register_assert_rewrite("tests.support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "processes: starts real nodes, so `make quick` leaves it out")


def pytest_itemcollected(item):
    if "lab" in item.fixturenames:
        item.add_marker("processes")


@pytest.fixture(scope="session", autouse=True)
def _leftovers():
    """Fails the run if any process that it started outlives it."""
    from tests.support import leftovers

    if not leftovers.SUPPORTED:
        yield None
        return
    watch = leftovers.Leftovers()
    watch.begin("a shared fixture")
    yield watch
    left = watch.end(grace=3)
    assert not left, "\n".join(left)


@pytest.fixture(autouse=True)
def _name_leftovers(request, _leftovers):
    if _leftovers:
        _leftovers.begin(request.node.nodeid)
    yield
    if _leftovers:
        _leftovers.begin("a shared fixture")


@pytest.fixture
def lab():
    """Makes real nodes, ends them afterwards, and fails the test if one logged a traceback."""
    from tests.support.machines import Lab

    with Lab() as made:
        yield made
        assert not made.faults(), "\n".join(made.faults())
