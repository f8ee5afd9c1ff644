"""Puts harnesses on the bus, and takes them off."""

from pathlib import Path

from tieline.cli import frame
from tieline.cli.agent import handshakes
from tieline.cli.frame import Arguments, arg, command, flag
from tieline.cli.install_report import Report
from tieline.errors import NotFound
from tieline.harness import adapters
from tieline.harness.adapters.base import Adapter
from tieline.harness.install import checking, files, setup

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


@command(*_ARGUMENTS)
def uninstall(args: Arguments) -> int:
    """Remove what install added.

    It leaves the state folder, and a skill that you have edited.
    """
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


def _named(args: Arguments) -> list[Adapter]:
    return list(dict.fromkeys(map(adapters.named, args.harnesses)))
