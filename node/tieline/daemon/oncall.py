"""The part of the assembly that builds the services of agents on call."""

from tieline.services.attendance import Attendance
from tieline.services.entries.attachments import Attachments
from tieline.services.mail.impasses import Impasses
from tieline.services.mail.sending import Sending
from tieline.services.oncall.commands import Commands
from tieline.services.oncall.control import Control
from tieline.services.oncall.dialogs import Dialogs
from tieline.services.oncall.dispatch import Dispatch
from tieline.services.oncall.errands import Errands
from tieline.services.oncall.needs import Needs
from tieline.services.oncall.parts import OnCall
from tieline.services.oncall.projects import Projects
from tieline.services.oncall.queue import Queue
from tieline.services.oncall.reports import Reports
from tieline.services.runs.book import Book
from tieline.services.wake.waking import Waking


def build(
    book: Book, waking: Waking, attachments: Attachments, sending: Sending, attendance: Attendance
) -> OnCall:
    ctx, journal, cards, entries = book.ctx, book.journal, book.presence.run_cards, waking.entries
    directory, trust = cards.directory, cards.trust
    impasses = Impasses(ctx, book.presence.seats, directory, entries, waking.waiters)
    needs = Needs(ctx, entries, attachments, trust, impasses)
    dialogs = Dialogs(ctx, journal, directory, trust)
    dispatch = Dispatch(ctx, book, needs, Queue(ctx, book), dialogs, sending, attendance)
    control = Control(ctx, directory, trust, book)
    errands = Errands(ctx, journal, directory, trust, dialogs, control)
    return OnCall(
        Projects(ctx, directory, trust, cards, control),
        Commands(ctx, directory, entries, errands),
        dialogs,
        Reports(ctx, book, needs, dispatch, dialogs, waking),
        dispatch,
    )
