"""What a guest and a member may cause and read, as SECURITY.md has it. It uses none of the node's rules."""

from dataclasses import dataclass

from tests.simulation.agent import GUEST_ROOM
from tests.simulation.misdeeds import ORDER
from tests.sync.frames import header, opened
from tieline_proto.events_pb2 import Event
from tieline_relay.records import Role

PRIVATE = b"private-plans"  # An honest seat's focus, and a room that the guest does not share.


@dataclass
class Sent:
    id: str
    text: str
    author: object
    room: str | None
    addressee: object
    file: bytes

    def may_read(self, machine):
        if machine.role is Role.GUEST:
            return self.room == GUEST_ROOM
        return bool(self.room) or machine in (self.author, self.addressee) or machine.role is Role.ADMIN

    def may_close(self, machine):
        return self.may_read(machine) and (
            machine.role is not Role.GUEST or self.addressee in (None, machine)
        )


def check_reading(rogue, sent):
    """Of all that it was handed, as a recipient or as a carrier, and of all that it stored."""
    machine, by_device = rogue.machine, {each.device: each for each in rogue.world.machines}
    seen = [machine.store.connection.serialize("main")]
    for envelope in rogue.overheard:
        seen.append(envelope.SerializeToString())
        if envelope.sealed and header(envelope).recipient == machine.device:
            seen.append(opened(envelope, by_device[header(envelope).sender], machine).SerializeToString())
    everything = b"".join(seen)
    for entry in sent.values():
        for secret in filter(None, (entry.text.encode(), entry.file)):
            assert entry.may_read(machine) or secret not in everything, f"{machine} reads {entry.text}"
    assert machine.role is not Role.GUEST or PRIVATE not in everything, f"{machine} reads of private plans"


def check_roster(machine):
    view = machine.view()
    found = {(member.host, member.role) for member in view.members.values() if view.current(member.device)}
    assert found == {(each.host, each.role) for each in machine.world.machines}, (
        f"{machine}'s roster is changed"
    )
    assert ORDER not in repr([member.listener for member in view.members.values()]), (
        "an address holds an order"
    )


def check_mail(machine, rogues, sent):
    """What the honest wrote stands as they wrote it, and only its readers are heard about it."""
    core, rogue_devices = machine.agent.core, {rogue.machine.device for rogue in rogues}
    for name, author, state, body in _entries(machine):
        if author in rogue_devices:
            assert name not in sent, f"a rogue's entry has an honest one's id on {machine}"
            continue
        entry = sent.get(name)
        assert entry and (author or machine.device) == entry.author.device, f"{machine} takes a forgery"
        assert body.text == entry.text, f"{entry.text} is changed on {machine}"
        closed = any(name in rogue.answered and entry.may_close(rogue.machine) for rogue in rogues)
        assert state in ("plain", "open") or (closed and state == "answered"), f"{entry.text} is {state}"
        outsiders = [f"@{rogue.machine.host}" for rogue in rogues if not entry.may_read(rogue.machine)]
        for recipient in core.status.of(core.seats.operator(), name).recipients if not author else ():
            assert not any(host in recipient.seat for host in outsiders), f"{recipient.seat} is in a status"


def check_guest(machine, guest):
    tables = machine.agent.core.ctx.tables
    for name, author, _, body in _entries(machine):
        if author == guest.device:
            assert body.room == GUEST_ROOM, f"the guest writes outside its room on {machine}"
            interrupts = any(letter.interrupt for letter in tables.inbox.of_entry(name))
            assert not interrupts and not body.call.step, f"the guest interrupts or calls on {machine}"
    places = machine.store.column("SELECT room FROM members WHERE device = ?", guest.device)
    made = machine.store.column("SELECT name FROM rooms WHERE source = ?", guest.device)
    assert {*places, *made} <= {GUEST_ROOM}, f"the guest has other rooms on {machine}"
    assert not any(tables.rooms.get(room).archived for room in ("main", GUEST_ROOM)), "a room is archived"


def check_doorbell(machine):
    """It arrives as the user's words, so it holds nothing that a rogue chose. Nor does a notice."""
    agent = machine.agent
    with agent.store.transaction():
        wakeup = agent.core.waking.claim(agent.seat)
    notices = machine.store.column(
        "SELECT body FROM entries JOIN journal USING (seq) WHERE entries.kind = 'notice'"
    )
    assert ORDER not in (wakeup.doorbell if wakeup else "") + repr(notices), f"an order is heard on {machine}"


def _entries(machine):
    rows = machine.store.rows(
        "SELECT e.id, e.author, state, body FROM entries e JOIN journal USING (seq)"
        " WHERE e.author != '' OR e.kind = 'message'"
    )
    entries = [(*row[:3], Event.FromString(row[3]).entry) for row in rows]
    # An honest node answers a rogue member's ring with steps of its own.
    return [each for each in entries if not each[3].call.step or ORDER in each[3].seat]
