"""The order in which the local back end wakes seats."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.ranking import ASK_CHARS, Profile
from tieline.settings import Settings

SEATS = {
    "app#login": Profile("the sign-in form and password reset"),
    "app#ops": Profile("nightly PostgreSQL backups"),
    "app#web": Profile("landing page styles"),
    "app#pay": Profile("card payments and refunds"),
    "app#post": Profile("shipping labels"),
}
LOGIN = "Why does the password reset link give a 404?"


def waves(text, seats=SEATS):
    triage = Triage(lambda: Settings(triage="local"))
    found = asyncio.run(triage.waves(text, seats))
    assert triage.last_fault is None
    return found


@pytest.mark.parametrize(
    "text",
    [LOGIN, LOGIN.upper(), f"  {LOGIN}\r\n", "Who wrote the pássword resét?", "Is resetPassword slow?"],
)
def test_the_likeliest_seat_comes_first_then_two_then_the_rest(text):
    found = waves(text)
    assert found[0] == {"app#login"}
    assert [len(wave) for wave in found] == [1, 2, 2]


def test_a_seat_is_known_by_its_past_entries_too():
    text = "Which zstd level and window size do the archives get?"
    assert waves(text) == [SEATS.keys()]
    ops = Profile(SEATS["app#ops"].focus, ("The archives are now packed with zstd.",))
    assert waves(text, SEATS | {"app#ops": ops})[0] == {"app#ops"}


def test_a_seat_that_is_named_or_unknown_or_whose_focus_is_mentioned_is_in_the_first_wave():
    assert waves(f"{LOGIN} OPS, is it DNS?")[0] == {"app#login", "app#ops"}
    assert waves(f"{LOGIN} Does it block a refund?")[0] == {"app#login", "app#pay"}
    assert waves(LOGIN, SEATS | {"app#new": Profile()})[0] == {"app#login", "app#new"}


@pytest.mark.parametrize(
    "text",
    [
        f"Everyone: {LOGIN}",
        f"{LOGIN} Can you\r\nboth look?",
        f"@all {LOGIN}",
        "Please rebase on main before the next backup.",
        "I\u2019m renaming the labels table, is that a problem?",
        "Did that fix it?",
        "password reset: ссылка больше не открывается, посмотрите",
        LOGIN * (ASK_CHARS // len(LOGIN) + 1),
        "",
        "?!",
    ],
    ids=lambda text: ascii(text[-25:]),
)
def test_what_is_for_everyone_or_cannot_be_told_wakes_everyone_at_once(text):
    assert waves(text) == [SEATS.keys()]


_TEXT = st.lists(st.sampled_from(["backup", "page", "reset", "it", "?"]) | st.text(max_size=4)).map(" ".join)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(_TEXT, st.lists(st.builds(Profile, _TEXT, st.tuples(_TEXT) | st.just(())), min_size=1, max_size=7))
def test_every_seat_is_in_exactly_one_wave(text, profiles):
    seats = {f"app#s{number}": profile for number, profile in enumerate(profiles)}
    found = waves(text, seats)
    assert all(found) and sorted(name for wave in found for name in wave) == sorted(seats)
