import os

__version__ = "0.1.0"


def build() -> str:
    """Orders installations: by version, then by when they were installed."""
    return f"{__version__}+{int(os.stat(__file__).st_mtime)}"
