"""Whether an entry reads as one for the whole room. The cues are English.

The first answer stops the waves, so an order to all that went out in waves would wake only some.
"""

import re

_TO_ALL = re.compile(
    r"\b(every(one|body)|(all|each|both|either|any) of you|you (all|both|each|two|three)|you'll each"
    r"|(all|every|each) (agent|seat)s?)\b"
    r"|(?<!\w)@(all|here|room)\b|^\W*((hi|hey|hello) (all|team|folks)\b|(all|team|folks)[:,])"
)
_CUES = {
    "news of the writer or the team": "i'm|i've|i'll|i am|i have|we're|we've|we'll|we are|we have|my|mine",
    "each reader's own work": "your|yours|yourself|you've|you're|you have|you need",
    "a call to the room": "who|who's|whose|anyone|anybody|someone|nobody|heads up|fyi|reminder|objections",
    "a date": "today|tonight|tomorrow|noon|midnight|morning|afternoon|evening|weekend|next week|this week"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)days?|minutes|an hour|at \d+|\d\d?:\d\d",
    "a rule": "from now|from here|is now|are now|rule|convention|policy|must|never|always|every|each",
    "shared ground": "rebase|pull|push|pushes|on main|to main|freeze|standup|blockers?|blocked|repo|codebase",
}
_ANNOUNCING = re.compile(rf"\b({'|'.join(_CUES.values())})\b")
# A question seeks one answer, but an order or a piece of news binds whoever it concerns.
_TELLING = re.compile(r"\b(i|me|we|us|our|you|please|will|won't|until|tell|stop|hold)\b|\S[.!;] \S")
_POINTING = re.compile(r"\?|\b(it|that|this|they|them)\b")


def calls_everyone(text: str) -> bool:
    """It says so, as with "everyone" or "you two"."""
    return bool(_TO_ALL.search(_tidy(text)))


def may_be_for_everyone(text: str) -> bool:
    """It has a cue of an announcement, or tells its readers something and asks no question."""
    tidy = _tidy(text)
    return bool(_ANNOUNCING.search(tidy) or ("?" not in tidy and _TELLING.search(tidy)))


def points_elsewhere(text: str) -> bool:
    """A short text of this kind, such as "Did that fix it?", leaves its subject unsaid."""
    return bool(_POINTING.search(_tidy(text)))


def can_tell(text: str) -> bool:
    """Text that is mostly in another script shows none of the cues, whoever it is for."""
    letters = [char for char in text if char.isalpha()]
    return 2 * sum(char.isascii() for char in letters) > len(letters)


def _tidy(text: str) -> str:
    return " ".join(text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
