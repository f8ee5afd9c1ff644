"""The job's side: it takes a slip to the first listener in its secret that will have it."""

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Code, Frame, Slip, SlipAnswer
from tieline_relay import limits
from tieline_relay.errors import MeshError, PeerFault, Refused, Unreachable
from tieline_relay.jobs import slips
from tieline_relay.keys import DeviceId, MeshId, PublicKeys
from tieline_relay.net.dial import dial
from tieline_relay.net.wire import TurnedAway
from tieline_relay.pairing.codes import routes

_NEW = "An admin makes a new one with `tieline invite NAME --job PROJECT`."
_FINAL = {
    link_pb2.REASON_CLOSED_CODE: f"This job's secret was revoked. {_NEW}",
    link_pb2.REASON_EXPIRED_CODE: f"This job's secret has expired. {_NEW}",
    link_pb2.REASON_NOT_A_MEMBER: f"The machine that this job's secret is for has left the mesh. {_NEW}",
}
_STRANGER = "it has not heard of this secret: run `tieline sync` on the machine that made it"


class Courier:
    def __init__(self, code: Code, machine: DeviceId, ca_file: str = "") -> None:
        self.holder = ""  # the address of the listener that took the last slip
        self._keys, self._mesh, self._machine = slips.keys_of(code.secret), MeshId(code.mesh.hex()), machine
        self._listeners, self._ca_file = list(code.contacts[: limits.MAX_CODE_CONTACTS]), ca_file
        self._public: PublicKeys | None = None

    async def write(self, request: bytes) -> tuple[Slip, bytes]:
        """A device's id is a hash of its keys, so a listener cannot give others for them."""
        if not self._public:
            told = await self._take(slips.enquiry(self._keys, self._mesh, self._machine))
            if (public := PublicKeys.from_proto(told.keys)).device != self._machine:
                raise PeerFault(f"{self.holder} gave the keys of another machine than the secret names.")
            self._public = public
        return slips.write(self._keys, self._mesh, self._public, request)

    async def deliver(self, slip: Slip, key: bytes) -> bytes | None:
        """The machine's answer, or None if a listener holds the slip. Delivering it again is safe."""
        answer = await self._take(slip)
        return None if answer.held else slips.open_answer(key, answer.sealed)

    async def _take(self, slip: Slip) -> SlipAnswer:
        failures, is_passing = [], False
        for listener in list(self._listeners):
            ways = routes(listener, self._ca_file)
            try:
                async with dial(ways, Frame(slip=slip), "slip_answer") as (wire, frame):
                    self._listeners.remove(listener)
                    self._listeners.insert(0, listener)
                    self.holder = wire.where
                    return frame.slip_answer
            except TurnedAway as refusal:
                if refusal.reason in _FINAL:
                    raise Refused(_FINAL[refusal.reason]) from None
                is_stranger = refusal.reason == link_pb2.REASON_STRANGER
                is_passing |= refusal.reason == link_pb2.REASON_BUSY
                failures.append(f"{ways[0].address} ({_STRANGER if is_stranger else str(refusal)[:-1]})")
            except Unreachable as error:
                is_passing = True
                failures.append(str(error))
            except MeshError as error:
                failures.append(f"{ways[0].address} ({error})")
        raise (Unreachable if is_passing else Refused)(f"No listener took it: {', '.join(failures)}.")
