"""What every spool must do. A store's tests subclass `SpoolContract` and give it an `open_spool` fixture.

`open_spool(pair_quota=...)` opens the same, at first empty, store each time that a test calls it.
"""

import pytest

from tieline_proto.lanes_pb2 import Beat, Card, Cursor, Envelope, Header, Mark, Parcel
from tieline_relay.spool.base import Pair, PutResult
from tieline_relay.spool.sql import CARD_PLACE
from tieline_relay.sync.journal import NotStored
from tieline_relay.sync.limits import MAX_NUMBER

MESH, OTHER_MESH = "m" * 32, "n" * 32
A, B, C = "a" * 32, "b" * 32, "c" * 32
AB, BA, AC = Pair(MESH, A, B), Pair(MESH, B, A), Pair(MESH, A, C)
SIZE = 1000
ROOM_FOR_THREE = 3 * (SIZE + 100)


def mark(position):
    return Mark(position=position, tag=b"%d" % position if position else b"")


def put(spool, after, upto, *, route=AB, lane=0, epoch=5, now=100.0):
    parcel = Parcel(lane=lane, epoch=epoch, after=mark(after), upto=mark(upto))
    envelope = Envelope(header=Header(parcel=parcel).SerializeToString(), signature=b"s", sealed=bytes(SIZE))
    return spool.put_parcel(route, parcel, envelope, now)


def put_card(spool, version, position=0, *, route=BA, epoch=5, now=100.0, size=0):
    cursors = [Cursor(lane=0, epoch=epoch, trail=[mark(position)]), Cursor(lane=1)]
    card = Card(version=version, cursors=cursors)
    return spool.put_card(
        route, card, Envelope(header=Header(card=card).SerializeToString(), sealed=bytes(size)), now
    )


def ends(spool, route=AB, lane=0):
    return [upto for upto, _ in spool.parcels(route, lane, 0, 10**9, 0)]


def spans(spool):
    return [(span.after, span.upto.position) for span in spool.holding(AB, 0).spans]


class SpoolContract:
    @pytest.fixture
    def spool(self, open_spool):
        return open_spool()

    def test_a_beat_is_kept_with_its_card_and_goes_with_it(self, spool):
        put_card(spool, 7)
        bare = Beat(device=bytes.fromhex(B), version=7)
        assert spool.beats_for(MESH, A, 100) == [bare]
        beat = Beat(version=7, at=150, proof=bytes(99))
        assert spool.put_beats(MESH, B, {A: beat, C: beat}, 200) == [C]
        for version in 6, 8, 2**64 - 1:
            assert spool.put_beats(MESH, B, {A: Beat(version=version)}, 210) == [A]
        assert spool.beats_for(MESH, A, 230) == [
            Beat(device=bare.device, version=7, at=150, proof=bytes(12), held=30)
        ]
        assert spool.beats_for(OTHER_MESH, A, 230) == spool.beats_for(MESH, C, 230) == []
        put_card(spool, 8)
        assert spool.beats_for(MESH, A, 240) == [Beat(device=bare.device, version=8)]

    @pytest.fixture
    def small(self, open_spool):
        return open_spool(pair_quota=ROOM_FOR_THREE)

    def test_parcels_come_back_whole_and_in_order_of_position(self, spool):
        assert [put(spool, 4, 9), put(spool, 0, 4)] == [PutResult.KEPT] * 2
        (first, envelope), (second, _) = spool.parcels(AB, 0, 0, 10**9, 0)
        assert (first, second, envelope.sealed, envelope.signature) == (4, 9, bytes(SIZE), b"s")
        assert spool.lanes_from(MESH, A) == [(B, 0)]
        assert spool.lanes_for(MESH, B, 0) == [(A, 5, 9)]

    def test_a_parcel_comes_back_with_how_long_it_was_held(self, spool):
        put(spool, 0, 4, now=100.0)
        assert [envelope.held for _, envelope in spool.parcels(AB, 0, 0, SIZE, 160.5)] == [60]

    def test_parcels_are_read_from_a_position_up_to_a_size(self, spool):
        for position in range(5):
            put(spool, position, position + 1)
        assert [upto for upto, _ in spool.parcels(AB, 0, 1, SIZE + 500, 0)] == [2, 3]
        assert [upto for upto, _ in spool.parcels(AB, 0, 1, 1, 0)] == [2]
        assert spool.parcels(AB, 0, 5, SIZE, 0) == []

    def test_what_was_flushed_is_there_for_the_next_process(self, open_spool):
        first = open_spool()
        put(first, 0, 1)
        put_card(first, 7)
        first.note_linked(MESH, B, "one", 200.0)
        first.flush()
        first.close()
        second = open_spool()
        assert (ends(second), second.cards_for(MESH, A)) == ([1], {B: 7})
        assert second.contacts(MESH, 300.0) == {B: False}

    def test_a_holding_joins_what_connects_and_shows_the_gaps(self, spool):
        for after, upto in [(0, 2), (2, 5), (7, 9)]:
            put(spool, after, upto)
        holding = spool.holding(AB, 0)
        assert spans(spool) == [(0, 5), (7, 9)]
        assert (holding.epoch, holding.complete, holding.spans[0].upto) == (5, True, mark(5))
        assert Header.FromString(holding.proof.header).parcel.epoch == 5
        assert not holding.proof.sealed

    def test_a_parcel_replaces_those_that_it_contains(self, spool):
        for after, upto in [(0, 2), (2, 5), (2, 5), (5, 6), (0, 5), (2, 5)]:
            assert put(spool, after, upto) is PutResult.KEPT
        assert (ends(spool), spans(spool)) == ([5, 6], [(0, 6)])
        assert 2 * SIZE < spool.size(MESH) < 3 * SIZE

    def test_a_higher_epoch_supersedes_a_lower_one(self, spool):
        put(spool, 0, 9)
        put(spool, 0, 9, lane=1)
        put(spool, 0, 3, epoch=6)
        assert put(spool, 3, 9, epoch=5) is PutResult.NEEDLESS
        assert (ends(spool), ends(spool, lane=1), spool.holding(AB, 0).epoch) == ([3], [9], 6)

    def test_parcels_stay_until_the_recipients_card_covers_them(self, spool):
        for position in range(3):
            put(spool, position, position + 1)
        put_card(spool, 1, 9, epoch=4)
        put_card(spool, 1, 9, route=Pair(MESH, C, A))
        assert ends(spool) == [1, 2, 3]
        put_card(spool, 2, 2)
        assert ends(spool) == [3]
        assert put(spool, 1, 2) is PutResult.NEEDLESS
        put_card(spool, 3, 0, epoch=6)
        assert (spool.lanes_from(MESH, A), spool.size(MESH)) == ([], 0)

    def test_only_the_highest_card_is_kept_and_a_lower_one_is_shown_it(self, spool):
        put(spool, 0, 1)
        assert put_card(spool, 8) is None
        assert put_card(spool, 8) is None
        assert Header.FromString(put_card(spool, 7, 1).header).card.version == 8
        assert (spool.cards_for(MESH, A), ends(spool)) == ({B: 8}, [1])
        assert spool.card(BA, 160.0).held == 60
        assert spool.card(AB, 160.0) is None

    def test_a_full_quota_turns_away_later_positions_of_that_pair_only(self, small):
        outcomes = [put(small, position, position + 1) for position in range(4)]
        assert outcomes == [PutResult.KEPT] * 3 + [PutResult.FULL]
        assert put(small, 0, 1, route=AC) is PutResult.KEPT

    def test_earlier_positions_push_out_later_ones_so_a_gap_can_be_closed(self, small):
        for position in (1, 2, 3):
            put(small, position, position + 1)
        assert put(small, 0, 1) is PutResult.PUSHED_OUT
        assert spans(small) == [(0, 3)]

    def test_mail_pushes_out_files_and_files_never_push_out_mail(self, small):
        for position in range(3):
            put(small, position, position + 1, lane=1)
        assert [put(small, position, position + 1) for position in (10, 11, 12)] == [PutResult.PUSHED_OUT] * 3
        assert put(small, 0, 1, lane=1) is PutResult.FULL
        assert (ends(small), ends(small, lane=1)) == ([11, 12, 13], [])

    def test_a_mesh_has_a_quota_of_its_own(self, spool):
        spool.limit(MESH, ROOM_FOR_THREE)
        assert {put(spool, 0, 1, route=route) for route in (AB, BA, AC)} == {PutResult.KEPT}
        assert put(spool, 0, 1, route=Pair(MESH, B, C)) is PutResult.FULL
        assert put(spool, 0, 1, route=Pair(OTHER_MESH, B, C)) is PutResult.KEPT

    def test_a_meshs_cards_are_bounded_too_and_a_small_one_can_always_be_replaced(self, small):
        small.limit(MESH, 3 * CARD_PLACE)
        put_card(small, 1)
        put_card(small, 1, route=AB, size=3 * CARD_PLACE // 2)
        for route, size in [(AC, 0), (BA, 2 * CARD_PLACE)]:
            with pytest.raises(NotStored, match="fill its quota"):
                put_card(small, 2, route=route, size=size)
        assert (small.cards_for(MESH, A), small.cards_for(MESH, C)) == ({B: 1}, {})
        put_card(small, 3, size=CARD_PLACE // 2)
        put_card(small, 3, route=AB, size=3 * CARD_PLACE // 2)
        assert put_card(small, 2, route=AB, size=2 * CARD_PLACE) is not None
        assert (small.cards_for(MESH, A), small.cards_for(MESH, B)) == ({B: 3}, {A: 3})

    def test_what_has_lain_too_long_is_dropped(self, spool):
        put(spool, 0, 1, now=100.0)
        put(spool, 1, 2, now=300.0)
        put_card(spool, 1, now=100.0)
        spool.expire(MESH, 200.0)
        assert (ends(spool), spool.cards_for(MESH, A)) == ([2], {})
        assert spool.size(MESH) < 2 * SIZE

    def test_a_dropped_device_loses_what_it_sent_only_if_asked(self, spool):
        put(spool, 0, 1)
        put(spool, 0, 1, route=BA)
        assert spool.devices(MESH) == [A, B]
        spool.drop(MESH, A, sent_too=False)
        assert (ends(spool), ends(spool, BA)) == ([1], [])
        spool.drop(MESH, A, sent_too=True)
        assert (spool.devices(MESH), spool.size(MESH)) == ([], 0)

    def test_meshes_share_nothing(self, spool):
        elsewhere = Pair(OTHER_MESH, A, B)
        put(spool, 0, 1)
        put(spool, 0, 2, route=elsewhere)
        spool.note_linked(MESH, A, "one", 200.0)
        assert spool.contacts(OTHER_MESH, 0.0) == {}
        assert spool.sizes() == {MESH: spool.size(MESH), OTHER_MESH: spool.size(OTHER_MESH)}
        spool.drop_mesh(MESH)
        spool.expire(MESH, 10**9)
        assert (spool.devices(MESH), ends(spool, elsewhere)) == ([], [2])

    def test_a_link_counts_until_its_own_process_ends_it_or_falls_silent(self, spool):
        spool.note_linked(MESH, A, "one", 200.0)
        spool.note_linked(MESH, A, "two", 200.0)
        spool.note_unlinked(MESH, A, "one")
        assert (spool.contacts(MESH, 150.0), spool.contacts(MESH, 250.0)) == ({A: True}, {A: False})
        spool.note_unlinked(MESH, A, "two")
        assert spool.contacts(MESH, 150.0) == {A: False}

    def test_the_largest_numbers_that_a_header_may_hold_are_kept_exactly(self, spool):
        top = MAX_NUMBER - 1
        put(spool, top - 1, top, epoch=top, now=1_800_000_000.25)
        put_card(spool, top, now=1_800_000_000.25)
        assert (spool.lanes_for(MESH, B, 0), spool.cards_for(MESH, A)) == ([(A, top, top)], {B: top})
        assert spool.card(BA, 1_800_000_003.5).held == 3
