"""An entry's commits in words. Their subjects, file names and branch are a peer's words."""

from tieline.rules import text
from tieline_proto import node_pb2 as api


def headline(commits: api.Commits) -> str:
    count = f"{commits.count:,} commit{'s' * (commits.count != 1)}"
    files = f"{commits.changed:,} file{'s' * (commits.changed != 1)} changed"
    return f"{count} up to {commits.commit[:12]}: {files}, +{commits.insertions:,} -{commits.deletions:,}"


def listing(commits: api.Commits) -> str:
    rows = [f"on {commits.branch}"] if commits.branch else []
    rows += [f"* {subject}" for subject in commits.subjects]
    rows += _more(commits.count - len(commits.subjects), "commits")
    rows += [f"  {file}" for file in commits.files]
    rows += _more(commits.changed - len(commits.files), "files")
    quoted = (text.quoted(row.replace("\n", " ").replace("\r", " ")) for row in rows)
    return "\n".join([f"Carries {headline(commits)}.", *quoted])


def _more(count: int, what: str) -> list[str]:
    return [f"  and {count:,} more {what}"] if count > 0 else []
