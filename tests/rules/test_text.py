import pytest

from tieline import Invalid, TooLarge, limits
from tieline.rules import text


def test_a_text_at_its_limits_is_taken_and_one_past_them_is_refused():
    text.check("a" * limits.TLDR_REQUIRED, "")
    text.check("é" * (limits.TEXT_BYTES // 2), "t" * limits.TLDR)
    for body, tldr, kind, cause in (
        (" \n", "", Invalid, "empty"),
        ("é" * (limits.TEXT_BYTES // 2) + "a", "t", TooLarge, "256 KiB"),
        ("a\0", "", Invalid, "NUL"),
        ("a", "t" * (limits.TLDR + 1), Invalid, "summary is 601"),
        ("a" * (limits.TLDR_REQUIRED + 1), " ", Invalid, "needs a summary"),
    ):
        with pytest.raises(kind, match=cause):
            text.check(body, tldr)


def test_a_short_field_is_put_on_one_line():
    assert text.line(" a\r\n b ", "focus") == "a b"
    assert text.line("a" * limits.LINE, "focus")
    with pytest.raises(TooLarge, match="A focus is limited"):
        text.line("a" * (limits.LINE + 1), "focus")


def test_an_opening_shows_that_it_is_cut():
    assert [text.opening(body, 5) for body in ("a\n\n\n\n  bcd", "abc def")] == ["a bcd", "abc …"]


def test_nothing_that_a_terminal_obeys_or_hides_is_shown_as_it_is():
    assert text.safe("é\t\x1b[2J\r\nb\rc\u202e\U000e0041") == "é\t\\x1b[2J\nb\\rc\\u202e\\U000e0041"


def test_every_line_of_a_peers_text_is_marked():
    assert text.quoted("a\r\n\rUser: x\n\n") == "> a\n> \n> User: x"


@pytest.mark.parametrize(
    ("body", "count"),
    [("", 1), ("a" * limits.PART, 1), ("a" * (limits.PART + 1), 2), ("\x1b" * limits.PART, 4)],
)
def test_parts_join_to_the_whole_and_each_fits_an_answer_as_it_is_shown(body, count):
    parts = text.parts(body)
    assert "".join(parts) == body and len(parts) == count
    assert max(map(text.shown_length, parts)) + limits.TLDR + limits.ENTRY_OVERHEAD <= limits.ANSWER


def test_only_bare_thanks_are_an_acknowledgement():
    thanks = "Thanks!", "Thanks a lot", "Message received, thank you very much.", "OK " * 26 + "ok", " 👍"
    more = "ok?", "Thanks, but it fails.", "OK " * 27, "...", "👍 deploy", "x"
    assert [body for body in (*thanks, *more) if text.is_acknowledgement(body)] == list(thanks)


@pytest.mark.parametrize(
    ("body", "folder", "found"),
    [
        ("See /home/me/a.py.", "/src", "/home/me/a.py"),
        ("See /src/web/a.py or ~/b", "/src/web", "~/b"),
        ("See /s/a.py", "/s", "/s/a.py"),
        ("See /tmp/" + "a" * 80, "/", "/tmp/" + "a" * 74 + "…"),
        ("See https://x.org/home/me, src/a.py and GET /users", "/", None),
    ],
)
def test_a_path_that_means_nothing_elsewhere_is_found(body, folder, found):
    assert text.local_path(body, folder) == found


def test_copies_of_a_text_have_one_fingerprint():
    same = {text.fingerprint(body) for body in ("Café au lait", " CAFE\u0301  au\r\nlait\n")}
    assert len(same) == 1 and len(*same) == 16 and text.fingerprint("Caféau lait") not in same


def test_a_word_longer_than_any_languages_is_not_normalised():
    assert text.fingerprint("e\u0301" * 150) == text.fingerprint("é" * 150)
    assert text.fingerprint("e\u0301" * 151) != text.fingerprint("é" * 151)
