import os

__version__ = "0.2.0"


def build() -> str:
    """Orders installations: by version, then by when they were installed."""
    return f"{__version__}+{int(os.stat(__file__).st_mtime)}"


def is_newer(one: str, other: str) -> bool:
    """What is no version is never newer."""
    from packaging.version import Version

    try:
        return Version(one[:64]) > Version(other)
    except ValueError:
        return False
