"""What counts as a word, for search and for triage.

Text becomes terms, which FTS5's `ascii` tokenizer takes as they are and its phrases match in order.
The Unicode tokenizers of SQLite and apsw do not serve: they keep `Ł`, drop the `++` of `C++` and break
Indic words, and a database that names one of apsw's cannot be checked by another program.
"""

import functools
import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate

from tieline import limits
from tieline.errors import Invalid, TooLarge

# These are terms by themselves, as is every symbol outside ASCII. Other punctuation only parts words.
# The index lists them as `tokenchars`, so a change to what a term is needs a migration that makes it anew.
_OPERATORS = "+#=<>|&~^$%@"
# No text yields this character, so it sets an entry's id apart from its words.
_ID_MARK = "_"

# Scripts that leave no space after a word, by how Unicode's names begin. Each character is a term.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "HANGUL", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)
# Marks that people leave out when they type. In other scripts a mark is part of the spelling.
_OPTIONAL_MARKS = ("COMBINING", "HEBREW", "ARABIC", "SYRIAC", "VARIATION")
_STROKED = re.compile(r"LATIN SMALL LETTER (?:DOTLESS )?([A-Z])(?: WITH .*)?")
_SPELLED = {"æ": "ae", "œ": "oe", "ð": "d", "þ": "th", "\N{ARABIC TATWEEL}": "", "\N{ZERO WIDTH SPACE}": " "}

# Normalising sorts each run of marks, in quadratic time.
_LONG_RUN = re.compile(r"[\W\uff9e\uff9f]{200}")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ID_OR_HASH = re.compile(r"[0-9a-f]{6,}")


def terms(text: str) -> list[str]:
    """The text's words in order, without letter case or accents."""
    folded = unicodedata.normalize("NFKC", _LONG_RUN.sub(r"\g<0> ", text)).casefold()
    return folded.translate({ord(char): _plain(char) for char in set(folded)}).split()


def unhumped(text: str) -> str:
    """`parseHTTPHeader` as `parse HTTP Header`."""
    return _HUMP.sub(" ", text)


def indexed(entry_id: str, text: str) -> str:
    """What the word index holds for an entry: its words, its id, and the parts of its names in code."""
    names = [parted for word in text.split() if (parted := unhumped(word)) != word]
    return " ".join([*terms(text), _ID_MARK + entry_id, *terms(" ".join(names))])


def query(typed: str, *, unfinished: bool = False) -> str:
    """An FTS5 query for entries with every typed word. If `unfinished`, the last may be a word's start."""
    words = typed.split()
    if len(words) > limits.SEARCH_WORDS or len(typed) > limits.LONG_TEXT:
        raise TooLarge(
            f"A search is limited to {limits.SEARCH_WORDS} words and {limits.LONG_TEXT:,} characters. "
            "Use fewer."
        )
    words = [word for word in words if terms(word)]
    if not words:
        raise Invalid("There is nothing to search for. Give one or more words; punctuation is passed over.")
    return " AND ".join([*map(_any_spelling, words[:-1]), _any_spelling(words[-1], unfinished)])


def places(text: str, typed: str, reach: int) -> list[tuple[int, int]]:
    """Where the text has a typed word: the first place, and those within `reach` characters of it."""
    spellings = {" *".join(map(re.escape, terms(unhumped(word)))) for word in typed.split()} - {""}
    wanted = "|".join(sorted(spellings, key=len, reverse=True))
    table = {char: "".join(map(_plain, unicodedata.normalize("NFKC", char).casefold())) for char in set(text)}
    folded = text.translate(str.maketrans(table))
    pattern = re.compile(f"(?<![^ ])(?:{wanted})")
    if not pattern.search(folded):  # It is part of a name in code, then.
        pattern = re.compile(wanted)
    if not (wanted and (first := pattern.search(folded))):
        return []
    ends = list(accumulate(map(len, map(table.__getitem__, text))))
    found = pattern.finditer(folded, first.start(), first.end() + reach)
    spans = [(bisect_right(ends, one.start()), bisect_left(ends, one.end()) + 1) for one in found]
    return [span for span, before in zip(spans, [(0, 0), *spans], strict=False) if span[0] >= before[1]]


def _any_spelling(word: str, unfinished: bool = False) -> str:
    """No term holds a quote, so nothing typed is read as query syntax."""
    whole, parted = " ".join(terms(word)), " ".join(terms(unhumped(word)))
    if _ID_OR_HASH.fullmatch(whole):
        return f'("{whole}"* OR "{_ID_MARK}{whole}"*)'
    ending = "*" if unfinished else ""
    return "({})".format(" OR ".join(f'"{phrase}"{ending}' for phrase in sorted({whole, parted})))


@functools.lru_cache(maxsize=16_384)
def _plain(char: str) -> str:
    """What stands for one case-folded character, with spaces where it ends a term."""
    kind, name = unicodedata.category(char), unicodedata.name(char, "")
    if char in _SPELLED:
        return _SPELLED[char]
    if kind == "Cf" or (kind[0] == "M" and name.startswith(_OPTIONAL_MARKS)):
        return ""
    if kind == "Nd":
        return str(unicodedata.decimal(char))
    if char in _OPERATORS or (kind[0] == "S" and not char.isascii()):
        return f" {char} "
    if kind[0] not in "LMN":
        return " "
    if name.startswith(_UNSPACED):
        return f" {char} "
    if letter := _STROKED.fullmatch(name):
        return letter[1].lower()
    parts = unicodedata.normalize("NFD", char)
    return char if parts == char else "".join(map(_plain, parts))
