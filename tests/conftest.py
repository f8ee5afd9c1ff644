import os

import pytest
from hypothesis import settings

os.environ["GRPC_VERBOSITY"] = "NONE"
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
pytest.register_assert_rewrite("tests.support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def lab():
    """Makes real nodes, ends them afterwards, and fails the test if one logged a traceback."""
    from tests.support.machines import Lab

    with Lab() as made:
        yield made
        assert not made.faults(), "\n".join(made.faults())
