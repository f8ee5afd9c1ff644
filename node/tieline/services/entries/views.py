"""An entry as one reader sees it now."""

from dataclasses import dataclass

from tieline import limits
from tieline.errors import Invalid
from tieline.rules import commits, entries, names, text
from tieline.rules.waking import Wake
from tieline.services.context import Context
from tieline.services.entries.attachments import Attachments
from tieline.services.entries.index import Entries
from tieline.services.seats.directory import Directory
from tieline.store.entries import Filed
from tieline.store.inbox import Letter
from tieline.store.seats import Seat
from tieline_proto import node_pb2 as api
from tieline_proto.events_pb2 import Entry


@dataclass
class Views:
    ctx: Context
    directory: Directory
    entries: Entries
    attachments: Attachments

    def entry(self, reader: Seat, filed: Filed, letter: Letter | None = None) -> api.Entry:
        body, state = self.entries.body(filed), self.entries.state(filed)
        letter = letter or self.entries.letter(filed, reader)
        parent = self.ctx.tables.entries.get(filed.re)
        same_project = filed.seat.startswith(f"{reader.project}#") and filed.seat != reader.name
        return api.Entry(
            id=filed.id,
            ts=entries.stamp(filed.written_at),
            sender=self.directory.name(filed.sender),
            to=[self.directory.name(place) for place in self.entries.addressees(filed.author, body)],
            type=filed.type,
            kind=filed.kind,
            room=filed.room,
            re=filed.re,
            re_state=self.entries.state(parent) if parent else None,
            thread=filed.thread or filed.id,
            text=body.text,
            length=len(body.text),
            part=1,
            parts=1,
            tldr=body.tldr or None,
            choices=body.choices,
            subject=body.call.subject or None,
            wakes=bool(
                letter and letter.wake not in (Wake.SPARED, Wake.WAITING) and state not in entries.STALE
            ),
            sibling=bool(same_project and filed.folder and filed.folder == reader.folder),
            copies=filed.copies,
            state=state,
            replaces=body.replaces or None,
            replaced_by=filed.replaced_by,
            expires_at=None if filed.expires_at is None else entries.stamp(filed.expires_at),
            evidence="remote" if filed.author or names.is_job(filed.seat) else "local",
            received_at=entries.stamp(filed.received_at),
            age_seconds=min(max(0, int(self.ctx.now() - filed.dated)), 2**32 - 1),
            attachments=[
                api.Attachment(name=file.name, size=file.size, arrived=self.attachments.arrived(file))
                for file in commits.files_of(body)
            ],
            commits=commits_of(body),
            outcome=filed.outcome or None,
            for_others=bool(body.to and letter and not letter.meant),
            routine=bool(filed.routine),
            inherited=bool(letter and letter.inherited),
            redelivered=bool(filed.redelivered),
        )


def commits_of(entry: Entry) -> api.Commits | None:
    if not entry.HasField("commits"):
        return None
    told = entry.commits
    return api.Commits(
        commit=told.commit,
        branch=told.branch or None,
        count=told.count,
        subjects=told.subjects,
        files=told.files,
        changed=told.changed,
        insertions=told.insertions,
        deletions=told.deletions,
        bytes=sum(part.size for part in commits.bundle_of(entry)),
    )


def clip(view: api.Entry, most: int = limits.CLIP) -> api.Entry:
    if len(view.text) > most:
        view.text, view.clipped = view.text[:most], True
    return view


def cut_to_part(view: api.Entry, part: int) -> api.Entry:
    pieces = text.parts(view.text)
    if part > len(pieces):
        raise Invalid(f"Entry {view.id} has {len(pieces)} part(s). Ask for one from 1 to {len(pieces)}.")
    view.text, view.part, view.parts = pieces[part - 1], part, len(pieces)
    return view


def size(view: api.Entry) -> int:
    """How much of one answer to an agent the entry takes."""
    listed = [view.commits.branch, *view.commits.subjects, *view.commits.files]
    carried = limits.ENTRY_OVERHEAD + text.shown_length("\n".join(listed)) if view.HasField("commits") else 0
    short = len(view.tldr) + len(view.subject) + text.shown_length("\n".join(view.choices))
    return limits.ENTRY_OVERHEAD + text.shown_length(view.text) + short + carried
