"""Checks everything, and says how to mend what is wrong. It also works when the node does not."""

import os
import sys
from pathlib import Path

from tieline import columns, launch, local
from tieline.cli import frame
from tieline.cli.frame import Arguments, Json, command
from tieline.errors import TielineError, Unavailable
from tieline.harness.install import checking, setup
from tieline.home import Home
from tieline.profiles.choosing import OffTheBus
from tieline.rules.text import safe

GROUP = "Start"

_PATIENCE = 10.0  # Seconds for the node to show that it answers at all.


@command()
def doctor(args: Arguments) -> int:
    """Check everything, and say how to mend what is wrong.

    It exits 1 on a fault, and 0 if there are only warnings.
    """
    findings = [*_node(args), *_harnesses()]
    faults = [finding["check"] for finding in findings if finding["level"] == "fault"]
    frame.show(args, {"findings": findings, "ok": not faults}, _table(findings))
    if faults:
        print(safe(f"tieline: There is a fault in: {', '.join(faults)}. Follow each fix."), file=sys.stderr)
    return 1 if faults else 0


def _node(args: Arguments) -> list[Json]:
    try:
        home = Home()
    except OffTheBus as error:
        return [{"check": "profile", "level": "ok", "text": str(error), "fix": None}]
    except TielineError as error:
        return [{"check": "profile", "level": "fault", "text": error.cause, "fix": error.fix or None}]
    if local.Local().afar:
        return [_afar(args)]
    in_use = f"The profile in use is {home.profile}. `tieline profile` lists them."
    return [{"check": "profile", "level": "ok", "text": in_use, "fix": None}, *_node_of(args, home)]


def _afar(args: Arguments) -> Json:
    try:
        seat = frame.call(args, "Whoami").result["seat"]
    except TielineError as error:
        return {"check": "node", "level": "fault", "text": error.cause, "fix": error.fix or None}
    return {
        "check": "node",
        "level": "ok",
        "text": f"A node elsewhere answers, and this is {seat}.",
        "fix": None,
    }


def _node_of(args: Arguments, home: Home) -> list[Json]:
    try:
        _knock(home)
        return list(frame.call(args, "Doctor").result["findings"])
    except TielineError as error:
        from tieline.doors.messages import to_json
        from tieline.services.upkeep.doctor import disk, from_refusal

        found = [from_refusal("node", error), *([disk(home)] if os.path.isdir(home.path) else [])]
        return [to_json(finding) for finding in found]


def _knock(home: Home) -> None:
    if not (pid := launch.running(home)):
        return
    try:
        local.Local(home).post("/v1/Peers", b"{}", start=False, timeout=_PATIENCE).close()
    except Unavailable as error:
        if isinstance(error.__context__, TimeoutError):
            raise Unavailable(
                f"The node, process {pid}, does not answer.", fix=f"Run `kill -9 {pid}`, then `tieline up`."
            ) from None


def _harnesses() -> list[Json]:
    findings: list[Json] = []
    for adapter in setup.present():
        found = checking.check(adapter, Path.cwd())
        findings.append(
            {"check": adapter.name, "level": found.level, "text": found.cause, "fix": found.fix or None}
        )
    none = "No known harness is on this machine. `tieline onboard` puts any other on the bus."
    return findings or [{"check": "harnesses", "level": "ok", "text": none, "fix": None}]


def _table(findings: list[Json]) -> str:
    rows = []
    for finding in findings:
        level = "FAULT" if finding["level"] == "fault" else finding["level"]
        rows.append([level, finding["check"], " ".join(finding["text"].split())])
        if finding["fix"]:
            rows.append(["", "", f"Fix: {' '.join(finding['fix'].split())}"])
    return safe("\n".join(columns.aligned(rows)))
