"""One row for each harness: its name and its variables. All else about it is in `harness/adapters/`.

Every client loads this, a hook on each turn, so it imports nothing.
"""

# Set for an agent that a runner drives. The runner holds its seat and wakes it, so its hooks do nothing.
RUN_VARIABLE = "TIELINE_RUN"


class Variables:
    """What a harness sets for the programs that it starts. An empty name means that it sets none."""

    def __init__(
        self,
        shell: str,
        *,
        pid: str = "",
        folder: str = "",
        inbox: str = "",
        mark: str = "",
        others: tuple[str, ...] = (),
        has_unreported_ids: bool = False,
    ) -> None:
        self.shell = shell  # Marks the harness's shell. As a rule it holds the session id.
        self.pid = pid  # The harness's process id.
        self.folder = folder  # The folder that it started in.
        self.inbox = inbox  # A socket on which its MCP server can start a turn.
        self.marks = (shell, mark) if mark else (shell,)  # Each shows that a command is an agent's.
        self.has_unreported_ids = has_unreported_ids  # A subagent's shell has an id that is no session's.
        self.for_the_node = tuple(name for name in (*self.marks, pid, folder, *others) if name)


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
    # tieline's extension sets the last two.
    "pi": Variables("PI_SESSION_ID", pid="PI_TIELINE_PID", others=("PI_TIELINE_MODE",)),
    "copilot": Variables(
        "COPILOT_AGENT_SESSION_ID",
        pid="COPILOT_EXTENSION_PARENT_PID",
        folder="COPILOT_PROJECT_DIR",
        has_unreported_ids=True,
    ),
    "qwen": Variables(
        "QWEN_CODE_SESSION_ID",
        folder="QWEN_PROJECT_DIR",
        inbox="QWEN_CODE_MESSAGING_SOCKET",
        others=("QWEN_CODE_AGENT_ID",),
    ),
    "cursor": Variables("CURSOR_CONVERSATION_ID", folder="CURSOR_PROJECT_DIR", mark="CURSOR_AGENT"),
}
