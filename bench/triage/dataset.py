"""Cases: an ask, the seats that hear it, and those that it was meant for.

A file of cases has a JSON object a line, oldest first: `text`, `seats` (name to focus) and `meant`.

The project's own are model-written and model-labelled. A table is one team's six focus lines, seats `a`
to `f`, and its cases. A case is `[kind, seats, text]`, where `seats` names the candidates and a capital
marks one that was meant. A vague ask is labelled with every seat, as it could be for any.
`tuning/` is for choosing the rule. `held-out/` is for checking it, and has no part in any choice.
"""

import json
import tomllib
from dataclasses import dataclass
from pathlib import Path

KINDS = ("plain", "paraphrase", "near", "several", "long", "everyone", "vague")
PARTS = ("tuning", "held-out")


@dataclass(frozen=True)
class Case:
    text: str
    seats: dict[str, str]
    meant: frozenset[str]
    scenario: str = ""
    kind: str = ""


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
            cases.append(Case(text, seats, meant, name, kind))
    return cases


def read(path: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        try:
            if line.strip():
                cases.append(_case(json.loads(line)))
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"line {number} is not a case: {error!r}") from error
    if not cases:
        raise ValueError("it holds no case")
    return cases


def _case(row: dict) -> Case:
    case = Case(row["text"], dict(row["seats"]), frozenset(row["meant"]))
    if not all(isinstance(text, str) for text in (case.text, *case.seats.values())):
        raise TypeError("`text` and each focus must be strings")
    if not case.meant or not case.meant <= case.seats.keys():
        raise ValueError("`meant` must list one or more of `seats`")
    return case
