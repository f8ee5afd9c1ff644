"""What is on call and what each run is doing: for this node's card, from a peer's, and for a reader here."""

import math
from dataclasses import dataclass

from tieline import limits
from tieline.rules import entries, names, runs, text
from tieline.rules.authority import Power
from tieline.rules.names import HERE, Place
from tieline.services.context import Context
from tieline.services.seats.directory import Directory
from tieline.services.seats.trust import Trust
from tieline.store.oncall import OnCall
from tieline.store.runs import Run
from tieline_proto import events_pb2 as events
from tieline_proto import node_pb2 as api


@dataclass
class RunCards:
    ctx: Context
    directory: Directory
    trust: Trust

    def write(self, card: events.Presence, device: str) -> None:
        """A guest learns only of the projects in which it may start agents."""
        limited = not self.directory.shares(device, None)
        for terms in self.ctx.tables.on_call.all_terms():
            holders = [host.device for host in self.trust.holders(Power.START, terms.project)]
            if device in holders or not limited:
                card.on_call.add(
                    project=terms.project, agent=terms.agent, devices=[device] if limited else holders
                )

    def hear(self, device: str, card: events.Presence) -> None:
        me, tables = self.directory.host(HERE).device, self.ctx.tables
        projects = (told for told in card.on_call[: limits.CARD_ROOMS] if names.is_name(told.project))
        tables.on_call.hear(
            device,
            {
                OnCall(one.project, device, names.slug(one.agent[: limits.NAME]), me in one.devices)
                for one in projects
            },
        )
        tables.remote_runs.keep_only(device, [seat.name for seat in card.seats[: limits.CARD_SEATS]])

    def hear_seat(self, place: Place, told: events.SeatCard) -> None:
        has_run = told.HasField("run") and told.run.state in set(runs.State)
        self.ctx.tables.remote_runs.put(place, _sound(told.run) if has_run else None)

    def at(self, place: Place) -> api.Run | None:
        if place.device:
            card = self.ctx.tables.remote_runs.get(place)
            return None if card is None else self._view(place, card)
        run = self.ctx.tables.runs.of_seat(place.seat)
        return self.of(run) if run else None

    def of(self, run: Run) -> api.Run:
        view = self._view(Place(HERE, run.seat), self.card(run))
        if run.worktree:
            view.worktree = run.worktree
        return view

    def projects(self) -> list[api.Seat]:
        """A row for each, as `agents` lists it."""
        rows = []
        for one in self.ctx.tables.on_call.everywhere():
            if self.directory.is_member(one.device):
                host, in_contact = self.directory.host(one.device), self.directory.in_contact(one.device)
                as_of = (host.heard_at if one.device else None) or self.ctx.now()
                row = api.Seat(seat=self.directory.name(one.place), project=one.project, host=host.name)
                row.on_call, row.harness, row.activity = True, one.agent, "idle"
                row.liveness = "live" if in_contact else "unknown"
                row.wakeable = bool(one.may_start) and in_contact
                row.evidence = "remote" if one.device else "local"
                row.as_of, row.age_seconds = entries.stamp(as_of), max(0, int(self.ctx.now() - as_of))
                rows.append(row)
        return rows

    def card(self, run: Run) -> events.RunCard:
        card = events.RunCard(
            state=run.state, why=run.why, tokens=run.tokens, cost=run.cost, currency=run.currency
        )
        if ask := self.ctx.tables.run_asks.latest(run.key):
            card.ask, card.outcome = ask.entry, ask.outcome or ""
        return card

    def _view(self, place: Place, card: events.RunCard) -> api.Run:
        usage = api.Usage(
            tokens=card.tokens if card.HasField("tokens") else None,
            cost=card.cost if card.HasField("cost") else None,
            currency=card.currency or None,
        )
        return api.Run(
            seat=self.directory.name(place),
            state=card.state,
            why=card.why or None,
            ask=card.ask or None,
            outcome=card.outcome or None,
            usage=usage,
        )


def _sound(told: events.RunCard) -> events.RunCard:
    card = events.RunCard(
        state=told.state,
        why=text.opening(told.why, limits.LINE),
        ask=told.ask if names.is_entry_id(told.ask) else "",
        outcome=told.outcome if told.outcome in runs.OUTCOMES else "",
        currency=told.currency[:3] if told.currency.isalpha() else "",
    )
    for name in ("tokens", "cost"):
        if told.HasField(name) and math.isfinite(figure := getattr(told, name)):
            setattr(card, name, figure)
    return card
