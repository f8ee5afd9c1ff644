"""The recovery key's file, which lies in the state folder until the user takes it."""

import os
from pathlib import Path

from tieline.errors import NotFound, Unavailable
from tieline.home import Home
from tieline_relay.keys import MeshId, RootKey
from tieline_relay.pairing.codes import write_recovery_key


class RecoveryKeys:
    """A file is named for its mesh, so leaving one mesh and starting another overwrites nothing."""

    def __init__(self, home: Home) -> None:
        self._folder = Path(home.path)

    def keep(self, root: RootKey) -> None:
        path = self._path(root.mesh)
        try:
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w", encoding="ascii") as file:
                print(write_recovery_key(root), file=file, flush=True)
                os.fsync(file)
        except OSError as error:
            path.unlink(missing_ok=True)
            raise Unavailable(f"Cannot write {path}: {error.strerror}. Mend that and try again.") from error

    def find(self, mesh: MeshId | None) -> Path | None:
        """That mesh's file, or else one of an earlier mesh."""
        files = sorted(self._folder.glob("recovery-*.key"))
        return next(
            (path for path in files if mesh and path == self._path(mesh)), files[0] if files else None
        )

    def hand_over(self, mesh: MeshId | None, *, remove: bool) -> str:
        if not (path := self.find(mesh)):
            if mesh:
                raise NotFound(
                    "The recovery key is not on this machine. It is shown once, on a mesh's first machine."
                )
            raise NotFound("There is no recovery key yet. The first `tieline invite` or `adopt` makes it.")
        try:
            key = path.read_text(encoding="ascii", errors="replace").strip()
            if remove:
                path.unlink()
        except OSError as error:
            raise Unavailable(f"Cannot use {path}: {error.strerror}. Mend that and try again.") from error
        return key

    def holds(self, mesh: MeshId | None) -> bool:
        return mesh is not None and self._path(mesh).exists()

    def remove(self, mesh: MeshId) -> None:
        self._path(mesh).unlink(missing_ok=True)

    def _path(self, mesh: MeshId) -> Path:
        return self._folder / f"recovery-{mesh[:8]}.key"
