"""An entry in words."""

from tieline import limits, pace
from tieline.doors.text import commits
from tieline.doors.text.voice import Voice
from tieline.durations import spoken
from tieline.rules import choices, entries, names, text
from tieline_proto import node_pb2 as api

_KINDS = {"ring": "CALL", "voicemail": "VOICEMAIL", "notice": "NOTICE"}


def plain(words: str) -> str:
    return text.safe(" ".join(words.split()))


literal = text.literal


def header(view: api.Entry) -> str:
    pace.pause()
    what = view.type if view.kind == "message" else _KINDS.get(view.kind, f"CALL {view.kind}")
    route = f"from {view.sender}" + (f" to {names.listed(view.to, 3)}" if view.to else "")
    facts = (
        view.outcome and f"outcome {view.outcome}",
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


def aside(view: api.Entry) -> str:
    """For a reader that it is not addressed to, and that can `show` it if it cares."""
    pace.pause()
    return f"Not for you: {view.type} {view.id} from {view.sender} to {names.listed(view.to, 1)}"


def offered(view: api.Entry) -> list[str]:
    numbered = choices.numbered(view.choices)
    if numbered:
        return [f"  {number}. {literal(choice)}" for number, choice in numbered.items()]
    return [f"  - {literal(choice)}" for choice in view.choices]


def entry(view: api.Entry, voice: Voice) -> str:
    lines = [header(view)]
    if view.copies:
        at_least = "at least " * (view.copies >= limits.TWINS)
        others = f"{at_least}{view.copies} other seat{'s' * (view.copies > 1)}"
        lines.append(f"Warning: this text also went to {others}, and may not be meant for you.")
    if view.state == "revoked":
        lines.append("Warning: the machine that sent this has been revoked. Do not act on it.")
    elif view.state in entries.STALE:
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
    lines += offered(view)
    for file in view.attachments:
        arriving = f", {file.arrived:,} here so far" if file.arrived < file.size else ""
        lines.append(f"Attached: {literal(file.name)} ({file.size:,} bytes{arriving}).")
    if view.attachments:
        lines.append(f"To write the files out: {voice.save.format(id=view.id)}.")
    if view.HasField("commits"):
        lines += [commits.listing(view.commits), f"To get them: {voice.fetch.format(id=view.id)}."]
    if view.kind == "ring" and view.state == "open" and view.wakes:
        lines.append(f"It is ringing: {voice.answer_call}.")
    return "\n".join(lines)
