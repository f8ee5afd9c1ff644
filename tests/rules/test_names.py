import pytest

from tieline import Invalid, limits
from tieline.rules import names


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Café App", "cafe-app"),
        ("Cafe\u0301\u00a0 app!", "cafe-app"),
        (".my_app.v2-", "my_app.v2"),
        ("Straße", "strasse"),
        ("\u2122x", "tmx"),
        ("\u1fbc", "\u03b1\u03b9"),
        ("한글 हिन्दी", "한글-हिन्दी"),
        ("\u2699\ufe0f tools", "tools"),
        ("1\ufe0f\u20e3 one\u3164", "1-one"),
    ],
)
def test_a_name_has_one_spelling_with_nothing_unseen_in_it(typed, name):
    assert names.checked(typed, "room") == name and names.is_name(name)


def test_a_name_is_refused_if_it_is_empty_or_too_long_and_is_never_cut():
    longest = "n" * limits.NAME
    assert names.checked("é" * limits.NAME + " " * 3 * limits.NAME, "room") == "e" * limits.NAME
    assert [names.is_name(name) for name in ("", "n", "N", longest, longest + "n")] == [0, 1, 0, 1, 0]
    for typed, cause in ("!?", "letters"), (longest + "n", "limited"), ("a".ljust(256) + "b", "limited"):
        with pytest.raises(Invalid, match=cause):
            names.checked(typed, "room")


@pytest.mark.parametrize(
    ("name", "seat", "addressable"),
    [
        ("web#lead", True, True),
        ("operator", True, True),
        ("w#", False, True),
        ("wEB#", False, False),
        *((odd, False, False) for odd in ("tieline", "web", "#", "#lead", "Web#", "web#a#b", "web@box#a")),
    ],
)
def test_only_seats_and_projects_can_be_addressed(name, seat, addressable):
    assert (names.is_seat(name), names.is_addressable(name)) == (seat, addressable)


@pytest.mark.parametrize(
    ("typed", "parts", "written"),
    [
        ("Web", ("web", "", ""), "web"),
        ("web#Lead", ("web", "", "lead"), "web#lead"),
        ("web@Box", ("web", "box", ""), "web@box"),
        (" Web @ box # lead\n", ("web", "box", "lead"), "web@box#lead"),
    ],
)
def test_a_typed_name_is_written_back_in_its_one_form(typed, parts, written):
    project, host, seat = names.parse(typed)
    assert (project, host, seat) == parts and names.project_of(f"{project}#{seat}") == "web"
    assert (names.written(f"{project}#{seat}", host) if host else names.written(f"web#{seat}")) == written


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        *((typed, "is not a name") for typed in ("", "web# ", "#a", "a#b@c", "a@b@c")),
        ("!#a", "a project\\."),
        ("a@!", "a host\\."),
        ("a#!", "a seat\\."),
    ],
)
def test_a_malformed_name_is_refused_by_its_part(typed, cause):
    with pytest.raises(Invalid, match=cause):
        names.parse(typed)


def test_ids_and_fixed_names_stay_as_they_are_stored():
    assert names.seat_id("abc") == "ba7816bf"
    assert (names.HERE, names.NODE, names.SHELL) == ("", "tieline", "shell")
    assert [names.is_entry_id("a" * size) for size in (15, 16, 17)] == [False, True, False]


def test_an_unknown_name_is_answered_with_near_ones_or_else_a_few():
    assert names.near("web", ["web1", "web2", "web3", "web4", "db"]) == "Did you mean web4 or web3 or web2?"
    assert names.near("web", "fedcaaz") == "Known here: a, c, d, e, f, z."
    assert names.near("x", "hgfedcba") == "Known here: a, b, c, d, e, f and 2 more."
    assert names.near("x", []) == "None is known here yet."
