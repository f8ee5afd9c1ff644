"""What other machines may cause on this one."""

from tieline import columns
from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.text.voice import Voice
from tieline.rules.authority import Kind, Power
from tieline_proto import node_pb2 as api


def table(result: api.TrustTable, _: Voice) -> str:
    if not result.machines:
        return "No other machine is paired."
    rows = [["HOST", "ROLE", *(power.upper() for power in Power)]]
    for machine in result.machines:
        cells = {power: "yes" if getattr(machine, power) else "no" for power in Power}
        if machine.projects and not machine.start:
            cells[Power.START] = f"in {', '.join(machine.projects)}"
        rows.append([machine.host, machine.role, *cells.values()])
    return "\n".join(columns.aligned(rows))


def _who(asked: api.TrustRequest) -> Kind:
    return Kind.PERSON if asked.allow or asked.deny else Kind.AGENT


async def _trust(on: Invocation, asked: api.TrustRequest) -> api.TrustTable:
    def change() -> None:
        on.core.delivering.heed_trust(on.core.trust.change(asked).device)

    if asked.allow or asked.deny:
        await on.core.ctx.store.write(change)
    return on.core.trust.table(asked.host)


ROWS = (Method("Trust", Runs.MACHINE, _trust, table, _who),)
