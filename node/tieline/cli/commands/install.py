"""Puts harnesses on the bus, and takes them off."""

import sys
from pathlib import Path

from tieline.cli import frame
from tieline.cli.agent import handshakes
from tieline.cli.frame import Arguments, arg, command, flag
from tieline.cli.install_report import Report
from tieline.errors import Invalid, NotFound
from tieline.harness import adapters
from tieline.harness.adapters.base import Adapter
from tieline.harness.install import checking, files, setup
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
def install(args: Arguments) -> int:
    """Put the coding agents on this machine on the bus.

    It adds the MCP server, hooks and a skill, and keeps all else. The old files go to the state folder.
    """
    if not (chosen := _named(args) or setup.present()):
        raise NotFound(
            f"Found none of {', '.join(adapters.ADAPTERS)}. Name one, or see `tieline onboard` for any other."
        )
    scope = setup.scope_for(Path.cwd() if args.project else None)
    report = Report(args, chosen, installing=True)
    for adapter in report.carry_out(lambda adapter: setup.plan_install(adapter, scope)):
        report.steps += adapter.steps(scope)
        if not args.dry_run:
            if not adapter.waits_for_servers:
                handshakes.prime()
            obstacles = checking.obstacles(adapter, scope, Path.cwd())
            report.steps += [f"{one.cause} {one.fix}".strip() for one in obstacles]
    if report.has_changed and not args.dry_run:
        report.steps.append("Restart any session that is open now. New ones join by themselves.")
    return report.show()


@command(
    *_ARGUMENTS,
    flag("--purge", "also leave every mesh, and remove the service and all mail and keys, of every profile"),
)
def uninstall(args: Arguments) -> int:
    """Remove what install added.

    It leaves a skill that you have edited, and without --purge the state folder.
    """
    if args.purge:
        return _purge(args)
    chosen = _named(args) or list(adapters.ADAPTERS.values())
    scope = setup.scope_for(Path.cwd() if args.project else None)
    report = Report(args, chosen, installing=False)
    report.carry_out(lambda adapter: setup.plan_uninstall(adapter, scope, chosen))
    return report.show()


@command()
def onboard(args: Arguments) -> None:
    """Print the page to hand to an agent in any other harness.

    Such an agent uses the command line, and `tieline wait`.
    """
    skill = files.packaged("SKILL.md")
    page = files.packaged("onboard.md") + skill[skill.index("Reading is free") :].rstrip()
    frame.show(args, {"text": page}, page)


def _purge(args: Arguments) -> int:
    from tieline.cli import person, purge

    if args.harnesses or args.project:
        args.usage_error("--purge removes everything, so leave out the harness and --project")
    person.check(purge.homes()[-1], "A purge")
    chosen, paths = list(adapters.ADAPTERS.values()), purge.plan()
    question = safe(f"Leave every mesh, and delete all mail and keys for good, with {', '.join(paths)}?")
    if paths and sys.stdin.isatty() and not args.dry_run and not person.agrees(question, by_default=False):
        raise Invalid("Nothing was removed.")
    report = Report(args, chosen, installing=False, keeps_copies=False)
    scopes = list(map(setup.scope_for, [None, *purge.projects()]))

    def plan(adapter: Adapter) -> list[setup.Change]:
        changes = (change for scope in scopes for change in setup.plan_uninstall(adapter, scope, chosen))
        return list({change.real: change for change in changes}.values())

    if len(report.carry_out(plan)) < len(chosen):
        report.steps.append("Nothing else was removed, as those hooks would start a new node.")
        return report.show()
    if args.dry_run:
        report.steps += [f"Would remove {path}." for path in paths]
    else:
        report.steps += purge.remove_state()
        report.steps.append(
            "End any agent session that is still open, or its next turn starts an empty node."
        )
    report.steps += filter(None, [purge.last_step()])
    status = report.show()
    if not args.dry_run:
        purge.remove_program()
    return status


def _named(args: Arguments) -> list[Adapter]:
    return list(dict.fromkeys(map(adapters.named, args.harnesses)))
