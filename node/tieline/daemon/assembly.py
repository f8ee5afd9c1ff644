"""Builds the services and hands each what it needs. It holds no rule, and nothing else wires them."""

from collections.abc import Mapping

from tieline.daemon import oncall
from tieline.doors.access import Access
from tieline.doors.containers import Containers
from tieline.doors.core import Core
from tieline.doors.node import Node
from tieline.doors.port import Port
from tieline.home import Home
from tieline.services.attendance import Attendance
from tieline.services.calls.calling import Calling
from tieline.services.calls.lifecycle import Lifecycle
from tieline.services.clock import ClockSteps
from tieline.services.commits.bundles import Bundles
from tieline.services.commits.carrying import Carrying
from tieline.services.commits.fetching import Fetching
from tieline.services.commits.supplying import Supplying
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.erasing import Erasing
from tieline.services.entries.history import History
from tieline.services.entries.index import Entries
from tieline.services.entries.receipts import Receipts
from tieline.services.entries.views import Views
from tieline.services.entries.wants import Wants
from tieline.services.journal import Journal
from tieline.services.mail.answers import Answers
from tieline.services.mail.asks import Asks
from tieline.services.mail.board import Boards
from tieline.services.mail.bounces import Bounces
from tieline.services.mail.collisions import Collisions
from tieline.services.mail.copies import Copies
from tieline.services.mail.delivery import Delivering
from tieline.services.mail.drafting import Drafting
from tieline.services.mail.filing import Filing
from tieline.services.mail.gathering import Gathering
from tieline.services.mail.impasses import Impasses
from tieline.services.mail.inbox import Inbox
from tieline.services.mail.outcomes import Outcomes
from tieline.services.mail.parked import Parking
from tieline.services.mail.publish import Publishing
from tieline.services.mail.queue import Queue
from tieline.services.mail.reassigning import Reassigning
from tieline.services.mail.sending import Sending
from tieline.services.mail.status import Status
from tieline.services.mail.workers import Workers
from tieline.services.mesh.mesh import Mesh
from tieline.services.mesh.replication.intake import Intake
from tieline.services.mesh.replication.mailroom import Mailroom
from tieline.services.mesh.replication.screening import Screening
from tieline.services.naming import Naming
from tieline.services.operator.attention import Attention
from tieline.services.operator.backlog import Backlog
from tieline.services.operator.contents import Contents
from tieline.services.operator.detail import Detail
from tieline.services.operator.digest import Digest
from tieline.services.operator.dismissed import Dismissed
from tieline.services.operator.flow import Flow
from tieline.services.operator.log import Log
from tieline.services.operator.notify.items import Newsworthy
from tieline.services.operator.notify.notifier import Notifier
from tieline.services.operator.notify.targets import Targets
from tieline.services.operator.overview import Overview
from tieline.services.operator.rows import Rows
from tieline.services.operator.seat_map import SeatMap
from tieline.services.operator.strays import Strays
from tieline.services.operator.task_board import TaskBoard
from tieline.services.projects.registry import Projects
from tieline.services.replays import Replays
from tieline.services.runs.admission import Admission
from tieline.services.runs.book import Book
from tieline.services.runs.holding import Holding
from tieline.services.seats.directory import Directory
from tieline.services.seats.focus import Focus
from tieline.services.seats.local import Seats
from tieline.services.seats.presence import Presence
from tieline.services.seats.remote import SeatCards
from tieline.services.seats.rooms import Rooms
from tieline.services.seats.run_cards import RunCards
from tieline.services.seats.trust import Trust
from tieline.services.seats.waiters import Waiters
from tieline.services.upkeep import restoring
from tieline.services.upkeep.doctor import Doctor
from tieline.services.upkeep.machine import Machine
from tieline.services.upkeep.pruning import Pruning
from tieline.services.wake.budgets import Budgets
from tieline.services.wake.forecast import Forecasting
from tieline.services.wake.triage import Triage
from tieline.services.wake.triage.profiles import Profiles
from tieline.services.wake.triage.waves import Waves
from tieline.services.wake.waking import Waking
from tieline.store.flow import Walks


def core(ctx: Context) -> Core:
    journal = Journal(ctx)
    replays = Replays(ctx)

    rooms = Rooms(ctx, journal)
    projects = Projects(ctx)
    seats = Seats(ctx, rooms, projects)
    directory = Directory(ctx)
    trust = Trust(ctx, journal)
    waiters = Waiters(ctx)
    run_cards = RunCards(ctx, directory, trust)
    presence = Presence(ctx, seats, rooms, directory, waiters, run_cards, trust)
    cards = SeatCards(ctx, rooms, directory, presence, waiters)
    ctx.store.on_fault.append(waiters.stir_all)

    entries = Entries(ctx, rooms, directory)
    attachments = Attachments(ctx, journal)
    views = Views(ctx, directory, entries, attachments)
    wants = Wants(ctx, journal, directory, entries, attachments)
    erasing = Erasing(ctx, journal, directory, entries, attachments)
    receipts = Receipts(ctx, journal)
    history = History(ctx, rooms, entries, views)

    bundles = Bundles(ctx, attachments)
    carrying = Carrying(ctx, projects, entries, bundles)
    supplying = Supplying(ctx, journal, directory, entries, bundles)

    waking = Waking(ctx, waiters, entries, views, receipts)
    budgets = Budgets(ctx)
    triage = Triage(lambda: ctx.settings)
    waves = Waves(
        ctx, directory, entries, receipts, waiters, waking, triage, Profiles(ctx, directory, entries)
    )
    forecasting = Forecasting(ctx, seats, directory, entries, waiters, waking, trust)

    book = Book(ctx, journal, presence)
    admission = Admission(ctx, seats, directory, waiters, receipts, trust, book)

    delivering = Delivering(
        ctx, journal, seats, directory, entries, receipts, waiters, waking, trust, budgets, waves, admission
    )
    filing = Filing(ctx, journal, entries, delivering)
    answers = Answers(ctx, directory, entries, waking)
    asks = Asks(
        ctx,
        journal,
        directory,
        entries,
        receipts,
        waking,
        filing,
        erasing,
        answers,
        Workers(ctx, journal, directory, entries, receipts, filing),
    )
    bounces = Bounces(ctx, journal, directory, entries, receipts, filing)
    publishing = Publishing(filing, asks, bounces)
    parking = Parking(ctx, journal, directory, entries, budgets, publishing)
    drafting = Drafting(ctx, seats, rooms, directory, entries, presence, asks)
    copies = Copies(ctx, journal)
    status = Status(
        ctx,
        seats,
        directory,
        entries,
        views,
        attachments,
        waiters,
        parking,
        erasing,
        run_cards,
        Outcomes(ctx, answers),
    )
    inbox = Inbox(ctx, entries, views, receipts, status, Impasses(ctx, seats, directory, entries, waiters))
    focus = Focus(ctx, seats, directory, presence)
    collisions = Collisions(ctx, focus, filing, inbox)
    queue = Queue(ctx, journal, directory, presence, budgets, parking, attachments)
    reassigning = Reassigning(ctx, directory, entries, asks, parking, attachments)
    holding = Holding(ctx, book)
    sending = Sending(
        journal,
        directory,
        drafting,
        forecasting,
        copies,
        attachments,
        parking,
        publishing,
        holding,
        carrying,
        answers,
        queue,
        reassigning,
    )

    calls = Lifecycle(ctx, seats, entries, waiters, publishing, asks)
    attendance = Attendance(ctx, journal, seats, waiters, delivering, asks, calls)
    on_call = oncall.build(book, waking, attachments, sending, attendance)
    errands = on_call.commands.errands
    intake = Intake(
        ctx,
        journal,
        Screening(ctx, directory),
        cards,
        attachments,
        wants,
        waking,
        publishing,
        calls,
        errands,
        supplying,
        collisions,
    )

    return Core(
        ctx=ctx,
        journal=journal,
        replays=replays,
        seats=seats,
        rooms=rooms,
        directory=directory,
        waiters=waiters,
        presence=presence,
        focus=focus,
        collisions=collisions,
        naming=Naming(ctx, seats, attendance, delivering),
        attendance=attendance,
        entries=entries,
        attachments=attachments,
        wants=wants,
        history=history,
        projects=projects,
        fetching=Fetching(ctx, journal, directory, entries, bundles, wants),
        supplying=supplying,
        waking=waking,
        trust=trust,
        delivering=delivering,
        triage=triage,
        waves=waves,
        asks=asks,
        parking=parking,
        sending=sending,
        status=status,
        boards=Boards(ctx, entries, views, status),
        inbox=inbox,
        gathering=Gathering(ctx, entries, answers, parking, status, inbox),
        calling=Calling(ctx, directory, entries, views, drafting, forecasting, parking, calls),
        mailroom=Mailroom(ctx, journal, rooms, directory, cards, intake, bounces),
        log=Log(ctx, directory, entries),
        overview=_overview(ctx, presence, history, status, Contents(ctx, entries, wants, bundles)),
        on_call=on_call,
        sweeps=[
            service.sweep
            for service in (
                ClockSteps(ctx),
                on_call,
                parking,
                asks,
                queue,
                collisions,
                calls,
                presence,
                waves,
                waking,
                copies,
                replays,
            )
        ],
    )


def node(home: Home, core: Core, mesh: Mesh, port: Port, environment: Mapping[str, str]) -> Node:
    ctx = core.ctx
    machine = Machine(home, ctx, core.triage, mesh, environment)
    targets, news = Targets(ctx), Newsworthy(ctx, core.directory, core.entries, core.overview)
    notifier = Notifier(ctx, core.journal, core.directory, news, lambda: "" if port.fault else port.url())
    doctor = Doctor(home, ctx, core.seats, core.waiters, mesh, machine, targets, core.on_call.projects)
    pruning = Pruning(home, ctx, core.journal, lambda: mesh.replication)
    access, containers = Access(ctx, port), Containers(home, ctx.store)
    return Node(
        home, core, mesh, machine, doctor, pruning, port, access, targets, notifier, digest(core), containers
    )


def digest(core: Core) -> Digest:
    news = Newsworthy(core.ctx, core.directory, core.entries, core.overview)
    return Digest(
        core.ctx,
        core.directory,
        core.entries,
        core.presence,
        core.presence.run_cards,
        news,
        core.overview.strays,
    )


def offline(ctx: Context) -> restoring.Services:
    """For a restore, which works on a store while no node runs."""
    built = core(ctx)
    return restoring.Services(built.history, built.parking.publishing, built.attachments)


def _overview(
    ctx: Context, presence: Presence, history: History, status: Status, contents: Contents
) -> Overview:
    directory, entries, walks = status.directory, status.entries, Walks(ctx.store)
    rows, board = Rows(ctx, directory, entries), TaskBoard(ctx, entries, status)
    return Overview(
        ctx,
        rows,
        SeatMap(ctx, directory, presence, presence.waiters),
        Strays(ctx, directory, entries, Backlog(ctx, directory, walks)),
        Flow(ctx, directory, presence.rooms, history, walks, rows),
        Detail(ctx, directory, entries, status, rows, board),
        Attention(ctx, directory, entries, rows, Dismissed(ctx)),
        board,
        contents,
    )
