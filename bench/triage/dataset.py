"""The model-labelled cases, and their split.

A table in `cases/` is one scenario: a team's six focus lines, seats `a` to `f`, and its cases. A case
is `[kind, seats, text]`, where `seats` names the candidates and a capital marks one that was meant.
A vague entry counts as meant for every seat, since doubt must wake.

Scenarios are ordered by the SHA-256 of their names. The first half is for tuning and the rest is held out.
`confirmation.toml` has other scenarios, which have no part in any choice of rule or threshold.
"""

import hashlib
import tomllib
from dataclasses import dataclass
from pathlib import Path

KINDS = ("plain", "paraphrase", "near", "several", "long", "everyone", "vague")
PARTS = ("tuning", "held-out", "confirmation")


@dataclass(frozen=True)
class Case:
    scenario: str
    kind: str
    text: str
    seats: dict[str, str]
    meant: frozenset[str]


def load(part: str) -> list[Case]:
    here = Path(__file__).parent
    scenarios = {}
    for path in here.glob("confirmation.toml" if part == "confirmation" else "cases/*.toml"):
        scenarios |= tomllib.loads(path.read_text(encoding="utf-8"))
    names = sorted(scenarios, key=lambda name: hashlib.sha256(name.encode()).digest())
    middle = len(names) // 2
    cases = []
    for name in {"tuning": names[:middle], "held-out": names[middle:], "confirmation": names}[part]:
        focus = dict(zip("abcdef", scenarios[name]["seats"], strict=True))
        for kind, letters, text in scenarios[name]["cases"]:
            seats = {f"team#seat-{letter}": focus[letter] for letter in sorted(letters.lower())}
            meant = frozenset(f"team#seat-{letter.lower()}" for letter in letters if letter.isupper())
            cases.append(Case(name, kind, text, seats, meant))
    return cases
