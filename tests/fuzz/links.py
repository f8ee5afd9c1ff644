"""Link frames, from a stranger or from a member, with roster records that the member has signed."""

import asyncio
import time
from contextlib import suppress

from tests.fuzz.choices import resolved
from tests.fuzz.scene import staged
from tests.fuzz.watch import assert_harmless
from tests.simulation.machine import keys_of
from tieline.daemon import assembly
from tieline.services.context import Context
from tieline.store.database import MEMORY, Store
from tieline_proto.link_pb2 import Frame
from tieline_proto.mesh_pb2 import Statement
from tieline_relay.errors import MeshError
from tieline_relay.limits import LINK_VERSION
from tieline_relay.net.wire import Wire
from tieline_relay.pairing import codes
from tieline_relay.records import Role

_LIKELY = {
    **dict.fromkeys(("listener", "inviter"), ("$me", "$me", "$odd")),
    **dict.fromkeys(("dialler", "device"), ("$odd", "$odd", "$me")),
    **dict.fromkeys(("Statement.listener", "JoinRequest.keys", "Token.keys"), None),
    "version": (LINK_VERSION,),
    "Statement.version": (1,),
    "mesh": ("$mesh",),
    "nonce": (bytes(32),),
    "code": ("$code",),
    "signing": ("$signing", "$signing", bytes(32)),
    "sealing": ("$sealing", "$sealing", b"\xff" * 1216),
    "JoinRequest.proof": ("$proof",),
    "host": ("new", "desk", "odd", "-", "\u0301", "ǆ"),
    "role": (1, 2, 2, 3, 4),
    "admitted_ms": (0, 2**63 - 1, -(2**63)),
    "expires_ms": (0, 1, 2**63 - 1, -(2**63)),
    "Listener.version": (1, 2**64 - 1),
    "addresses": (["127.0.0.1:1"], ["\x1b[2J"], ["a" * 300], [""], ["127.0.0.1:1"] * 20),
    "tokens": (["$my_token"], ["$odd_token"]),
    **dict.fromkeys(("root_key", "authority"), (None,)),
}


def draw(choices):
    def frame():
        if choices.one_in(2):
            return "signed", choices.message(Statement.DESCRIPTOR, _LIKELY)
        return "frame", choices.message(Frame.DESCRIPTOR, _LIKELY)

    role = choices.pick(("admin", "admin", "member", "guest", "relay", "stranger", "stranger"))
    return role, [frame() for _ in range(1 + choices.below(4))]


class _Stream:
    """Stands for a gRPC call whose other end sends these frames, and then hangs up."""

    def __init__(self, frames):
        self._frames = list(frames)

    def peer(self):
        return "ipv4:127.0.0.1:1"

    async def read(self):
        await asyncio.sleep(0)
        return self._frames.pop(0) if self._frames else None

    async def write(self, frame):
        frame.SerializeToString()


def check(case):
    asyncio.run(_play(*case))


async def _play(role, steps):
    store = Store(MEMORY)
    async with staged(assembly.core(Context(store)), with_mesh=True) as scene:
        await scene.call("Up", host="desk", listen="127.0.0.1:1")
        secret = codes.read_code(codes.Kind.INVITE, (await scene.call("Invite", host="new"))["code"]).secret
        mesh, odd, new, now = scene.node.mesh, keys_of("odd"), keys_of("new"), time.time()
        hub = mesh._device.enrolment.hub
        granted = Role.MEMBER if role == "stranger" else Role(role)
        hub.publish([hub.roster.signer(hub.keys, now).token(odd.public, "odd", granted, now)])
        signer = hub.roster.signer(odd, now)
        known = {
            "$me": hub.keys.device,
            "$odd": odd.device,
            "$mesh": hub.roster.mesh,
            "$code": codes.code_id(secret),
            "$signing": new.public.signing,
            "$sealing": new.public.sealing,
            "$proof": codes.vouch(secret, "join", hub.roster.mesh, new.device.encode()),
            "$my_token": hub.roster.signer(hub.keys, now).authority,
            "$odd_token": signer.authority,
        }
        frames = [
            Frame(**fields)
            if kind == "frame"
            else Frame(records={"records": [signer.sign(Statement(**fields))]})
            for kind, fields in resolved(steps, known)
        ]
        if role == "stranger":
            await mesh._listening._reception.Link(None, _Stream(frames))
        else:
            with suppress(MeshError):
                stream = _Stream([Frame(inventory={}), Frame(records={}), *frames])
                await hub.accept(Wire(stream, "odd"), odd.device, b"")
        mesh._device.enrolment.hub.tick()
        await scene.call("Send", type="QUESTION", text="Anyone?")
        for method in "Agents", "Pending", "Log", "Sync":
            await scene.call(method)
        await scene.call("Invite", host="next")
        await scene.call("Revoke", host="odd")
        for peer in (await scene.call("Peers"))["peers"]:
            assert_harmless(f"{peer['host']} {peer['fault']}")
        for finding in mesh.findings():
            assert_harmless(finding.text)
    store.close()
