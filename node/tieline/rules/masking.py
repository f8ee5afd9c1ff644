"""Hides what looks like a credential, in words that tieline passes on without being asked to."""

import re

MASK = "***"
_SECRET = r"(?:passw(?:or)?d|passphrase|secret|token|api[_ -]?key|access[_ -]?key|private[_ -]?key)"
_VALUE = r"""(?:"[^"]*"|'[^']*'|\S+)"""
# The first group of each is what stays.
_LABELLED = re.compile(
    rf"""({_SECRET}\w{{0,20}}["']?(?:\s*[=:]\s*|\s+is\s+)|--{_SECRET}\s+|\bbearer\s+){_VALUE}""",
    re.IGNORECASE,
)
_IN_URL = re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)")
_PREFIXED = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k[-_]|AKIA|ASIA|AIza|hf_|npm_|eyJ)[\w.-]{15,}\w"
)
_RUN = re.compile(r"[A-Za-z0-9+/_=-]{20,}")


def masked(text: str) -> str:
    text = _IN_URL.sub(rf"\1{MASK}", _LABELLED.sub(rf"\1{MASK}", text))
    return _RUN.sub(lambda run: MASK if _is_random(run[0]) else run[0], _PREFIXED.sub(MASK, text))


def _is_random(run: str) -> bool:
    """Names and paths seldom change between letters and digits, or between cases, and keys often do."""
    changes = len(re.findall(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z])", run))
    return changes >= len(run) / 6 and any(map(str.isdigit, run))
