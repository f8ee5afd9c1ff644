"""Writing entries, and following what becomes of them."""

from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.text import commits, runs
from tieline.doors.text.entries import header, literal, offered, plain
from tieline.doors.text.voice import Voice
from tieline.durations import spoken
from tieline.errors import TielineError
from tieline.rules import choices, names, text
from tieline.rules.authority import Kind
from tieline.services.mail.status import RECIPIENTS
from tieline.store import steps
from tieline_proto import node_pb2 as api


def sent(result: api.Sent, _: Voice) -> str:
    if not result.id:
        return f"Your {result.type} is kept."
    to = f" to {names.listed(result.to)}" if result.to else ""
    where = f"in {result.room}" if result.room else "directly"
    wakes = f" Wakes {names.listed(result.wakes)}." if result.wakes else ""
    carries = f"\nIt carries {commits.headline(result.commits)}." if result.HasField("commits") else ""
    verb = "Queued" if result.waits_for_agent else "Parked" if result.parked else "Sent"
    return f"{verb} {result.type} {result.id}{to} {where}.{wakes}{carries}"


def trace(result: api.Trace, _: Voice) -> str:
    rows = [_recipient(recipient) for recipient in result.recipients[:RECIPIENTS]]
    if len(result.recipients) > len(rows):
        rows.append(f"  And {len(result.recipients) - len(rows)} more, which --json lists.")
    return "\n".join(
        [_glimpse(result.entry), *(rows or ["  It reached no seat."]), *_erasure(result.erasure)]
    )


def board(result: api.Board, voice: Voice) -> str:
    blocks = [f"{result.summary}."] if result.summary else []
    blocks += map(runs.dialog, result.dialogs)
    blocks += [trace(ask, voice) for ask in result.asks]
    if result.owed:
        blocks += ["Waiting for your answer:", *map(_owed, result.owed)]
    if result.finished:
        blocks += ["Finished lately:", *map(finished, result.finished)]
    if result.more:
        blocks.append(
            f"In all there are {result.asks_total:,} of yours and {result.owed_total:,} that you owe. "
            "`tieline pending --page N` lists the later ones."
        )
    return "\n".join(blocks) or "You have no open ask, and owe no answer."


def _erasure(erasure: api.Erasure) -> list[str]:
    if not erasure.confirmed:
        return []
    rest = f" Not confirmed by {', '.join(erasure.unconfirmed)}." if erasure.unconfirmed else ""
    return [
        f"Erased on {', '.join(erasure.confirmed)}.{rest}",
        "Backups, saved files and whoever read it may still have it, so change any secret that it held.",
    ]


def finished(ask: api.Trace) -> str:
    """One line, as nothing of it needs doing."""
    answers = names.listed((f"{each.answer} from {each.seat}" for each in ask.recipients if each.answer), 3)
    words = literal(text.opening(ask.entry.tldr or ask.entry.text, 60))
    return f"  {ask.id} [{ask.outcome or ask.state}] {words}" + (f": see {answers}" if answers else "")


def _glimpse(view: api.Entry) -> str:
    return f"{header(view)}\n{text.quoted(text.opening(view.tldr or view.text, 160))}"


def _owed(view: api.Entry) -> str:
    how = "NUMBER" if choices.numbered(view.choices) else "CHOICE"
    step = [f"  `tieline reply {view.id} {how}`, or any other text"] if view.choices else []
    return "\n".join([_glimpse(view), *offered(view), *step])


def _recipient(recipient: api.Recipient) -> str:
    note = f" Note: {literal(recipient.note)}" if recipient.note else ""
    if note and recipient.HasField("note_age_seconds"):
        note += f", {spoken(recipient.note_age_seconds)} ago"
    note += runs.used(recipient)
    remote = ", remote" if recipient.evidence == "remote" else ""
    state = recipient.outcome or recipient.state
    return f"  {recipient.seat} [{state}{remote}]: {plain(recipient.explanation)}{note}"


def _who_sends(asked: api.SendRequest) -> Kind:
    """A token's holder may be anywhere, so it gets at no file of this machine."""
    return Kind.AGENT if asked.attach or asked.HasField("branch") or asked.reassign else Kind.TOKEN


def _note_refusal(on: Invocation, asked: api.SendRequest, error: TielineError) -> None:
    on.core.sending.refused(on.seat, asked, error)


def _pending(on: Invocation, page: int) -> api.Board:
    found = on.core.boards.pending(on.seat, page)
    if on.seat.name == names.OPERATOR:
        overview, attention = on.core.overview, on.core.overview.attention
        found.notices.extend(f"Check that you wanted this: {deed['reason']}" for deed in attention.deeds())
        found.dialogs.extend(on.core.on_call.dialogs.waiting() if on.caller.is_person() else ())
        listed = {dialog.seat for dialog in found.dialogs}
        stuck = [item["seat"] for item in attention.stuck(overview.seat_map.seats())]
        stuck = [seat for seat in stuck if seat["seat"] not in listed]
        found.notices.extend(f"{seat['seat']} is at a dialog. Answer it on {seat['host']}." for seat in stuck)
        if count := len(found.dialogs) + len(stuck):
            found.summary = f"{found.owed_total + count:,} waiting on you"
    return found


def _moves_files(asked: api.SendRequest) -> bool:
    return bool(asked.attach or asked.HasField("branch") or asked.replaces or asked.reassign)


def _withdraw(on: Invocation, asked: api.EntryRequest) -> api.Trace:
    filed = on.core.parking.released(on.seat, asked.id)
    on.core.asks.withdraw(on.seat, filed, erase=asked.erase)
    return steps.viewed(on.core.ctx.store, lambda: on.core.status.of(on.seat, filed.id))


def _working(on: Invocation, asked: api.WorkingRequest) -> api.Done:
    filed = on.core.entries.find(on.seat, asked.id)
    on.core.asks.working(on.seat, filed, asked.note)
    return api.Done(notices=[f"You have taken up {filed.id}. That woke nobody; your answer will."])


ROWS = (
    Method(
        "Send",
        Runs.CHANGE,
        lambda on, asked: on.core.sending.send(on.seat, asked, once=on.once),
        sent,
        _who_sends,
        about="re",
        long=_moves_files,
        on_refusal=_note_refusal,
    ),
    Method(
        "Reply",
        Runs.CHANGE,
        lambda on, asked: on.core.sending.send(on.seat, asked, reply=True, once=on.once),
        sent,
        _who_sends,
        about="re",
        long=_moves_files,
        on_refusal=_note_refusal,
    ),
    Method("Status", Runs.VIEW, lambda on, asked: on.core.status.of(on.seat, asked.id), trace),
    Method("Pending", Runs.VIEW, lambda on, _: _pending(on, 1), board),
    Method("PendingPage", Runs.VIEW, lambda on, asked: _pending(on, asked.page), board),
    Method("Withdraw", Runs.CHANGE, _withdraw, trace, long=True),
    Method("Working", Runs.CHANGE, _working, about="id"),
)
