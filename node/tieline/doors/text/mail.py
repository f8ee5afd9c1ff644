"""Entries, and what became of them."""

from tieline.doors.text.voice import Voice
from tieline.durations import spoken
from tieline.rules import entries, names, text
from tieline_proto import node_pb2 as api

_KINDS = {"ring": "CALL", "voicemail": "VOICEMAIL", "notice": "NOTICE"}


def plain(words: str) -> str:
    return text.safe(" ".join(words.split()))


def literal(words: str) -> str:
    """A peer's words inside a line of ours."""
    return '"{}"'.format(plain(words).replace('"', '\\"'))


def header(view: api.Entry) -> str:
    what = view.type if view.kind == "message" else _KINDS.get(view.kind, f"CALL {view.kind}")
    route = f"from {view.sender}" + (f" to {names.listed(view.to, 3)}" if view.to else "")
    facts = (
        f"in {view.room}" if view.room else "direct",
        f"{spoken(view.age_seconds)} ago",
        view.evidence == "remote" and "remote",
        view.state != "plain" and view.state,
        view.re and f"re {view.re}" + (f" ({view.re_state})" if view.re_state not in ("", "plain") else ""),
        view.replaces and f"replaces {view.replaces}",
        view.state in ("open", "plain") and view.expires_at and f"expires {view.expires_at[:19]}Z",
        view.sibling and "sibling (shares your working folder)",
        view.inherited and "inherited",
        view.redelivered and "redelivered after a restore",
    )
    return f"{what} {view.id} {route} [{', '.join(fact for fact in facts if fact)}]"


def entry(view: api.Entry, voice: Voice) -> str:
    lines = [header(view)]
    if view.copies:
        others = f"{view.copies} other seat{'s' * (view.copies > 1)}"
        lines.append(f"Warning: this text also went to {others}, and may not be meant for you.")
    if view.state in entries.STALE:
        by = f" by {view.replaced_by}" if view.state == "replaced" else ""
        lines.append(f"Warning: this is {view.state}{by}. Do not act on it.")
    if view.subject and view.kind in ("ring", "voicemail"):
        lines.append(f"Subject: {literal(view.subject)}")
    if view.tldr:
        lines.append(f"Summary: {literal(view.tldr)}")
    if view.text:
        lines.append(view.text if view.kind == "notice" else text.quoted(view.text))
    if view.clipped:
        lines.append(f"Clipped from {view.length:,} characters. The rest: {voice.show.format(id=view.id)}.")
    elif view.parts > 1:
        following = voice.part.format(id=view.id, part=view.part + 1)
        lines.append(f"Part {view.part} of {view.parts}." + f" Next: {following}." * (view.part < view.parts))
    for file in view.attachments:
        arriving = f", {file.arrived:,} here so far" if file.arrived < file.size else ""
        lines.append(f"Attached: {literal(file.name)} ({file.size:,} bytes{arriving}).")
    if view.attachments:
        lines.append(f"To write the files out: {voice.save.format(id=view.id)}.")
    if view.kind == "ring" and view.state == "open" and view.wakes:
        lines.append(f"It is ringing: {voice.answer_call}.")
    return "\n".join(lines)


def inbox(page: api.Entries, voice: Voice) -> str:
    if not page.entries:
        return "Nothing unread."
    blocks = [entry(view, voice) for view in page.entries]
    if (last := page.entries[-1]).part < last.parts and not last.clipped:
        # The inbox itself brings the next part, and marks the entry read after the last.
        blocks[-1] = entry(last, voice._replace(part=voice.inbox.replace("{", "{{").replace("}", "}}")))
    if page.remaining:
        blocks.append(f"{page.remaining} more unread: {voice.inbox}.")
    return "\n\n".join(blocks)


def history(page: api.Entries, voice: Voice) -> str:
    return "\n\n".join(entry(view, voice) for view in page.entries) or "No entries."


def sent(result: api.Sent, _: Voice) -> str:
    to = f" to {names.listed(result.to)}" if result.to else ""
    where = f"in {result.room}" if result.room else "directly"
    wakes = f" Wakes {names.listed(result.wakes)}." if result.wakes else ""
    return f"{'Parked' if result.parked else 'Sent'} {result.type} {result.id}{to} {where}.{wakes}"


def trace(result: api.Trace, _: Voice) -> str:
    rows = [_recipient(recipient) for recipient in result.recipients[:40]]
    if len(result.recipients) > len(rows):
        rows.append(f"  And {len(result.recipients) - len(rows)} more, which --json lists.")
    return "\n".join([_glimpse(result.entry), *(rows or ["  It reached no seat."])])


def board(result: api.Board, voice: Voice) -> str:
    blocks = [f"{result.summary}."] if result.summary else []
    blocks += [trace(ask, voice) for ask in result.asks]
    if result.owed:
        blocks += ["Waiting for your answer:", *map(_glimpse, result.owed)]
    if result.more:
        blocks.append("There are older open asks than these.")
    return "\n".join(blocks) or "You have no open ask, and owe no answer."


def saved(result: api.Saved, _: Voice) -> str:
    return "\n".join(map(text.safe, result.files))


def _glimpse(view: api.Entry) -> str:
    return f"{header(view)}\n{text.quoted(text.opening(view.tldr or view.text, 160))}"


def _recipient(recipient: api.Recipient) -> str:
    note = f" Note: {literal(recipient.note)}" if recipient.note else ""
    if note and recipient.HasField("note_age_seconds"):
        note += f", {spoken(recipient.note_age_seconds)} ago"
    remote = ", remote" if recipient.evidence == "remote" else ""
    return f"  {recipient.seat} [{recipient.state}{remote}]: {plain(recipient.explanation)}{note}"
