"""Reading entries, and waiting for them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tieline import durations
from tieline.doors.methods.row import Invocation, Method, Runs
from tieline.doors.text.entries import aside, entry
from tieline.doors.text.voice import Voice
from tieline.durations import spoken
from tieline.errors import Conflict, Forbidden, TimedOut
from tieline.rules import names, text
from tieline.rules.authority import Kind
from tieline.services.wake import person
from tieline.store import steps
from tieline_proto import node_pb2 as api


def inbox(page: api.Entries, voice: Voice) -> str:
    if not page.entries:
        return f"{page.remaining} unread are with another reader." if page.remaining else "Nothing unread."
    blocks = [entry(view, voice) for view in page.entries if not view.for_others]
    if asides := [aside(view) for view in page.entries if view.for_others]:
        blocks.append("\n".join(asides))
    elif (last := page.entries[-1]).part < last.parts and not last.clipped:
        # The inbox itself brings the next part, and marks the entry read after the last.
        blocks[-1] = entry(last, voice._replace(part=voice.inbox.replace("{", "{{").replace("}", "}}")))
    if page.remaining:
        blocks.append(f"{page.remaining} more unread: {voice.inbox}.")
    return "\n\n".join(blocks)


def history(page: api.Entries, voice: Voice) -> str:
    return "\n\n".join(entry(view, voice) for view in page.entries) or "No entries."


def saved(result: api.Saved, _: Voice) -> str:
    return "\n".join(map(text.safe, result.files))


def _inbox(on: Invocation, asked: api.InboxRequest) -> api.Entries:
    if asked.peek or not on.seat.unread or not on.caller.is_subagent():
        return on.core.inbox.read(on.seat, asked)
    page = on.core.inbox.read(
        on.seat, api.InboxRequest(limit=asked.limit, skip=asked.skip, whole=asked.whole, peek=True)
    )
    page.notices.append("You are a subagent: this mail is your parent's, and stays unread for it.")
    return page


def _mark_read(on: Invocation, asked: api.MarkReadRequest) -> api.Done:
    return api.Done() if on.caller.is_subagent() else on.core.inbox.mark_read(on.seat, asked)


def _unread(on: Invocation, asked: api.UnreadRequest) -> api.Entries:
    if asked.count and on.caller.is_subagent():
        return _inbox(on, api.InboxRequest())
    return on.core.inbox.put_back(on.seat, asked)


async def _save(on: Invocation, asked: api.SaveRequest) -> api.Saved:
    await on.core.wants.complete(filed := on.core.entries.find(on.seat, asked.id))
    body = on.core.entries.body(filed)
    files = await steps.write(on.core.ctx.store, lambda: on.core.attachments.save(body, asked.folder))
    return api.Saved(files=files)


async def _wait(on: Invocation, asked: api.WaitRequest) -> AsyncGenerator[api.Wakeup]:
    if on.caller.is_subagent():
        raise Forbidden("A subagent may not take its parent's wake-ups. Wait only for the answer to an ask.")
    name, timeout, woken = on.seat.name, durations.checked(asked.timeout), False
    if name == names.OPERATOR:
        wakeups = person.listen(on.core.waking.views, on.seat, timeout)
    else:
        wakeups = on.core.waking.listen(name, mid_turn=asked.mid_turn, timeout=timeout)
    async with aclosing(wakeups):
        async for wakeup in wakeups:
            woken = True
            yield wakeup
            if asked.once:
                return
    seat = on.core.seats.get(name)
    if seat is None or seat.liveness == "gone":
        raise Conflict(f"The session of {name} has ended, so nothing more wakes it. Its mail is kept.")
    if not woken:
        unread = f" {seat.unread} unread wait in your inbox." if seat.unread else ""
        raise TimedOut(f"Nothing woke you in {spoken(timeout)}.{unread}")


ROWS = (
    Method("Inbox", Runs.CHANGE, _inbox, inbox, long=True),
    Method("MarkRead", Runs.CHANGE, _mark_read, long=True),
    Method("Unread", Runs.CHANGE, _unread, inbox, long=True),
    Method("History", Runs.VIEW, lambda on, asked: on.core.history.latest(on.seat, asked), history),
    Method("Search", Runs.STEPS, lambda on, asked: on.core.history.search(on.seat, asked), history),
    Method("Show", Runs.VIEW, lambda on, asked: on.core.history.show(on.seat, asked), entry, about="id"),
    Method("Save", Runs.STEPS, _save, saved, Kind.AGENT, about="id", once=True),
    Method(
        "AwaitAnswer",
        Runs.STEPS,
        lambda on, asked: on.core.inbox.await_answer(on.seat, asked),
        entry,
        waits=True,
    ),
    Method("Wait", Runs.STEPS, _wait, lambda wakeup, _: wakeup.doorbell),
)
