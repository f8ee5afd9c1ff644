"""Faults planted in the real code, to show that the simulation can fail."""

from contextlib import contextmanager
from unittest.mock import patch

from tieline.services.entries.wants import Wants
from tieline.services.mesh.replication.intake import Intake
from tieline.services.mesh.replication.scope import Scope
from tieline.services.upkeep import restoring
from tieline.services.upkeep.pruning import Pruning
from tieline.services.upkeep.salvage import Salvage
from tieline.services.wake.waking import Waking
from tieline_relay.sync import cursors
from tieline_relay.sync.exchange import Exchange
from tieline_relay.sync.outbound import Outbound
from tieline_relay.sync.window import Window


def _gap():
    real = cursors.advance

    def advance(cursor, parcel, items):
        leaping = type(parcel)()
        leaping.CopyFrom(parcel)
        if parcel.after.position > cursors.standing(cursor).position:
            leaping.after.CopyFrom(cursors.standing(cursor))
        return real(cursor, leaping, items)

    return patch.object(cursors, "advance", advance)


@contextmanager
def _prune_by_date():
    """Whatever is sent again, and is older than the last prune, is taken to have been pruned."""
    tidy, apply = Pruning._tidy, Intake.apply

    def note_the_date(pruning, cutoff, result):
        pruning.ctx.store.set_meta("pruned_before", cutoff)
        return tidy(pruning, cutoff, result)

    def drop_the_old(intake, event, arrival):
        if not (arrival.redelivered and event.at < (intake.ctx.store.meta("pruned_before") or 0)):
            apply(intake, event, arrival)

    with patch.object(Pruning, "_tidy", note_the_date), patch.object(Intake, "apply", drop_the_old):
        yield


@contextmanager
def _restore_forgets_withdrawals():
    with (
        patch.object(restoring, "continues", lambda *_: False),
        patch.object(Salvage, "_take_back", lambda *_: None),
    ):
        yield


def _count_any_offer():
    settle = Waking._settle

    def as_if_handed_over(waking, queue, waiter, bell):
        bell.is_handed_over = True
        return settle(waking, queue, waiter, bell)

    return patch.object(Waking, "_settle", as_if_handed_over)


PLANTED = {
    "apply-a-gap": _gap,
    "trust-any-cursor": lambda: patch.object(Outbound, "_knows", lambda *_: True),
    "never-resend": lambda: patch.object(Window, "gives_up", lambda *_: False),
    "leak-to-guests": lambda: patch.object(Scope, "admits", lambda *_: True),
    "prune-by-date": _prune_by_date,
    "restore-forgets-withdrawals": _restore_forgets_withdrawals,
    "no-file-for-late-readers": lambda: patch.object(Wants, "heard", lambda *_: None),
    "count-any-offer": _count_any_offer,
    "call-unsent-carried": lambda: patch.object(Exchange, "progress", lambda *_: "carried"),
}
