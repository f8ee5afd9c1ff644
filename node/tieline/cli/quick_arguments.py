"""Reads an ordinary command line without argparse, which takes as long to load as Python takes to start.

It goes by the command's own declarations. Whatever is unusual or wrong it leaves to argparse.
"""

from tieline.cli.frame import Arguments, Command, declare

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Declared:
    def __init__(self, name: str, options: "dict[str, Any]", group: object) -> None:
        self.options, self.group = options, group
        self.action, self.nargs = options.get("action"), options.get("nargs")
        self.dest: str = options.get("dest") or name.lstrip("-").replace("-", "_")

    def default(self) -> "Any":
        default = self.options.get("default", False if self.action == "store_true" else None)
        return self.options.get("type", str)(default) if isinstance(default, str) else default

    def value(self, typed: str) -> "Any":
        value = self.options.get("type", str)(typed)
        if _is_flag(typed) or value not in self.options.get("choices", [value]):
            raise ValueError(typed)
        return value


class _Declarations:
    """Takes a parser's place while a command declares its arguments."""

    def __init__(self, within: "_Declarations | None" = None) -> None:
        self.flags: dict[str, _Declared] = within.flags if within else {}
        self.places: list[_Declared] = []
        self.is_ordinary, self._group = True, self if within else None

    def add_argument(self, *names: str, **options: "Any") -> None:
        declared = _Declared(max(names, key=len), options, self._group)
        if _is_flag(names[0]):
            self.flags.update(dict.fromkeys(names, declared))
            self.is_ordinary &= "required" not in options
        else:
            assert not self._group, "only flags exclude each other"
            self.places.append(declared)
            self.is_ordinary &= declared.nargs is None

    def add_mutually_exclusive_group(self) -> "_Declarations":
        return _Declarations(self)

    def set_defaults(self, **_: object) -> None:
        self.is_ordinary = False


def read(command: Command, words: list[str]) -> Arguments | None:
    declare(command, declarations := _Declarations())  # type: ignore[arg-type]
    try:
        return Arguments(**_values(declarations, words)) if declarations.is_ordinary else None
    except Exception:  # argparse meets it again, and has the words for it.
        return None


def _values(declarations: _Declarations, words: list[str]) -> "dict[str, Any]":
    values = {flag.dest: flag.default() for flag in declarations.flags.values()}
    rest, placed, chosen = iter(words), [], dict[object, _Declared]()
    for word in rest:
        if not _is_flag(word):
            placed.append(word)
            continue
        flag = declarations.flags[word]
        if flag.nargs is not None or (flag.group and chosen.setdefault(flag.group, flag) is not flag):
            raise ValueError(word)
        match flag.action:
            case None:
                values[flag.dest] = flag.value(next(rest))
            case "store_true":
                values[flag.dest] = True
            case "append":
                values[flag.dest] = [*values[flag.dest], flag.value(next(rest))]
            case "extend":
                values[flag.dest] = [*values[flag.dest], *flag.value(next(rest))]
            case _:
                raise ValueError(word)
    pairs = zip(declarations.places, placed, strict=True)
    return values | {place.dest: place.value(word) for place, word in pairs}


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"
