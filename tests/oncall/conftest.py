import pytest

from tests.oncall.boxes import Box


@pytest.fixture
def boxes(lab):
    """Puts a project on a machine, and afterwards ends whatever ran there."""
    made = []
    yield lambda machine: made.append(Box(machine)) or made[-1]
    for box in made:
        box.close()
        print(logs := box.logs())
        assert "Traceback" not in logs
    assert not [event for box in made for event in box.events("twin")], "an ask had two agents at once"
