"""Commits on an entry: what a peer may say of them, and why the rest of their history may not come."""

import re
from enum import StrEnum

from tieline import limits
from tieline.rules import names
from tieline_proto.events_pb2 import Attachment, Entry, Lack, Rest

BUNDLE_NAME = "commits.bundle"

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_ABBREVIATION = re.compile(r"[0-9a-f]{12,64}")


class Refusal(StrEnum):
    GONE = "gone"
    UNRELATED = "unrelated"
    SHALLOW = "shallow"
    TOO_LARGE = "too_large"
    LFS = "lfs"
    NOT_SHARED = "not_shared"


def is_commit(text: str) -> bool:
    return _COMMIT.fullmatch(text) is not None


def is_abbreviation(text: str) -> bool:
    return _ABBREVIATION.fullmatch(text) is not None


def ref_of(entry_id: str) -> str:
    """Named by the entry, as a branch's name is its sender's choice."""
    return f"refs/tieline/{entry_id}"


def is_well_formed(entry: Entry) -> bool:
    if not entry.HasField("commits"):
        return True
    told = entry.commits
    return (
        all(map(is_commit, [told.commit, *told.bases]))
        and all(map(is_commit, filter(None, [told.root, told.since])))
        and len(told.bases) <= limits.BASES
        and told.parts <= len(entry.attachments)
        and bool(told.parts or told.bases)
        and max(len(told.subjects), len(told.files)) <= limits.SUBJECTS
        and all(len(line) <= limits.LINE for line in (told.branch, *told.subjects, *told.files))
    )


def bundle_of(entry: Entry) -> list[Attachment]:
    return list(entry.attachments[len(entry.attachments) - entry.commits.parts :])


def files_of(entry: Entry) -> list[Attachment]:
    """Its attachments, apart from the bundle."""
    return list(entry.attachments[: len(entry.attachments) - entry.commits.parts])


def is_sound_lack(lack: Lack) -> bool:
    listed = [*lack.has, *lack.missing]
    return (
        names.is_entry_id(lack.entry)
        and len(listed) <= 2 * limits.LACK_SAMPLE
        and all(map(is_commit, listed))
    )


def is_sound_rest(rest: Rest) -> bool:
    """Its parts are checked as any attachments are."""
    return len(rest.lack) <= limits.NAME and (
        rest.refusal in list(Refusal) if rest.refusal else bool(rest.parts)
    )
