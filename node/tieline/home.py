"""Where a node keeps its things. Every client loads this, so it imports only `os`."""

import os

from tieline.errors import Forbidden, Unavailable
from tieline.profiles import DEFAULT, LIST, PROFILES

_ELSEWHERE = "Set TIELINE_HOME to a folder of yours."
_SHARED_DISKS = ("nfs", "cifs", "smb", "afs", "lustre", "gpfs", "ceph", "beegfs", "gluster", "sshfs")
_SOCKET_FOLDER_BYTES = 88  # Socket paths end at about 104 bytes.


class Home:
    SET_ASIDE = "before-restore-"  # How the folders in which `restore` keeps a former state are named.

    def __init__(self, path: str | None = None) -> None:
        """With no path, that of the working folder's profile. Raises if this process may use none."""
        self._chosen_for = "" if path else _working_folder()
        self.path = os.path.realpath(os.path.expanduser(path or _choose(self._chosen_for)))
        above, name = os.path.split(self.path)
        is_profile = os.path.basename(above) == PROFILES and os.path.exists(f"{above}/{LIST}")
        self.profile = name if is_profile else DEFAULT
        # The default profile's state folder. It also holds what all profiles share.
        self.main = os.path.dirname(above) if is_profile else self.path
        self.config = self.file("config.toml")
        self.database = self.file("tieline.db")
        self.reserve = self.file("reserve")
        self.log = self.file("node.log")
        self.lock = self.file("node.lock")
        self.pid = self.file("node.pid")
        self.url = self.file("node.url")  # That of the node's loopback port, when it last ran.
        self.saved = self.file("saved")  # Attachments that an MCP tool wrote out.
        self.machine = self.file("machine")  # Which machine's state this is.
        # Present after `tieline down`, so that a waiting client does not start the node again.
        self.stopped = self.file("stopped")
        self.sockets = self.file("run")
        if len(os.fsencode(self.sockets)) > _SOCKET_FOLDER_BYTES:
            from hashlib import sha256

            self.sockets = f"/tmp/tieline-{os.getuid()}-{sha256(os.fsencode(self.path)).hexdigest()[:16]}"
        self.grpc_socket = os.path.join(self.sockets, "grpc.sock")
        self.http_socket = os.path.join(self.sockets, "http.sock")

    @classmethod
    def given(cls) -> "Home":
        """The one that the environment names, or the usual one, whatever the working folder."""
        return cls(os.environ.get("TIELINE_HOME", "").strip() or usual_folder())

    def of_profile(self, name: str) -> "Home":
        return Home(self.main if name == DEFAULT else os.path.join(self.main, PROFILES, name))

    def check_still_chosen(self) -> None:
        """A client may run for days, and its folder be given to another profile meanwhile."""
        if self._chosen_for and has_profiles(self) and _choose(self._chosen_for) != self.path:
            raise Forbidden(f"{self._chosen_for} belongs to another profile now. Restart this session.")

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def run_folder(self, key: str) -> str:
        """Holds the log of an agent on call."""
        return os.path.join(self.path, "runs", key)

    def remove_set_aside(self, before: float = float("inf")) -> None:
        """They hold keys and mail, so they go when those do. So do the files that MCP tools saved."""
        from pathlib import Path
        from shutil import rmtree

        for folder in [*Path(self.path).glob(f"{self.SET_ASIDE}*"), *Path(self.saved).glob("[!.]*")]:
            if folder.stat().st_mtime < before:
                rmtree(folder, ignore_errors=True)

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
                    f"Cannot use {folder} for state: {error.strerror}.", fix=_ELSEWHERE
                ) from error

    @staticmethod
    def check_owner(folder: str) -> None:
        """A socket folder under /tmp has a name that another user could take first."""
        if os.lstat(folder).st_uid != os.getuid():
            raise Unavailable(f"{folder} belongs to another user.", fix=_ELSEWHERE)


def has_profiles(home: Home) -> bool:
    return any(
        os.path.lexists(f"{main}/{PROFILES}") for main in (home.main, os.path.expanduser("~/.tieline"))
    )


def _choose(folder: str) -> str:
    if not has_profiles(given := Home.given()):
        return given.path
    if not folder:
        raise Unavailable("The working folder no longer exists. Change to another.")
    from tieline.profiles.choosing import choose

    return given.of_profile(choose(given.main, given.profile, folder)).path


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def this_machine() -> str:
    """Its name, and on a second line the id that Linux gives an installation."""
    return f"{os.uname().nodename}\n{_read('/etc/machine-id').strip()}"


def usual_folder() -> str:
    """Of the machines that share a home folder, the first has ~/.tieline, and each other one its own."""
    usual, host = os.path.expanduser("~/.tieline"), os.uname().nodename
    if os.path.isdir(own := f"{usual}-on-{host}"):
        return own
    owner, _, owner_id = _read(f"{usual}/machine").partition("\n")
    if owner in ("", host):
        return usual
    # A laptop or a container changes its name, and is still the same machine.
    is_renamed = owner_id == this_machine().partition("\n")[2] and not _is_on_shared_disk(usual)
    return usual if is_renamed else own


def _is_on_shared_disk(folder: str) -> bool:
    import psutil

    real = os.path.realpath(folder)
    kinds = {disk.mountpoint: disk.fstype for disk in psutil.disk_partitions(all=True)}
    nearest = max((at for at in kinds if f"{real}/".startswith(os.path.join(at, ""))), key=len, default="")
    return kinds.get(nearest, "").removeprefix("fuse.").startswith(_SHARED_DISKS)


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
