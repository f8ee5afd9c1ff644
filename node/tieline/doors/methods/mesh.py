"""Pairing, and the mesh. The command line has the words for these."""

from tieline.doors.methods.row import Method, Runs
from tieline.rules.authority import Kind, to_admit

ROWS = (
    Method(
        "Invite",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.invite(asked),
        who=lambda asked: to_admit(asked.role, reusable=asked.reusable or bool(asked.jobs)),
        logged=lambda asked: f"invited {asked.host} as {'job' if asked.jobs else asked.role or 'member'}",
        once=True,
    ),
    Method("Invites", Runs.MACHINE, lambda on, asked: on.node.mesh.invites(asked), who=Kind.AGENT),
    Method(
        "CancelInvite",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.cancel_invite(asked),
        who=Kind.AGENT,
        logged=lambda _: "cancelled an invite",
    ),
    Method(
        "Join",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.join(asked),
        who=Kind.AGENT,
        logged=lambda _: "used an invite to put this machine into a mesh",
    ),
    Method(
        "Offer",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.offer(asked),
        who=Kind.AGENT,
        logged=lambda _: "offered this machine for adoption",
    ),
    Method(
        "Adopt",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.adopt(asked),
        who=lambda asked: to_admit(asked.role),
        logged=lambda asked: f"adopted {asked.host or 'a machine'}",
    ),
    Method("Peers", Runs.MACHINE, lambda on, asked: on.node.mesh.peers(asked), who=Kind.AGENT),
    Method(
        "ConfirmPeers", Runs.MACHINE, lambda on, asked: on.node.mesh.confirm_peers(asked), who=Kind.PERSON
    ),
    Method("Sync", Runs.MACHINE, lambda on, asked: on.node.mesh.sync(asked), who=Kind.AGENT, waits=True),
    Method(
        "Revoke",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.revoke(asked),
        who=lambda asked: Kind.PERSON if asked.recovery_key else Kind.AGENT,
        logged=lambda asked: f"revoked {asked.host}",
    ),
    Method(
        "Rename",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.rename(asked),
        who=Kind.PERSON,
    ),
    Method(
        "SetRole",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.set_role(asked),
        who=Kind.PERSON,
    ),
    Method(
        "Leave",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.leave(asked),
        who=Kind.AGENT,
        logged=lambda _: "took this machine out of its mesh",
        once=True,
    ),
    Method(
        "RecoveryKey",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.recovery_key(asked),
        who=Kind.PERSON,
        logged=lambda asked: "removed the recovery key" if asked.remove else "read the recovery key",
        once=True,
    ),
    Method("Tunnel", Runs.MACHINE, lambda on, asked: on.node.mesh.tunnel(asked), who=Kind.AGENT),
)
