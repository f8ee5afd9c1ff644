"""The real hook and the real MCP bridge, driven as a harness drives them."""

import itertools
import json
import shlex
import shutil
import subprocess

from tests.support.machines import until


class Bridge:
    """`tieline mcp` on pipes, after the handshake."""

    def __init__(self, shell, *arguments, **variables):
        self.process = shell.spawn("mcp", *arguments, env=variables, stdin=subprocess.PIPE)
        self._numbers = itertools.count(1)
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        self.hello = self.request("initialize", **hello)
        self.write({"method": "notifications/initialized"})

    def write(self, message):
        line = message if isinstance(message, str) else json.dumps({"jsonrpc": "2.0", **message})
        print(line, file=self.process.stdin, flush=True)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def request(self, method, **params):
        self.write({"id": (number := next(self._numbers)), "method": method, "params": params})
        answer = self.read()
        assert answer["id"] == number and "result" in answer, answer
        return answer["result"]

    def begin(self, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        self.write({"id": (number := next(self._numbers)), "method": "tools/call", "params": params})
        return number

    def use(self, tool, *, meta=None, refused=False, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments, _meta=meta or {})
        assert result.get("isError", False) == refused, result
        return result["content"][0]["text"]

    def refuses(self, tool, **arguments):
        return self.use(tool, refused=True, **arguments)


class Session:
    """The hooks of one Claude Code session. A sleeping process stands for the program."""

    def __init__(self, machine, session_id, **variables):
        self.machine, self.id = machine, session_id
        self.process = machine.lab.start(["sleep", "600"])
        self.variables = {"CLAUDE_PID": str(self.process.pid), **variables}
        self.greeting = self.context("SessionStart", source="startup")
        self.name = self.json("whoami")["seat"]

    @property
    def env(self):
        return {**self.variables, "CLAUDE_CODE_SESSION_ID": self.id}

    def event(self, name, **fields):
        return json.dumps(
            {"session_id": self.id, "cwd": str(self.machine.cwd), "hook_event_name": name, **fields}
        )

    def hook(self, name, **fields):
        done = self.machine.run("hook", "claude", stdin=self.event(name, **fields), env=self.env)
        assert not done.stderr
        return json.loads(done.stdout) if done.stdout else None

    def context(self, name, **fields):
        output = self.hook(name, **fields)
        return output and output["hookSpecificOutput"]["additionalContext"]

    def waiter(self):
        waiting = self.machine.spawn("hook", "claude", "--wait", env=self.env, stdin=subprocess.PIPE)
        with waiting.stdin:
            waiting.stdin.write(self.event("Stop"))
        until(lambda: self.seat()["wakeable"], "the waiting hook")
        return waiting

    def json(self, *arguments, **options):
        return self.machine.json(*arguments, env=self.env, **options)

    def seat(self):
        return self.machine.operator().seats(all=True)[self.name]


class Host:
    """A harness that runs many sessions in one process. A shell under its name stands for it."""

    def __init__(self, machine, name, subcommand):
        self.machine, self.name = machine, name
        program = machine.root / name
        if not program.exists():
            program.symlink_to(shutil.which("bash"))
        (machine.cwd / subcommand).write_text('while read -r line; do eval "$line"; echo; done')
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = machine.lab.start([program, subcommand], env=machine.env, cwd=machine.cwd, **pipes)

    def json(self, command):
        print(command, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline().strip() or "null")

    def hook(self, session, name, **fields):
        event = json.dumps({"session_id": session, "hook_event_name": name, **fields})
        return self.json(f"tieline hook {self.name} <<< {shlex.quote(event)}")

    def seat(self, session, name, **fields):
        """The seat that a start is told of."""
        greeting = self.hook(session, name, **fields)["hookSpecificOutput"]["additionalContext"]
        return greeting.split()[4]
