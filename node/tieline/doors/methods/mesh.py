"""Pairing, and the mesh. The command line has the words for these."""

from tieline.doors.methods.row import Method, Runs, Who

ROWS = (
    Method("Invite", Runs.MACHINE, lambda on, asked: on.node.mesh.invite(asked), who=Who.USER, once=True),
    Method("Join", Runs.MACHINE, lambda on, asked: on.node.mesh.join(asked), who=Who.USER),
    Method("Offer", Runs.MACHINE, lambda on, asked: on.node.mesh.offer(asked), who=Who.USER),
    Method("Adopt", Runs.MACHINE, lambda on, asked: on.node.mesh.adopt(asked), who=Who.USER),
    Method("Peers", Runs.MACHINE, lambda on, asked: on.node.mesh.peers(asked), who=Who.USER),
    Method("Sync", Runs.MACHINE, lambda on, asked: on.node.mesh.sync(asked), who=Who.USER, waits=True),
    Method("Revoke", Runs.MACHINE, lambda on, asked: on.node.mesh.revoke(asked), who=Who.USER),
    Method("Leave", Runs.MACHINE, lambda on, asked: on.node.mesh.leave(asked), who=Who.USER, once=True),
    Method(
        "RecoveryKey",
        Runs.MACHINE,
        lambda on, asked: on.node.mesh.recovery_key(asked),
        who=Who.USER,
        once=True,
    ),
    Method("Tunnel", Runs.MACHINE, lambda on, asked: on.node.mesh.tunnel(asked), who=Who.USER),
)
