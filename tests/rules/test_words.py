"""Terms and queries, against the real word index."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tieline import limits
from tieline.errors import Invalid, TooLarge
from tieline.rules import words
from tieline.store.database import MEMORY, Store

ID = "3fa85f6457174562"


STORE = Store(MEMORY)


def finds(text, typed, **how):
    STORE.run("INSERT OR REPLACE INTO search (rowid, terms) VALUES (1, ?)", words.indexed(ID, text))
    return bool(STORE.value("SELECT count(*) FROM search(?)", words.query(typed, **how)))


@pytest.mark.parametrize(
    ("text", "found", "not_found"),
    [
        (
            "決済サービスの移行は明日です",
            ["移行", "移", "サービス", "ｻｰﾋﾞｽ", "明日 決済"],
            ["行移", "サーヒス"],
        ),
        ("数据库迁移到PostgreSQL了", ["迁移", "postgresql", "到postgresql"], ["迁到"]),
        ("결제 서비스를 이전합니다", ["서비스", "이전"], ["서비슬"]),
        ("ย้ายฐานข้อมูลพรุ่งนี้", ["ข้อมูล"], ["ขอมูล"]),
        ("कल डेटाबेस का काम है", ["डेटाबेस", "काम"], ["कम", "ड"]),
        ("تَرْحِيل البيانات ٢٠٢٦", ["ترحيل", "2026"], ["رحيل"]),
        ("שָׁלוֹם", ["שלום"], ["של"]),
        ("Ёлка и ΟΔΌΣ", ["елка", "οδος"], ["елк"]),
        ("Łódź, Tromsø, Đà Nẵng", ["lodz", "ŁÓDŹ", "tromso", "da nang"], ["odz"]),
        (
            "Straße, İstanbul, Diyarbak\u0131r, œuvre",
            ["STRASSE", "istanbul", "diyarbakir", "oeuvre"],
            ["stra"],
        ),
        ("lodz", ["Łódź"], []),
        (
            "mi\N{SOFT HYPHEN}gration\N{NO-BREAK SPACE}isn\u2019t ﬁnal",
            ["migration", "isn't", "final"],
            ["mi"],
        ),
        ("Port it to C++17.", ["C++", "c++17", "`C++`?"], ["C#"]),
        ("Plan C is in C#", ["c#"], ["C++"]),
        ("if (count++ >= max && ok) x => y", ["count", "count++", ">=", "&&", "=>"], ["||", "<="]),
        ("See src/db/user_store.py:42", ["user_store", "store", "db/user_store.py"], ["store_user"]),
        ("parseHTTPHeader on GitHub", ["parsehttpheader", "http", "HttpHeader", "github"], ["head"]),
        ("get_user_name", ["getUserName"], ["getName"]),
        ("shipped🚀 ⚠️", ["shipped", "🚀", "⚠"], ["🔥"]),
        ("fixed in 9c1e77d02b4a", ["9c1e77d", ID, ID[:8].upper()], ["9c1", "3fa", ID[:-1] + "0"]),
        ("this AND that", ["AND", '"this', "that*", "this - that"], ["this OR other", "NEAR(this)"]),
    ],
    ids=ascii,
)
def test_words_are_found_in_any_script_and_in_code(text, found, not_found):
    for form in "NFC", "NFD":
        saved = unicodedata.normalize(form, text)
        assert [typed for typed in found + not_found if finds(saved, typed)] == found


def test_only_the_last_word_may_be_unfinished_and_it_is_not_taken_for_an_id():
    assert finds("the migration failed", "migration fai", unfinished=True)
    assert not finds("the migration failed", "migra failed", unfinished=True)
    assert not finds("the migration failed", ID[:2], unfinished=True)


@pytest.mark.parametrize("typed", ["", " \t", '?! "', "\0"])
def test_a_search_with_no_word_is_refused(typed):
    with pytest.raises(Invalid, match="nothing to search for"):
        words.query(typed)


@pytest.mark.parametrize("typed", ["a " * (limits.SEARCH_WORDS + 1), "a" * (limits.LONG_TEXT + 1)])
def test_a_search_past_the_limit_is_refused(typed):
    with pytest.raises(TooLarge):
        words.query(typed)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text(max_size=30))
def test_every_word_of_any_text_finds_it(text):
    for word in filter(words.terms, text.split()):
        assert finds(text, word)
