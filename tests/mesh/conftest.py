import pytest

from tests.support.netns import network


@pytest.fixture
def net():
    """Ask for it before `lab`, so that the lab's processes end first."""
    with network() as made:
        yield made
