"""The adopting machine's side: whether the box needs this version, the user's consent, and the sending."""

import json
import sys
import tempfile
from pathlib import Path

from tieline import version
from tieline.cli import person, ssh
from tieline.cli.box import packing, remote
from tieline.cli.frame import Json
from tieline.errors import Unavailable
from tieline.rules.text import safe

# The login shell may be tcsh or fish, so it only passes the quoted words on to sh.
_PYTHON = (
    """sh -c 'for p in python3 python3.14 python3.13 python3.12 python3.11; do """
    """p=$(PATH="$PATH:$HOME/.local/bin"; command -v $p) && """
    """"$p" -c "import sys; sys.exit(sys.version_info < (3, 11))" </dev/null && """
    """exec "$p" -I -c "import json, sys; exec(json.loads(sys.stdin.buffer.readline()))"; done; exit 127'"""
)


def bring_up_to_date(url: str, *, agreed: bool) -> list[str]:
    """Returns what to tell the user. This version from elsewhere, or a newer one, is left alone."""
    if not (box := _ask(url, {}, {})):
        return []  # It has no Python on its PATH, and may have tieline all the same.
    has, code = box["version"], packing.code()
    stamp = {"code": packing.digest(code), "platform": box["platform"], "needs": packing.requirements()}
    if version.is_newer(has, version.__version__):
        return [f"{url} has tieline {has}, which is newer than this one. Upgrade this machine."]
    if has == version.__version__ and box["stamp"] in (None, stamp):
        return []
    found = f"{url} has no tieline." if not has else f"{url} has another build of tieline, {has}."
    if not (agreed or _agrees(found)):
        step = "Run this again with --install to put this machine's there."
        if not has:
            raise Unavailable(found, fix=f"{step} If it lies elsewhere, give --remote-command.")
        return [f"{found} {step}"]

    keeps = all((box["stamp"] or {}).get(key) == stamp[key] for key in ("platform", "needs"))
    files = code | ({} if box["has_pip"] else packing.pip())
    if not keeps and box["platform"] == remote.platform():
        files |= packing.libraries()
    if sys.stderr.isatty():
        print(f"Installing tieline {version.__version__} there...", file=sys.stderr)
    done = _ask(url, {"stamp": stamp, "keep_libraries": keeps, "requirements": stamp["needs"]}, files)
    notices = [f"{'Upgraded to' if has else 'Installed'} tieline {version.__version__} on {url}."]
    for step, said in done["steps"].items():
        notices += [f"`tieline {step}` there said:", *(f"  {line}" for line in said.splitlines() if line)]
    return notices


def _agrees(found: str) -> bool:
    question = (
        f"{safe(found)} Put this machine's {version.__version__} into ~/.local there, "
        "and run `tieline install` and `tieline service install`?"
    )
    return sys.stdin.isatty() and person.agrees(question, by_default=True)


def _ask(url: str, order: Json, files: packing.Files) -> Json:
    """Empty if the box has no Python that tieline runs on."""
    with tempfile.TemporaryFile() as sent:
        for line in (Path(remote.__file__).read_text(encoding="utf-8"), order):
            sent.write(json.dumps(line).encode() + b"\n")
        if files:
            packing.write(files, sent)
        sent.seek(0)
        done = ssh.run(url, _PYTHON, "", sent)
    if done.returncode == ssh.NOT_FOUND and not order:
        return {}
    if not (answer := ssh.answer_of(url, done)):
        raise Unavailable(f"Python failed on {url}: {ssh.last_words(done) or 'it said nothing'}")
    if "fault" in answer:
        raise Unavailable(f"Cannot put tieline on {url}. {answer['fault'][:500]}")
    return answer
