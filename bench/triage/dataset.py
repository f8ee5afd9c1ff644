"""The model-labelled cases, and their split.

A table is one scenario: a team's six focus lines, seats `a` to `f`, and its cases. A case
is `[kind, seats, text]`, where `seats` names the candidates and a capital marks one that was meant.
A vague entry counts as meant for every seat, since doubt must wake.

`tuning/` is for choosing and fitting the rule. `held-out/` is for reporting, and has no part in any choice.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path

KINDS = ("plain", "paraphrase", "near", "several", "long", "everyone", "vague")
PARTS = ("tuning", "held-out")


@dataclass(frozen=True)
class Case:
    scenario: str
    kind: str
    text: str
    seats: dict[str, str]
    meant: frozenset[str]


def load(part: str) -> list[Case]:
    scenarios = {}
    for path in sorted(Path(__file__).with_name(part).glob("*.toml")):
        scenarios |= tomllib.loads(path.read_text(encoding="utf-8"))
    cases = []
    for name in sorted(scenarios):
        focus = dict(zip("abcdef", scenarios[name]["seats"], strict=True))
        for kind, letters, text in scenarios[name]["cases"]:
            seats = {f"team#seat-{letter}": focus[letter] for letter in sorted(letters.lower())}
            meant = frozenset(f"team#seat-{letter.lower()}" for letter in letters if letter.isupper())
            cases.append(Case(name, kind, text, seats, meant))
    return cases
