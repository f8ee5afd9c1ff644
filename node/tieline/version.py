import os

__version__ = "0.2.0"


def build() -> str:
    """Orders installations: by version, then by when they were installed."""
    return f"{__version__}+{int(os.stat(__file__).st_mtime)}"


def is_newer(one: str, other: str) -> bool:
    return _order(one) > _order(other)


def _order(build: str) -> list[int]:
    return [int(part) for part in build[:64].replace("+", ".").split(".") if part.isdecimal()]
