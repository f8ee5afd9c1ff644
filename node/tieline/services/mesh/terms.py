"""What a newcomer is let in as, whether it is invited or adopted."""

from typing import NamedTuple, Self

from tieline import durations
from tieline.errors import Invalid
from tieline.rules import text
from tieline.services.seats.rooms import Rooms
from tieline_proto import node_pb2 as api
from tieline_relay.records import Role


class Terms(NamedTuple):
    role: Role
    rooms: tuple[str, ...]
    token_life: float  # 0 for no end.

    @classmethod
    def asked(cls, request: api.InviteRequest | api.AdoptRequest, rooms: Rooms) -> Self:
        typed = request.role.strip().lower() or Role.MEMBER
        if typed not in (Role.ADMIN, Role.MEMBER, Role.GUEST):
            raise Invalid(f"{typed[:20]!r} is not a role. Use admin, member or guest.")
        role, life = Role(typed), durations.checked(request.token_expires)
        named = [room for listed in request.rooms for room in text.several(listed)]
        if role is Role.GUEST and not named:
            raise Invalid("A guest sees only the rooms that you name. Add --room ROOM.")
        if role is not Role.GUEST and request.rooms:
            raise Invalid("Only a guest is limited to rooms. Add --guest, or leave out --room.")
        if role is Role.ADMIN and life:
            raise Invalid("An admin's token never expires. Leave out --admin or --token-expires.")
        return cls(role, tuple(sorted(set(map(rooms.open, named)))), life)
