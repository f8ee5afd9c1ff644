"""A listener's desk for join requests: it redeems its own invites, and holds those of other admins."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from tieline_proto import link_pb2
from tieline_proto.link_pb2 import Frame, JoinAnswer, JoinRequest
from tieline_relay import limits
from tieline_relay.errors import PeerFault
from tieline_relay.keys import DeviceId, PublicKeys, digest
from tieline_relay.net.link import Link
from tieline_relay.net.wire import TurnedAway
from tieline_relay.records import Role
from tieline_relay.roster import Roster
from tieline_relay.tables import Held, MeshTables


def request_id(request: JoinRequest) -> bytes:
    """Covers the proof, so a forged request cannot take the place of a true one."""
    parts = [
        request.inviter.encode(),
        request.code,
        request.keys.signing,
        request.keys.sealing,
        request.proof,
    ]
    return digest(b"".join(map(digest, parts)))


Redeem = Callable[[JoinRequest, float], bytes]  # returns a sealed welcome, or raises TurnedAway


def no_invites(request: JoinRequest, now: float) -> bytes:
    raise TurnedAway(link_pb2.REASON_WRONG_CODE)


class Desk:
    def __init__(
        self, me: DeviceId, roster: Roster, joins: MeshTables, links: Mapping[DeviceId, Link], redeem: Redeem
    ) -> None:
        self.redeem = redeem
        self._me = me
        self._roster = roster
        self._joins = joins
        self._links = links
        self._news = asyncio.Event()

    async def ask(self, request: JoinRequest, now: float) -> JoinAnswer:
        """A request straight from a newcomer."""
        if request.ByteSize() > limits.MAX_JOIN_BYTES:
            raise PeerFault("a join request is too large")
        request.held_ms = 0
        if request.inviter == self._me:
            return JoinAnswer(welcome=self.redeem(request, now))
        held = self._withdraw(request) if request.withdrawn else self._hold(request, now)
        if link := self._links.get(DeviceId(request.inviter)):
            self._pass_on(link, held, now)
        # The inviter may be linked to another process of this relay, which takes a moment too.
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.JOIN_WAIT if link else 1):
                while not held.answer:
                    self._news.clear()
                    await self._news.wait()
                    held = self._joins.held(self._roster.mesh, held.id) or held
        if held.answer and held.answer.HasField("refusal"):
            raise TurnedAway(held.answer.refusal)
        return held.answer or JoinAnswer(held=True)

    def link_up(self, link: Link, now: float) -> None:
        if self._is_admin(link.peer, now):
            for held in self._joins.unanswered(self._roster.mesh):
                if held.request.inviter == link.peer:
                    self._pass_on(link, held, now)

    def refresh(self, now: float) -> None:
        """Another process has held or answered a request."""
        self._news.set()
        for link in self._links.values():
            self.link_up(link, now)

    def passed_on(self, link: Link, request: JoinRequest, now: float) -> None:
        """A request for one of this device's invites, from the listener that holds it."""
        answer = JoinAnswer(request=request_id(request))
        if self._roster.view(now).members[link.peer].role is Role.GUEST:
            return
        try:
            answer.welcome = self.redeem(request, now)
        except TurnedAway as refusal:
            answer.refusal = refusal.reason
        except PeerFault:
            answer.refusal = link_pb2.REASON_WRONG_CODE
        link.send(Frame(answer=answer))

    def answered(self, inviter: DeviceId, answer: JoinAnswer) -> DeviceId | None:
        """Returns the newcomer, if the answer admits it."""
        held = self._joins.held(self._roster.mesh, answer.request)
        if not held or held.request.inviter != inviter:
            return None
        self._joins.hold(self._roster.mesh, Held(held.id, held.request, held.since, answer))
        self._news.set()
        keys = held.request.keys
        return PublicKeys(keys.signing, keys.sealing).device if answer.welcome else None

    def _is_admin(self, device: DeviceId, now: float) -> bool:
        member = self._roster.view(now).current(device)
        return member is not None and member.role is Role.ADMIN

    def _hold(self, request: JoinRequest, now: float) -> Held:
        mesh = self._roster.mesh
        held = self._joins.held(mesh, request_id(request))
        if held and held.answer:
            return held
        if not self._is_admin(DeviceId(request.inviter), now):
            raise TurnedAway(link_pb2.REASON_WRONG_CODE)
        if not held:
            if len(self._joins.unanswered(mesh)) >= limits.MAX_HELD_JOINS:
                raise TurnedAway(link_pb2.REASON_BUSY)
            held = Held(request_id(request), request, now)
            self._joins.hold(mesh, held)
        return held

    def _withdraw(self, request: JoinRequest) -> Held:
        """Refuses a held request in the inviter's place, unless it has its answer."""
        refusal = JoinAnswer(request=request_id(request), refusal=link_pb2.REASON_CLOSED_CODE)
        held = self._joins.held(self._roster.mesh, refusal.request)
        if not held:
            raise TurnedAway(refusal.refusal)
        if not held.answer:
            held = Held(held.id, held.request, held.since, refusal)
            self._joins.hold(self._roster.mesh, held)
        return held

    def _pass_on(self, link: Link, held: Held, now: float) -> None:
        if not held.answer:
            frame = Frame(join=held.request)
            frame.join.held_ms = max(0, round((now - held.since) * 1000))
            link.send(frame)
