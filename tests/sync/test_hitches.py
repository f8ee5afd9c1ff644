"""What a sender can tell of mail that does not get through, and lines that are silent or slow."""

from tests.sync.frames import header, parcels
from tieline_relay.records import Role
from tieline_relay.sync import limits
from tieline_relay.sync.hitches import Trouble
from tieline_relay.sync.link import split_off_files


def test_a_relay_whose_disk_is_full_says_so_until_it_stores_again(world, apart):
    a, b, relay = apart
    relay.disk_full = True
    world.link(a, relay)
    world.run()
    assert a.state_of(b).hitch is None
    entry = a.send("hello")
    world.run()
    world.wait(limits.HEARTBEAT)
    assert a.state_of(b).hitch == a.state_of(relay).hitch == (relay.device, Trouble.DISK)
    assert a.progress(entry, b) == "unsent"
    relay.disk_full = False
    world.wait(limits.MAX_RESEND_AFTER)
    a.send("another")
    assert world.intercept(a, relay) and a.progress(entry, b) == "carried"
    assert a.state_of(b).hitch is None


def test_a_relay_that_cannot_sync_its_disk_says_so_too(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.run()
    a.send("hello")
    relay.receive(a, *world.intercept(a, relay))
    relay.disk_full = True
    world.run()
    assert a.state_of(b).hitch == (relay.device, Trouble.DISK)


def test_a_full_quota_is_a_hitch_unless_another_carrier_takes_the_mail(world, apart):
    a, b, relay = apart
    relay.spool.limit(a.roster.mesh, 1)
    world.link(a, relay)
    a.send("hello")
    world.run()
    assert a.state_of(b).hitch == a.state_of(relay).hitch == (relay.device, Trouble.QUOTA)
    other = world.add("other", role=Role.RELAY)
    world.visit(b, other)
    world.link(a, other)
    world.run()
    assert a.state_of(b).hitch is None


def test_a_wiped_relay_is_not_said_to_hold_anything(world, apart):
    a, b, relay = apart
    entry = a.send("hello")
    world.visit(a, relay)
    a.exchange.unlinkable[relay.device] = Trouble.WIPED
    assert (a.progress(entry, b), a.state_of(b).hitch) == ("unsent", (relay.device, Trouble.WIPED))
    world.visit(a, relay)
    assert (a.progress(entry, b), a.state_of(b).hitch) == ("carried", None)


def test_a_wiped_machine_is_a_hitch_only_for_itself_and_those_it_carried_for(world):
    a, b, c, hub = world.add("a", "b", "c", "hub")
    for machine in b, a, b, a:
        world.visit(machine, hub)
    a.send("hello")
    world.visit(a, hub)
    a.exchange.unlinkable[hub.device] = Trouble.WIPED
    assert [bool(a.state_of(each).hitch) for each in (b, c, hub)] == [True, False, True]


def test_mail_goes_round_a_silent_link(world, apart):
    a, b, relay = apart
    world.link(a, b)
    world.link(a, relay)
    world.run()
    a.exchange.link_doubted(b.device, True, a.now())
    a.send("hello")
    assert parcels(world.intercept(a, relay), b) and not a.state_of(b).linked
    a.exchange.link_doubted(b.device, False, a.now())
    assert parcels(world.intercept(a, b), b) and a.state_of(b).linked


def test_a_carrier_does_not_call_a_silent_device_linked(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.link(b, relay)
    for doubted in False, True, False:
        relay.exchange.link_doubted(b.device, doubted, relay.now())
        world.wait(0)
        world.wait(0)
        assert a.state_of(b).in_contact is not doubted


def test_nothing_is_sent_again_while_the_line_is_busy(world, apart):
    a, b, relay = apart
    world.link(a, relay)
    world.link(b, relay)
    world.run()
    a.send("one")
    relay.receive(a, *world.intercept(a, relay))
    b.send("two")
    assert parcels(world.intercept(b, relay)) and parcels(world.intercept(relay, b))
    for _ in range(3):
        world.pass_time(limits.RESEND_AFTER - 1)
        for one, other in (b, relay), (relay, b):
            one.exchange.link_busy(other.device, one.now())
            assert not parcels(world.intercept(one, other))


def test_what_overtakes_a_frame_of_files_holds_no_file_and_settles_nothing(world, pair):
    a, b = pair
    a.send("with a file", to=b, file=bytes(100))
    a.exchange.settle(b.device)
    first = a.exchange.next_traffic(b.device, a.now(), files=False)
    assert [header(parcel).parcel.lane for parcel in first.parcels] == [limits.MAIL] and not first.probe
    assert split_off_files(first) is None

    a.send("another")
    both = a.exchange.next_traffic(b.device, a.now())
    both.settled = 7
    files = split_off_files(both)
    assert [header(*each.parcels).parcel.lane for each in (both, files)] == [limits.MAIL, limits.FILES]
    assert files.probe and (files.settled, both.probe, both.settled) == (7, 0, 0)


def test_a_relay_of_another_version_still_holds_its_parcels_and_the_peers_own_trouble_comes_first(
    world, apart
):
    a, b, relay = apart
    entry = a.send("hello")
    world.visit(a, relay)
    a.exchange.unlinkable[relay.device] = Trouble.OLDER
    assert a.progress(entry, b) == "carried"
    assert a.state_of(relay).hitch == a.state_of(world.admin).hitch == (relay.device, Trouble.OLDER)
    a.exchange.unlinkable[b.device] = Trouble.NEWER
    assert a.state_of(b).hitch == (b.device, Trouble.NEWER)
    a.roster.merge([world.admin.roster.signer(world.admin.keys, world.now).revocation([token_of(relay)])])
    assert a.state_of(world.admin).hitch is None


def token_of(machine):
    return machine.view().members[machine.device].token.id
