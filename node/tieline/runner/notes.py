"""What a run's next runner must know of its working folder, kept in a file beside its log."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tieline import disk


@dataclass
class Notes:
    path: str
    base: str = ""  # The commit that the work builds on.
    base_name: str = ""
    sent: str = ""  # The last commit that went out with an answer.
    sending: str = ""  # One that may have gone out, if a runner died just then.
    is_half_made: bool = False  # The worktree is being made or removed, so it holds nobody's work.
    is_set_up: bool = False
    is_in_command: bool = False  # `--setup` or `--check` has begun, and what it left is not noted yet.
    taken: list[str] = field(default_factory=list)  # The asks whose commits are in the branch.
    # Files that `--setup` or `--check` left, each with its size and time then. They are not the agent's work.
    litter: dict[str, list[int]] = field(default_factory=dict)
    approved: list[str] = field(default_factory=list)  # Digests of what the person allowed for this task.
    denied: list[str] = field(default_factory=list)  # What the next answer must say was not allowed.

    @classmethod
    def load(cls, path: str) -> "Notes":
        try:
            return cls(**json.loads(Path(path).read_bytes()) | {"path": path})
        except FileNotFoundError:
            return cls(path)

    def save(self) -> None:
        disk.replace(self.path, json.dumps(asdict(self)).encode())
