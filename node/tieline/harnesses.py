"""One row for each harness: its name and its variables. All else about it is in `harness/adapters/`.

Every client loads this, a hook on each turn, so it imports nothing.
"""

# Set for an agent that a runner drives. The runner holds its seat and wakes it, so its hooks do nothing.
RUN_VARIABLE = "TIELINE_RUN"


class Variables:
    """What a harness sets for the programs that it starts. An empty name means that it sets none."""

    def __init__(
        self, shell: str, *, pid: str = "", folder: str = "", inbox: str = "", others: tuple[str, ...] = ()
    ) -> None:
        self.shell = shell  # Marks the harness's shell. As a rule it holds the session id.
        self.pid = pid  # The harness's process id.
        self.folder = folder  # The folder that it started in.
        self.inbox = inbox  # A socket on which its MCP server can start a turn.
        self.for_the_node = tuple(name for name in (shell, pid, folder, *others) if name)


HARNESSES = {
    "claude": Variables(
        "CLAUDE_CODE_SESSION_ID",
        pid="CLAUDE_PID",
        folder="CLAUDE_PROJECT_DIR",
        inbox="CLAUDE_CODE_MESSAGING_SOCKET",
        others=("CLAUDE_CODE_SESSION_ATTENDED",),
    ),
    "codex": Variables("CODEX_SESSION_ID", others=("CODEX_THREAD_ID",)),
    "gemini": Variables("GEMINI_CLI"),
    "opencode": Variables("OPENCODE_SESSION_ID", others=("OPENCODE_SUBAGENT",)),
}
