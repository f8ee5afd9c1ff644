"""Puts harnesses on the bus, and takes them off."""

import difflib
from pathlib import Path

from tieline.cli import frame
from tieline.cli.frame import Arguments, arg, command, flag
from tieline.errors import NotFound
from tieline.harness import adapters
from tieline.harness.adapters.base import Adapter
from tieline.harness.install import files, setup
from tieline.rules.text import safe

GROUP = "Start"

_ARGUMENTS = (
    arg(
        "harnesses", metavar="HARNESS", nargs="*", help=f"{', '.join(adapters.ADAPTERS)}; default: all found"
    ),
    flag("--project", "use the settings in the working folder, not the user's"),
    flag("--dry-run", "show the changes, and make none"),
)


@command(*_ARGUMENTS)
def install(args: Arguments) -> None:
    """Put the coding agents on this machine on the bus.

    It adds the MCP server, hooks and a skill, keeps all else in the files, and backs them up.
    """
    if not (chosen := _named(args) or setup.present()):
        raise NotFound(
            f"Found none of {', '.join(adapters.ADAPTERS)}. Name one, or see `tieline onboard` for any other."
        )
    scope = setup.scope_for(Path.cwd() if args.project else None)
    changes = setup.plan_install(chosen, scope)
    steps = [step for adapter in chosen for step in adapter.steps(scope)]
    if not args.dry_run and any(change.action != "unchanged" for change in changes):
        steps.append("Restart any session that is open now. New ones join by themselves.")
    _carry_out(args, chosen, changes, steps)


@command(*_ARGUMENTS)
def uninstall(args: Arguments) -> None:
    """Remove what install added.

    It leaves the node's state, and the backups.
    """
    chosen = _named(args) or list(adapters.ADAPTERS.values())
    changes = setup.plan_uninstall(chosen, setup.scope_for(Path.cwd() if args.project else None))
    _carry_out(args, chosen, [change for change in changes if change.action != "unchanged"], [])


@command()
def onboard(args: Arguments) -> None:
    """Print the page to hand to an agent in any other harness.

    Such an agent uses the command line, and `tieline wait`.
    """
    skill = files.packaged("SKILL.md")
    page = files.packaged("onboard.md") + skill[skill.index("Reading is free") :].rstrip()
    frame.show(args, {"text": page}, page)


def _named(args: Arguments) -> list[Adapter]:
    return list(dict.fromkeys(map(adapters.named, args.harnesses)))


def _carry_out(args: Arguments, chosen: list[Adapter], changes: list[setup.Change], steps: list[str]) -> None:
    told, lines = [], []
    for change in changes:
        backup = None if args.dry_run else setup.apply(change)
        path, purpose = str(change.file.path), change.file.purpose
        told.append(
            {
                "harness": change.harness,
                "path": path,
                "purpose": purpose,
                "action": change.action,
                "backup": backup and str(backup),
            }
        )
        lines.append(f"{change.harness:9}{change.action:10}{path} ({purpose})")
        lines += [f"{'':19}backup: {backup.name}"] if backup else _difference(change) * args.dry_run
    if steps:
        lines += ["", *steps]
    if args.dry_run:
        lines.append("This was a dry run: nothing was written.")
    result = {
        "harnesses": [one.name for one in chosen],
        "changes": told,
        "steps": steps,
        "dry_run": args.dry_run,
    }
    frame.show(args, result, safe("\n".join(lines)) or "No harness has anything of tieline's.")


def _difference(change: setup.Change) -> list[str]:
    """With no lines of context, as those may hold the user's keys."""
    if not isinstance(change.file, files.SettingsFile):
        return []
    before, after = ((text or "").splitlines() for text in (change.before, change.after))
    return [line for line in difflib.unified_diff(before, after, n=0, lineterm="") if line[0] != "@"][2:]
