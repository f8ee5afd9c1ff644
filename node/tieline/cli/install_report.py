"""Carries out an install or an uninstall a harness at a time, and tells what it did."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tieline.cli import frame
from tieline.cli.frame import Arguments, Json
from tieline.harness.adapters.base import Adapter
from tieline.harness.install import files, setup
from tieline.harness.install.setup import Change
from tieline.rules.text import safe

_Copies = dict[Path, Path | None]


@dataclass
class Report:
    args: Arguments
    chosen: Sequence[Adapter]
    installing: bool
    keeps_copies: bool = True
    has_changed: bool = False
    steps: list[str] = field(default_factory=list)
    _changes: dict[Path, Json] = field(default_factory=dict)  # A file that harnesses share is told of once.
    _skipped: list[str] = field(default_factory=list)
    _lines: list[str] = field(default_factory=list)

    def carry_out(self, plan: Callable[[Adapter], list[Change]]) -> list[Adapter]:
        """Returns the harnesses that were not skipped. A file that cannot be parsed stops them all."""
        for adapter in self.chosen:
            with suppress(files.Uneditable):
                plan(adapter)
        for adapter in self.chosen:
            try:
                changes, copies = self._make(partial(plan, adapter))
            except files.Uneditable as error:
                self._skip(adapter, error)
            else:
                for change in changes:
                    self._tell(adapter, change, copies.get(change.real) if self.keeps_copies else None)
        return [adapter for adapter in self.chosen if adapter.name not in self._skipped]

    def _make(self, plan: Callable[[], list[Change]], attempts: int = 3) -> tuple[list[Change], _Copies]:
        changes = plan()  # Anew, as harnesses share files.
        setup.check_writable(changes)
        try:
            return changes, {} if self.args.dry_run else setup.apply(changes, installing=self.installing)
        except setup.Overtaken:
            if attempts == 1:
                raise
            return self._make(plan, attempts - 1)

    def show(self) -> int:
        result = {
            "harnesses": [adapter.name for adapter in self.chosen],
            "changes": list(self._changes.values()),
            "skipped": self._skipped,
            "steps": self.steps,
            "dry_run": self.args.dry_run,
        }
        parts = ["\n".join(self._lines), "\n".join(self.steps)]
        if self.args.dry_run:
            parts.append("This was a dry run: nothing was written.")
        words = "\n\n".join(part for part in parts if part) or "No harness has anything of tieline's."
        frame.show(self.args, result, safe(words))
        if self._skipped:
            print(
                f"tieline: Skipped {', '.join(self._skipped)}. See what to change by hand.", file=sys.stderr
            )
        return 1 if self._skipped else 0

    def _tell(self, adapter: Adapter, change: Change, copy: Path | None) -> None:
        file, action = change.file, change.action
        is_worth_a_line = action != "unchanged" or (self.installing and not file.is_incidental)
        if change.real in self._changes or not is_worth_a_line:
            return
        self.has_changed |= change.before != change.after
        self._changes[change.real] = {
            "harness": adapter.name,
            "path": str(file.path),
            "purpose": file.purpose,
            "action": action,
            "backup": copy and str(copy),
        }
        edited = ", which you have edited" if change.is_edited else ""
        self._lines.append(f"{adapter.name:9}{action:10}{file.path} ({file.purpose}{edited})")
        if copy:
            self._lines.append(f"{'':19}copy: {copy}")
        if self.args.dry_run and self.installing and isinstance(file, files.SettingsFile):
            self._lines += [f"+{line}" for line in file.excerpt(change.before).splitlines()]

    def _skip(self, adapter: Adapter, error: files.Uneditable) -> None:
        self._skipped.append(adapter.name)
        self._lines.append(f"{adapter.name:9}{'skipped':10}{error}")
        self.steps.append(f"Nothing was changed for {adapter.title}. {error}")
        for file, data in error.files:
            if self.installing:
                self.steps.append(
                    f"Add this to {file.path} by hand, and install again:\n{file.excerpt(data)}"
                )
            else:
                self.steps.append(f"Take tieline's part of {file.path} out by hand, and uninstall again.")
