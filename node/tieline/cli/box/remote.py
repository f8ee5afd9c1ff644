"""What runs on the box. Its source is sent there, so it uses only the standard library.

It reads an order and, for an install, a tar archive from stdin, and answers with one line of JSON.
tieline's own files always come from the archive, and never from a package index.
"""

import glob
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_PROOF = "import mcp, tieline.daemon.process, tieline.runner.run"  # Loads each library that has machine code.
_MAIN = "import sys; from tieline.__main__ import main; sys.argv.pop(0); sys.exit(main())"


class Failed(Exception):
    pass


def root() -> Path:
    """`REMOTE_PROGRAM` looks in its `bin` first."""
    return Path.home() / ".local/share/tieline"


def link() -> Path:
    return Path.home() / ".local/bin/tieline"


def platform() -> str:
    """Two Pythons with the same can load each other's libraries, unless the system's are too old."""
    return f"{sysconfig.get_config_var('EXT_SUFFIX')} {sysconfig.get_platform()}"


def find_pip() -> Path | None:
    """pip's package, or a wheel of it."""
    if (found := find_spec("pip")) and found.origin:
        return Path(found.origin).parent
    folders = (f"{sysconfig.get_path('stdlib')}/ensurepip/_bundled", "/usr/share/python-wheels")
    return next((Path(wheel) for folder in folders for wheel in glob.glob(f"{folder}/pip-*.whl")), None)


def look() -> dict[str, Any]:
    places = os.pathsep.join([str(root() / "bin"), os.environ.get("PATH", ""), str(link().parent)])
    program, version = shutil.which("tieline", path=places), ""
    with suppress(Failed):
        version = (program and _run(program, "--version").removeprefix("tieline ")) or ""
    is_ours = program == str(root() / "bin/tieline")
    return {
        "version": version,
        "stamp": _stamp() if is_ours else None,
        "platform": platform(),
        "has_pip": bool(find_pip()),
    }


def install(order: dict[str, Any]) -> dict[str, Any]:
    """What was there stays until the new copy is known to run."""
    draft = root() / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        with tarfile.open(fileobj=sys.stdin.buffer, mode="r|gz") as archive:
            archive.extraction_filter = lambda member, _: member  # Its sender has a shell here.
            archive.extractall(draft)
        os.utime(draft / "code/tieline/version.py")  # Its time tells a running node that it is outdated.
        _furnish(draft, order)
        _put_in_place(draft)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    steps = {}
    for step in ("install", "service install"):
        try:
            steps[step] = _run(root() / "bin/tieline", *step.split())
        except Failed as fault:
            steps[step] = str(fault).removeprefix("tieline: ")
    (root() / "stamp.json").write_text(json.dumps(order["stamp"]))
    return {"steps": steps}


def _furnish(draft: Path, order: dict[str, Any]) -> None:
    """The libraries are those that were sent or are here already, if they run. Otherwise pip gets them."""
    venv.create(draft / "python", symlinks=True)

    def prove(libraries: Path) -> None:
        _run(draft / "python/bin/python", "-P", "-c", _PROOF, path=f"{draft / 'code'}{os.pathsep}{libraries}")

    with suppress(Failed):
        return prove((root() if order["keep_libraries"] else draft) / "libraries")
    shutil.rmtree(draft / "libraries", ignore_errors=True)
    if not (pip := find_pip() or next((draft / "pip").glob("pip*"), None)):
        raise Failed("It needs other builds of tieline's libraries, and has no pip. Install pip there.")
    flags = ["--quiet", "--no-input", "--disable-pip-version-check", "--only-binary=:all:"]
    try:
        _run(
            *(sys.executable, "-P", "-m", "pip", "install", *flags, f"--target={draft / 'libraries'}"),
            *order["requirements"],
            path=str(pip.parent if pip.is_dir() else pip),
        )
    except Failed as fault:
        raise Failed(
            f"It needs other builds of tieline's libraries, which pip could not get: {fault}"
        ) from None
    return prove(draft / "libraries")


def _put_in_place(draft: Path) -> None:
    (packages,) = (draft / "python/lib").glob("*/site-packages")
    (packages / "tieline.pth").write_bytes(os.fsencode(f"{root() / 'code'}\n{root() / 'libraries'}\n"))
    (draft / "bin").mkdir()
    python = shlex.quote(str(root() / "python/bin/python"))
    (draft / "bin/tieline").write_bytes(os.fsencode(f'#!/bin/sh\nexec {python} -P -c "{_MAIN}" "$0" "$@"\n'))
    (draft / "bin/tieline").chmod(0o755)
    (root() / "stamp.json").unlink(missing_ok=True)
    for name in ("libraries", "python", "code", "bin"):
        if (draft / name).exists():
            with suppress(FileNotFoundError):
                (root() / name).rename(draft / f"old-{name}")
            (draft / name).rename(root() / name)
    link().parent.mkdir(parents=True, exist_ok=True)
    link().unlink(missing_ok=True)
    link().symlink_to(root() / "bin/tieline")


def _stamp() -> Any:
    try:
        return json.loads((root() / "stamp.json").read_text())
    except (OSError, ValueError):
        return {}


def _run(*command: object, path: str = "") -> str:
    try:
        done = subprocess.run(
            list(map(str, command)),
            env=os.environ | ({"PYTHONPATH": path} if path else {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
    except OSError as error:
        raise Failed(str(error)) from None
    if done.returncode:
        raise Failed(done.stderr.strip().rpartition("\n")[2] or f"it ended with status {done.returncode}")
    return done.stdout.strip()


if __name__ == "__main__":
    try:
        given = json.loads(sys.stdin.buffer.readline())
        print(json.dumps(install(given) if given else look()))
    except (Failed, OSError, tarfile.TarError) as error:
        print(json.dumps({"fault": str(error)}))
