"""The owners of the tables that every service may use. The mesh makes its own: `lanes` and `roster`."""

from tieline.store.calls import CallTable
from tieline.store.commits import CommitTable
from tieline.store.counters import Buckets, Edits, Holds, Tallies, Twins
from tieline.store.database import Store
from tieline.store.dialogs import DialogTable
from tieline.store.entries import EntryTable
from tieline.store.erasures import Erasures
from tieline.store.inbox import InboxTable, ProjectMail
from tieline.store.journal import Chunks, JournalTable
from tieline.store.notify import NotifyTable
from tieline.store.oncall import OnCallTable, RemoteRuns
from tieline.store.outbox import ParkedTable, RequestTable
from tieline.store.projects import ProjectTable
from tieline.store.pruned import PrunedTable
from tieline.store.receipts import ReceiptTable
from tieline.store.remote import RemoteSeatTable
from tieline.store.rooms import RoomTable
from tieline.store.runs import RunAskTable, RunTable, Spending
from tieline.store.search import WordIndex
from tieline.store.seats import SeatTable
from tieline.store.tasks import GatherTable, TaskTable
from tieline.store.trust import TrustTable
from tieline.store.waves import WaveTable


class Tables:
    def __init__(self, store: Store) -> None:
        self.journal = JournalTable(store)
        self.pruned = PrunedTable(store)
        self.chunks = Chunks(store)
        self.seats = SeatTable(store)
        self.remote_seats = RemoteSeatTable(store)
        self.rooms = RoomTable(store)
        self.entries = EntryTable(store)
        self.words = WordIndex(store)
        self.inbox = InboxTable(store)
        self.project_mail = ProjectMail(store)
        self.receipts = ReceiptTable(store)
        self.erasures = Erasures(store)
        self.waves = WaveTable(store)
        self.notify = NotifyTable(store)
        self.calls = CallTable(store)
        self.tasks = TaskTable(store)
        self.gathers = GatherTable(store)
        self.projects = ProjectTable(store)
        self.commits = CommitTable(store)
        self.parked = ParkedTable(store)
        self.requests = RequestTable(store)
        self.buckets = Buckets(store)
        self.holds = Holds(store)
        self.twins = Twins(store)
        self.edits = Edits(store)
        self.tallies = Tallies(store)
        self.on_call = OnCallTable(store)
        self.runs = RunTable(store)
        self.run_asks = RunAskTable(store)
        self.spending = Spending(store)
        self.remote_runs = RemoteRuns(store)
        self.dialogs = DialogTable(store)
        self.trust = TrustTable(store)
