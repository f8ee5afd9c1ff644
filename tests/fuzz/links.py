"""Link frames, from a stranger or from a member, with roster records that the member has signed."""

import asyncio
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from unittest.mock import patch

from tests.fuzz.choices import resolved
from tests.fuzz.rounds import on_a_loop
from tests.fuzz.scene import staged
from tests.fuzz.watch import assert_harmless
from tests.simulation.ciphers import stand_ins
from tests.simulation.machine import keys_of
from tieline.daemon import assembly
from tieline.services.context import Context
from tieline.store.database import MEMORY, Store
from tieline_proto.link_pb2 import Frame
from tieline_proto.mesh_pb2 import Statement
from tieline_relay.errors import MeshError
from tieline_relay.limits import LINK_VERSION
from tieline_relay.net.budget import WorkBudget
from tieline_relay.net.gate import Gate
from tieline_relay.net.wire import Wire
from tieline_relay.pairing import codes
from tieline_relay.records import Role

ROUND = 150
_PATIENCE = 0.02  # Seconds. A link that waits for longer is cut.
_LIKELY = {
    **dict.fromkeys(("listener", "inviter"), ("$me", "$me", "$odd")),
    **dict.fromkeys(("dialler", "device"), ("$odd", "$odd", "$me")),
    **dict.fromkeys(("Statement.listener", "JoinRequest.keys", "Token.keys"), None),
    "version": (LINK_VERSION,),
    "Beat.device": (b"", bytes(16)),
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

    role = choices.pick(("admin", "admin", "member", "guest", "relay", "member", "guest", "stranger"))
    return [(role, [frame() for _ in range(1 + choices.below(3))])]


class _Stream:
    """Stands for a gRPC call whose other end sends these frames, and then hangs up."""

    def __init__(self, frames):
        self._frames = list(frames)

    @property
    def unread(self):
        return len(self._frames)

    def peer(self):
        return "ipv4:127.0.0.1:1"

    async def read(self):
        await asyncio.sleep(0)
        return self._frames.pop(0) if self._frames else None

    async def write(self, frame):
        frame.SerializeToString()


@contextmanager
def stage():
    with stand_ins(), on_a_loop(_listener()) as play:
        yield play


@asynccontextmanager
async def _listener():
    store = Store(MEMORY)
    async with staged(assembly.core(Context(store)), with_mesh=True) as scene:
        await scene.call("Up", "operator", host="desk", listen="127.0.0.1:1")
        invite = await scene.call("Invite", "operator", host="new")
        mesh = scene.node.mesh
        yield _Callers(mesh, codes.read_code(codes.Kind.INVITE, invite["code"]).secret).play
        mesh._device.enrolment.hub.tick()
        await scene.call("Send", type="QUESTION", text="Anyone?")
        for method in "Agents", "Pending", "Log", "Invites":
            await scene.call(method)
        await scene.call("Invite", host="next")
        await scene.call("Revoke", host="odd")
        for peer in (await scene.call("Peers"))["peers"]:
            assert_harmless(f"{peer['host']} {peer['fault']} {peer['addresses']}")
        for finding in mesh.findings():
            assert_harmless(finding.text)
    store.close()


class _Callers:
    """A device for each role. One that has left, or has halted the mesh, is revoked and replaced."""

    def __init__(self, mesh, secret):
        self._reception, self._hub = mesh._listening._reception, mesh._device.enrolment.hub
        self._reception.gate = Gate(by_source=False)
        self._secret, self._devices, self._count = secret, {}, count()
        self._admin = self._hub.roster.signer(self._hub.keys, time.time())

    async def play(self, steps):
        """Says whether a frame was taken on an open link."""
        hub, passed = self._hub, False
        for role, frames in steps:
            odd = self._device(Role.MEMBER if role == "stranger" else Role(role))
            frames = list(self._frames(odd, frames))
            stream = _Stream(
                frames if role == "stranger" else [Frame(inventory={}), Frame(records={}), *frames]
            )
            with suppress(MeshError, TimeoutError), patch.object(WorkBudget, "overdrawn", 0):
                async with asyncio.timeout(_PATIENCE):
                    if role == "stranger":
                        await self._reception.Link(None, stream)
                    else:
                        await hub.accept(Wire(stream, "odd"), odd.device, b"")
            passed |= role != "stranger" and stream.unread < len(frames)
            if not hub.view().current(odd.device):
                hub.publish([self._admin.revocation([hub.view().members[odd.device].token.id])])
        return passed

    def _device(self, role):
        if role not in self._devices or not self._hub.view().current(self._devices[role].device):
            self._devices[role] = keys = keys_of(f"odd{next(self._count)}")
            self._hub.publish([self._admin.token(keys.public, "odd", role, time.time())])
        return self._devices[role]

    def _frames(self, odd, frames):
        hub, new = self._hub, keys_of("new")
        signer = hub.roster.signer(odd, time.time())
        known = {
            "$me": hub.keys.device,
            "$odd": odd.device,
            "$mesh": hub.roster.mesh,
            "$code": codes.code_id(self._secret),
            "$signing": new.public.signing,
            "$sealing": new.public.sealing,
            "$proof": codes.vouch(self._secret, "join", hub.roster.mesh, new.device.encode()),
            "$my_token": self._admin.authority,
            "$odd_token": signer.authority,
        }
        for kind, fields in resolved(frames, known):
            yield (
                Frame(**fields)
                if kind == "frame"
                else Frame(records={"records": [signer.sign(Statement(**fields))]})
            )
