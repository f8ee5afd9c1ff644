"""Writing a file so that a crash, or a reader at the wrong moment, never finds half of it."""

import os


def replace(path: str | os.PathLike[str], data: bytes, *, private: bool = False) -> None:
    """A link is followed. A new file is its owner's alone, and an old one keeps its mode unless `private`."""
    target = os.path.realpath(path)
    draft = f"{target}.{os.urandom(6).hex()}.new"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file)
        if os.path.exists(target) and not private:
            os.chmod(draft, os.stat(target).st_mode)
        os.replace(draft, target)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
