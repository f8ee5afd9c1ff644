import pytest

from tieline.rules import delivery, tracing
from tieline.rules.tracing import Contact

LINKED, AWAY = Contact("box", True, True, 3), Contact("box", False, True, 600)
LOST = Contact("box", False, False, None)


@pytest.mark.parametrize(
    ("state", "contact", "words"),
    [
        ("carried", LINKED, "On its way: box is in contact"),
        ("carried", AWAY, "box was last heard 10 min ago, so no answer means nothing. A carrier holds it."),
        ("carried", LOST, "box has never been heard from, so no answer means nothing. A carrier holds it."),
        ("unsent", AWAY, "kept here until the next link"),
        ("unsent", LOST, "no path to it"),
    ],
)
def test_an_entry_in_transit_says_where_it_is(state, contact, words):
    assert words in tracing.in_transit(state, contact)


def test_an_unread_entry_gives_the_first_reason_that_holds():
    def why(reason=None, gone=False, busy=False, wakeable=True):
        return tracing.unread(delivery.outlook(reason, gone=gone, held=busy, wakeable=wakeable), reason)

    assert why("quiet", gone=True).endswith("It was not woken: the seat is quiet.")
    assert "gone" in why(gone=True, busy=True) and "held" in why(busy=True)
    assert "on its way" in why() and "Nothing is listening" in why(wakeable=False)


def test_word_from_another_machine_carries_its_age():
    assert [tracing.as_known("Read.", contact) for contact in (None, LINKED, AWAY)] == [
        "Read.",
        "Read. box was last heard 3 s ago.",
        "Read. box was last heard 10 min ago, so this may be out of date.",
    ]


def test_totals_run_from_the_furthest_state_to_the_least():
    states = "expired undeliverable parked unsent carried delivered woken read working answered"
    assert tracing.totals(states.split()) == (
        "1 of 10 answered, 1 working, 1 read, 2 not yet read, 1 carried, 1 unsent, 1 parked, "
        "1 undeliverable, 1 expired"
    )
