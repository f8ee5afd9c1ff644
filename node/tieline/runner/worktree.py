"""A request's own worktree and branch. Everything here blocks, and may be done again after a crash."""

import os
import shlex
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from tieline.git import history
from tieline.git.program import Git, GitFailed
from tieline.harnesses import RUN_VARIABLE
from tieline.rules import permits
from tieline.runner.faults import GaveUp
from tieline.runner.notes import Notes


class Worktree:
    def __init__(self, repository: str, folder: str, seat: str, key: str, notes: Notes) -> None:
        self.folder, self._seat, self._notes = folder, seat, notes
        self.branch = f"tieline/{seat.partition('#')[2]}"
        self._main, self._git = Git(repository, {RUN_VARIABLE: key}), Git(folder, {RUN_VARIABLE: key})

    @property
    def exists(self) -> bool:
        """Also if the owner has made it again, to take the session into a terminal."""
        return not self._notes.is_half_made and os.path.exists(os.path.join(self.folder, ".git"))

    def tip(self) -> str:
        """Empty before the branch is made."""
        return self._main.maybe("rev-parse", "--quiet", "--verify", f"refs/heads/{self.branch}") or ""

    def default_base(self) -> tuple[str, str]:
        """The default branch's commit and name."""
        ref = history.trunk(self._main) or ""
        return history.resolve(self._main, ref), history.branch_of(self._main, ref) or "HEAD"

    def changed_settings(self, commit: str, settings: Collection[str]) -> str:
        """How harnesses' settings in `commit` differ from the owner's own, as a diff."""
        owners = self.default_base()[0]
        fork = self._main.maybe("merge-base", owners, commit) or owners
        changed = set(history.changed_paths(self._main, fork, commit))
        for known in (owners, "HEAD"):
            with suppress(GitFailed):
                changed &= set(history.changed_paths(self._main, known, commit))
        if not (paths := sorted(path for path in changed if permits.is_setting(path, settings))):
            return ""
        plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "--full-index")
        diff = self._main.run("--literal-pathspecs", "diff", *plain, fork, commit, "--", *paths)
        return diff.decode(errors="replace") or "\n".join(paths)

    def check_out(self, commit: str) -> None:
        self._discard()
        self._unlock(self._main, f"refs/heads/{self.branch}.lock")
        self._main.run("worktree", "add", "--force", "--force", "-B", self.branch, self.folder, commit)
        self._notes.is_half_made = False
        self._notes.save()

    def merge(self, commit: str) -> None:
        self.commit("Keep unfinished work")
        try:
            self._as_author().run("merge", "--no-edit", "--no-gpg-sign", "--ff", commit)
        except GitFailed:
            self._git.maybe("merge", "--abort")
            raise GaveUp(
                f"Its commits do not merge with {self.branch}. Fetch the last answer, and build on that."
            ) from None

    def changes(self) -> list[str]:
        """What is not committed, but for what `--setup` or `--check` left and nobody has touched since."""
        if self._notes.is_in_command:
            self.note_litter()
        return [path for path in self._dirty() if self._notes.litter.get(path) != self._stamp(path)]

    def note_litter(self) -> None:
        self._notes.litter = {path: self._stamp(path) for path in self._dirty()}
        self._notes.is_in_command = False
        self._notes.save()

    def commit(self, subject: str) -> str:
        """Commits what the agent left, on whatever it had checked out, and returns the branch's new tip."""
        self._unlock(self._git, "index.lock", "HEAD.lock", f"refs/heads/{self.branch}.lock")
        if changes := self.changes():
            listed = b"".join(os.fsencode(path.removesuffix("/")) + b"\0" for path in changes)
            self._git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=listed)
            if self._git.maybe("diff", "--cached", "--quiet") is None:
                message = f"{subject}\n\nLeft uncommitted by {self._seat}.".encode(errors="replace")
                self._as_author().run("commit", "--quiet", "--no-gpg-sign", "--file=-", given=message)
        head = history.resolve(self._git, "")
        self._git.run("update-ref", f"refs/heads/{self.branch}", head)
        return head

    def remove(self) -> bool:
        """Only if all its work has gone out. Its commits stay, for an asker that lacks their base."""
        gone_out = (self._notes.sent, self._notes.sending, self._notes.base)
        if self.exists and (self.changes() or history.resolve(self._git, "") not in gone_out):
            return False
        self._discard()
        self._notes.is_half_made = False
        self._notes.save()
        return True

    def way_in(self) -> str:
        """A shell command that enters it, and first makes it again if it has been removed."""
        again = shlex.join(["git", "-C", self._main.folder, "worktree", "add", self.folder, self.branch])
        return f"test -d {shlex.quote(self.folder)} || {again}; cd {shlex.quote(self.folder)}"

    def _discard(self) -> None:
        self._notes.is_half_made, self._notes.litter = True, {}
        self._notes.is_set_up = self._notes.is_in_command = False
        self._notes.save()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._main.maybe("worktree", "remove", "--force", "--force", self.folder)

    def _dirty(self) -> list[str]:
        listed = self._git.run("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return [os.fsdecode(row[3:]) for row in listed.split(b"\0")[:-1]]

    def _stamp(self, path: str) -> list[int]:
        try:
            found = os.lstat(os.path.join(self.folder, path))
        except OSError:
            return []
        return [found.st_size, found.st_mtime_ns]

    def _as_author(self) -> Git:
        """The owner, or where git knows no owner, the seat."""
        if self._git.maybe("var", "GIT_AUTHOR_IDENT") and self._git.maybe("config", "user.email"):
            return self._git
        who = {"NAME": self._seat, "EMAIL": "agent@tieline.invalid"}
        named = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
        return Git(self.folder, {**self._git.variables, **named})

    @staticmethod
    def _unlock(git: Git, *names: str) -> None:
        """These are this run's alone, so a lock on one was left by a git that was killed."""
        for name in names:
            Path(git.path(name)).unlink(missing_ok=True)
