"""Where a node keeps its things. Every client loads this, so it imports only `os`."""

import os

from tieline.errors import Unavailable

_SOCKET_FOLDER_BYTES = 88  # Socket paths end at about 104 bytes.


class Home:
    def __init__(self, path: str | None = None) -> None:
        chosen = path or os.environ.get("TIELINE_HOME", "").strip() or "~/.tieline"
        self.path = os.path.realpath(os.path.expanduser(chosen))
        self.config = self.file("config.toml")
        self.database = self.file("tieline.db")
        self.log = self.file("node.log")
        self.lock = self.file("node.lock")
        self.pid = self.file("node.pid")
        # Present after `tieline down`, so that a waiting client does not start the node again.
        self.stopped = self.file("stopped")
        self.sockets = self.file("run")
        if len(os.fsencode(self.sockets)) > _SOCKET_FOLDER_BYTES:
            from hashlib import sha256

            self.sockets = f"/tmp/tieline-{os.getuid()}-{sha256(os.fsencode(self.path)).hexdigest()[:16]}"
        self.grpc_socket = os.path.join(self.sockets, "grpc.sock")
        self.http_socket = os.path.join(self.sockets, "http.sock")

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def grpc_target(self) -> str:
        from urllib.parse import quote

        return f"unix:{quote(os.fsencode(self.grpc_socket))}"

    def make(self) -> None:
        for folder in (self.path, self.sockets):
            try:
                os.makedirs(folder, 0o700, exist_ok=True)
                self.check_owner(folder)
                os.chmod(folder, 0o700)
            except OSError as error:
                raise Unavailable(
                    f"Cannot use {folder} for state: {error.strerror}. Set TIELINE_HOME to a folder of yours."
                ) from error

    @staticmethod
    def check_owner(folder: str) -> None:
        """A socket folder under /tmp has a name that another user could take first."""
        if os.lstat(folder).st_uid != os.getuid():
            raise Unavailable(f"{folder} belongs to another user. Set TIELINE_HOME to a folder of yours.")
