"""What a text may be, how it is cut, and how it is shown so that it stays a peer's text."""

import hashlib
import re
import unicodedata

from tieline import limits
from tieline.errors import Invalid, TooLarge

# Controls, line separators, bidirectional overrides and invisible tag characters.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_LOCAL_PATH = re.compile(
    # With its first character first, a search skips quickly to where it might match.
    r"[~/](?<![\w:/.~-].)"
    r"(?:(?<=~)|(?<=/)(?:home|Users|root|tmp|var|opt|srv|mnt|etc|private|work\w*|data|Volumes))/[\w.@+/-]*\w"
)
_THANKS = (
    "thanks|thank you|thx|ty|cheers|received|got it|ack|acknowledged|ok|okay|noted|understood|roger|"
    "roger that|copy that|will do|sounds good|great|perfect|cool|nice|no problem|you re welcome|"
    "welcome|np|much appreciated|appreciated|many thanks"
)
_PADDING = "a lot|so much|very much|again|too|and|for that|for the update|for the info|message"
_ACKNOWLEDGEMENT = re.compile(f"(?:message )?(?:{_THANKS})(?: (?:{_THANKS}|{_PADDING}))*")


def check(text: str, tldr: str) -> None:
    if not text.strip():
        raise Invalid("The text is empty. Write something, or pass - to read it from stdin.")
    if (size := len(text.encode())) > limits.TEXT_BYTES:
        raise TooLarge(
            f"The text is {size:,} bytes, past the limit of {limits.TEXT_BYTES // 1024} KiB. "
            "Attach it as a file."
        )
    if "\0" in text:
        raise Invalid("The text holds a NUL byte, as binary data and UTF-16 do. Send UTF-8, or attach it.")
    if len(tldr) > limits.TLDR:
        raise Invalid(
            f"The summary is {len(tldr):,} characters, past the limit of {limits.TLDR}. Shorten it."
        )
    if len(text) > limits.TLDR_REQUIRED and not tldr.strip():
        raise Invalid(
            f"The text is {len(text):,} characters, and past {limits.TLDR_REQUIRED:,} it needs a summary. "
            f"Add a tldr of at most {limits.TLDR}."
        )


def line(text: str, what: str) -> str:
    """A short field, on one line."""
    joined = " ".join(text.split())
    if len(joined) > limits.LINE:
        raise TooLarge(f"A {what} is limited to {limits.LINE} characters. Shorten it.")
    return joined


def opening(text: str, most: int) -> str:
    """The start of a text, on one line."""
    joined = " ".join(text[: most * 4].split())
    return joined if len(joined) <= most else joined[: most - 1] + "…"


def safe(text: str) -> str:
    """Spells out whatever a terminal would obey or hide."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def quoted(text: str) -> str:
    """Every line behind a mark, so that none can pass for a header or for the user's words."""
    rows = safe(text.replace("\r\n", "\n").replace("\r", "\n")).rstrip("\n").split("\n")
    return "\n".join(f"> {row}" for row in rows)


def literal(words: str) -> str:
    """A peer's words inside a line of ours."""
    escaped = words.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{safe(" ".join(escaped.split()))}"'


def shown_length(text: str) -> int:
    return len(quoted(text))


def parts(text: str) -> list[str]:
    """Pieces that each fit one answer once quoted, and that join to the whole text."""
    pieces, start = [], 0
    while start < len(text):
        size = limits.PART
        while (shown := shown_length(text[start : start + size])) > limits.PART * 1.2:
            size = size * limits.PART // shown
        pieces.append(text[start : start + size])
        start += size
    return pieces or [""]


def is_acknowledgement(text: str) -> bool:
    if len(text) > 80 or "?" in text:
        return False
    words = " ".join(re.findall(r"\w+", text.casefold()))
    return bool(_ACKNOWLEDGEMENT.fullmatch(words)) if words else any(sign in text for sign in "👍🙏👌")


def local_path(text: str, folder: str) -> str | None:
    """An absolute path in the text: one under a usual root, or under the sender's folder."""
    found = _LOCAL_PATH.search(text)
    if not found and len(folder) > 1 and folder in text:
        found = re.search(re.escape(folder) + r"[\w.@+/-]*", text)
    return opening(found[0], 80) if found else None


def fingerprint(text: str) -> bytes:
    """The same for texts that differ only in spacing, letter case or how accents are encoded."""
    words = text.split()
    if not text.isascii():
        # The time to normalise a run of accents grows as its square, and no language has so long a word.
        words = [word if len(word) > limits.LINE else unicodedata.normalize("NFC", word) for word in words]
    return hashlib.sha256(" ".join(words).casefold().encode()).digest()[:16]


def several(typed: str) -> list[str]:
    """A list in one string. Commas part its items, or spaces if it has no comma."""
    items = typed.split(",") if "," in typed else typed.split()
    return [item.strip() for item in items if item.strip()]
