"""Wires the services together. It holds no rule, and no service knows it."""

from tieline.services.calls.calling import Calling
from tieline.services.calls.lifecycle import Switchboard
from tieline.services.context import Context
from tieline.services.entries.attachments import Files
from tieline.services.entries.history import History
from tieline.services.entries.index import Ledger
from tieline.services.entries.receipts import Marking
from tieline.services.entries.views import Views
from tieline.services.journal import Journal
from tieline.services.mail.asks import Asks
from tieline.services.mail.copies import Copies
from tieline.services.mail.delivery import Delivering
from tieline.services.mail.drafting import Drafting
from tieline.services.mail.inbox import Inbox
from tieline.services.mail.publish import Post
from tieline.services.mail.sending import Sending
from tieline.services.mail.status import Tracing
from tieline.services.mesh.replication.intake import Intake
from tieline.services.operator.log import Logbook
from tieline.services.seats.directory import Directory
from tieline.services.seats.focus import Collisions
from tieline.services.seats.local import Seats
from tieline.services.seats.presence import Presence
from tieline.services.seats.remote import Cards
from tieline.services.seats.rooms import Rooms
from tieline.services.wake.budgets import Budgets
from tieline.services.wake.forecast import Forecasting
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.weighing import Weighing
from tieline.services.wake.waking import Waking


class Core:
    """A node without its doors and links. It needs no socket, so a simulation can run it."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.journal = journal = Journal(ctx)
        self.rooms = rooms = Rooms(ctx, journal)
        self.seats = seats = Seats(ctx, journal, rooms)
        self.directory = directory = Directory(ctx)
        self.ledger = ledger = Ledger(ctx, journal, rooms, directory)
        self.files = files = Files(ctx, journal)
        self.views = views = Views(ctx, directory, ledger, files)
        self.marks = marks = Marking(ctx, journal)
        self.waking = waking = Waking(ctx, seats, ledger, views, marks)
        self.presence = presence = Presence(ctx, seats, rooms, directory, waking)
        self.cards = cards = Cards(ctx, seats, rooms, directory, presence, waking)
        self.collisions = Collisions(ctx, seats, directory, presence)

        budgets = Budgets(ctx)
        delivering = Delivering(ctx, journal, seats, directory, ledger, marks, waking, budgets)
        self.post = post = Post(ctx, journal, ledger, delivering)
        self.asks = asks = Asks(ctx, journal, directory, ledger, marks, waking, post)
        drafting = Drafting(ctx, journal, seats, rooms, directory, ledger, presence, asks)
        forecasting = Forecasting(ctx, seats, directory, ledger, delivering, waking)
        self.copies = copies = Copies(ctx, journal, ledger)
        self.sending = sending = Sending(
            ctx, journal, directory, ledger, drafting, forecasting, budgets, copies, files, post
        )
        self.tracing = tracing = Tracing(ctx, seats, directory, ledger, views, files, waking, asks, sending)
        self.inbox = Inbox(ctx, seats, ledger, views, marks, tracing)
        self.history = History(ctx, rooms, ledger, views)
        self.switchboard = board = Switchboard(ctx, seats, directory, ledger, waking, post, asks)
        self.calling = Calling(ctx, directory, ledger, views, drafting, forecasting, sending, post, board)
        self.intake = Intake(
            ctx, journal, rooms, directory, ledger, cards, files, marks, waking, post, asks, board
        )
        self.logbook = Logbook(ctx, directory, ledger)
        self.triage = Triage(lambda: ctx.settings)

        seats.on_arrival.append(delivering.welcome)
        seats.on_gone += [asks.seat_gone, board.seat_gone, lambda seat: waking.stir(seat.name)]
        cards.on_gone.append(asks.seat_gone)
        post.on_filed += [asks.filed, board.filed]
        marks.on_mark.append(asks.marked)
        delivering.on_doubt.append(Weighing(ctx, waking, self.triage).doubted)
        ctx.store.on_fault.append(waking.stir_all)

    def sweep(self) -> None:
        """Acts on every deadline that has passed. They live in tables, so they survive a restart."""
        for service in (self.sending, self.asks, self.switchboard, self.presence, self.waking, self.copies):
            service.sweep()
