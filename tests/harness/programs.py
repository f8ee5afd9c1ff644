"""The real harnesses, each set up as a new user would have it and pointed at the scripted model."""

import itertools
import time

from tests.harness.model import Use
from tests.harness.sandbox import HARNESSES, until
from tests.support.needs import lacking

_windows = itertools.count()


class Program:
    name: str
    ready: str
    dialog: str
    flags = launcher = ()

    def __init__(self, user, project):
        if not (HARNESSES / self.name).exists():
            lacking(f"{self.name} is not installed: run .ci/harnesses")
        self.user, self.project, self.folder = user, project, user.project(project)
        self.script, url = user.sandbox.model.add()
        self.will, self.requests = self.script.will, self.script.requests
        self.env = self.configure(url)
        user.tieline("install", self.name)

    def start(self, *flags):
        """Opens the harness in a terminal, the usual way."""
        self.window = f"w{next(_windows)}"
        variables = [f"{name}={value}" for name, value in self.env.items()]
        session = ["new-session", "-d", "-s", self.window, "-x", "160", "-y", "50", "-c", self.folder]
        self.user.tmux(*session, "env", *variables, *self.launcher, self.name, *self.flags, *flags)
        self.user.tmux("set-option", "-t", self.window, "remain-on-exit", "on")
        self.settle()
        return self

    def settle(self):
        self.shows(self.ready)

    def screen(self):
        return self.user.tmux("capture-pane", "-p", "-t", self.window)

    def shows(self, text):
        self.until(lambda: text in self.screen(), repr(text))

    def until(self, condition, what):
        return until(condition, lambda: f"{what} in {self.name}, which shows:\n{self.screen()}")

    def kill(self):
        """SIGKILL for the terminal's own process, which leaves its children behind."""
        pid = self.user.tmux("display-message", "-p", "-t", self.window, "#{pane_pid}")
        self.user.run("bash", "-c", f"kill -9 {int(pid)}")

    def press(self, key):
        self.user.tmux("send-keys", "-t", self.window, key)

    def type(self, text):
        self.user.tmux("send-keys", "-t", self.window, "-l", text)
        self.shows(text)

    def prompt(self, text, taken=None):
        before = len(self.requests)
        self.type(text)
        self._press_until("Enter", taken or (lambda: len(self.requests) > before))

    def clear(self, old):
        self.prompt("/clear", lambda: old not in self.screen())

    def turn(self, prompt, *steps):
        """Types a prompt, lets the model take these steps, and returns the requests of that turn."""
        return self.after(lambda: self.prompt(prompt), *steps)

    def after(self, cause, *steps):
        """The requests that follow from `cause`, once the model has taken the steps and the seat is idle."""
        before = len(self.requests)
        self.will(*steps, "Done.")
        cause()
        self.until(lambda: not self.script.steps, "the model's steps")
        self.becomes(activity="idle")
        return self.requests[before:]

    def seats(self):
        return self.user.seat("tests#watcher").seats(all=True)

    def seat(self):
        """The session's seat as others see it. Its project has had no other."""
        found = [
            seat for seat in self.seats().values() if seat["project"] == self.project and seat["harness"]
        ]
        assert len(found) <= 1, found
        return found[0] if found else {}

    def becomes(self, **facts):
        until(
            lambda: facts.items() <= self.seat().items(),
            lambda: f"{facts} in {self.seat()}, and {self.name} shows:\n{self.screen()}",
        )

    def risk(self, command):
        """A step that the harness asks its user about."""
        return self.shell(command)

    def close_dialog(self, key):
        self._press_until(key, lambda: self.dialog not in self.screen())

    def _press_until(self, key, done):
        """A key that comes with the text is taken for part of a paste, and a new dialog ignores one."""
        again = time.monotonic() + 0.4

        def pressed():
            nonlocal again
            if not (finished := done()) and time.monotonic() > again:
                self.press(key)
                again = time.monotonic() + 6
            return finished

        self.until(pressed, f"{key} take effect")

    def headless(self, prompt):
        return self.user.run(self.name, *self.headless_flags, prompt, cwd=self.folder, env=self.env)


class Claude(Program):
    name, ready, dialog = "claude", "for shortcuts", "Do you want"
    flags = ("--permission-mode", "default")
    headless_flags = (*flags, "-p")

    def configure(self, url):
        trusted = {str(self.folder): {"hasTrustDialogAccepted": True}}
        self.user.write(".claude.json", {"hasCompletedOnboarding": True, "projects": trusted})
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_AUTH_TOKEN": "dummy",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def start(self, *flags):
        """It shows its prompt before its MCP servers are connected, and says so only in its debug log."""
        log = self.user.home / f"claude-{next(_windows)}.log"
        super().start("--debug-file", log, *flags)
        self.until(lambda: log.exists() and b'"tieline": Successfully' in log.read_bytes(), "the tools")
        return self

    def shell(self, command):
        return Use("Bash", {"command": command}, own=True)

    def edit(self, name):
        return Use("Write", {"file_path": str(self.folder / name), "content": "New"}, own=True)

    def delegate(self, task):
        return Use("Agent", {"description": "Help", "prompt": task}, own=True)


class Codex(Program):
    name, ready, dialog = "codex", "fake-model", "Would you like"
    headless_flags = ("exec", "--skip-git-repo-check")

    def configure(self, url):
        self.user.write(
            ".codex/config.toml",
            # Without this, a loaded machine would start a turn before any MCP server is connected.
            "mcp_optional_startup_grace_ms = 0\n"
            'model = "fake-model"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\n\n'
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\n'
            'env_key = "SCRIPTED_KEY"\nwire_api = "responses"\n\n'
            f'[projects."{self.folder}"]\ntrust_level = "trusted"\n',
        )
        return {"SCRIPTED_KEY": "dummy"}

    def shell(self, command):
        return Use("exec_command", {"cmd": command, "login": False}, own=True)

    def settle(self):
        """The one step that `tieline install` leaves to the user."""
        if "hooks.state" not in (self.user.home / ".codex/config.toml").read_text():
            self.shows("Hooks need review")
            self.press("2")
            self.press("Enter")
        self.shows(self.ready)

    def risk(self, command):
        asking = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        return Use("exec_command", {"cmd": command, **asking}, own=True)

    def delegate(self, task):
        return Use("spawn_agent", {"message": task}, own=True, namespace="multi_agent_v1")

    def edit(self, name):
        patch = f"*** Begin Patch\n*** Add File: {name}\n+New\n*** End Patch"
        return self.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")


class Gemini(Program):
    name, ready, dialog = "gemini", "Type your", "Allow once"
    flags = ("--model", "gemini-2.5-flash")
    headless_flags = (*flags, "-p")

    def configure(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.user.write(".gemini/settings.json", settings)
        self.user.write(".gemini/trustedFolders.json", {str(self.folder): "TRUST_FOLDER"})
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def shell(self, command):
        return Use("run_shell_command", {"command": command}, own=True)

    def edit(self, name):
        return Use("write_file", {"file_path": str(self.folder / name), "content": "New"}, own=True)

    def delegate(self, task):
        return Use("invoke_agent", {"agent_name": "generalist", "prompt": task}, own=True)


class OpenCode(Program):
    name, ready, dialog = "opencode", "fake-model", "Allow once"
    headless_flags = ("run",)

    def configure(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {"fake-model": {"variants": {"deep": {"reasoningEffort": "high"}}}},
        }
        settings = {"model": "scripted/fake-model", "provider": {"scripted": provider}}
        settings["agent"] = {"run": {"mode": "primary"}}
        settings["permission"] = {"bash": {"touch *": "ask"}}
        self.user.write(".config/opencode/opencode.json", settings)
        switches = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"npm_config_offline": "true"}

    def shell(self, command):
        return Use("bash", {"command": command, "description": "Run it"}, own=True)

    def edit(self, name):
        return Use("write", {"filePath": str(self.folder / name), "content": "New"}, own=True)

    def delegate(self, task):
        return Use("task", {"description": "Help", "prompt": task, "subagent_type": "general"}, own=True)


class Pi(Program):
    name, ready = "pi", "fake-model"
    headless_flags = ("-p",)

    def configure(self, url):
        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "dummy"}
        models = {"providers": {"scripted": provider | {"models": [{"id": "fake-model"}]}}}
        self.user.write(".pi/agent/models.json", models)
        self.user.write(
            ".pi/agent/settings.json", {"defaultProvider": "scripted", "defaultModel": "fake-model"}
        )
        return {"PI_OFFLINE": "1"}

    def clear(self, old):
        self.prompt("/new", lambda: old not in self.screen())

    def shell(self, command):
        return Use("bash", {"command": command}, own=True)

    def edit(self, name):
        return Use("write", {"path": name, "content": "New"}, own=True)


class Copilot(Program):
    name, ready, dialog = "copilot", "fake-model", "Do you want"
    headless_flags = ("-p",)

    def configure(self, url):
        self.user.write(".copilot/config.json", {"trustedFolders": [str(self.folder)]})
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "fake-model",
            "COPILOT_OFFLINE": "true",
        }

    def shell(self, command):
        return Use("bash", {"command": command, "description": "Run it"}, own=True)

    def edit(self, name):
        return Use("create", {"path": str(self.folder / name), "file_text": "New"}, own=True)

    def delegate(self, task):
        helper = {"name": "help", "description": "Help", "agent_type": "general-purpose", "mode": "sync"}
        return Use("task", helper | {"prompt": task}, own=True)


class Qwen(Program):
    name, ready, dialog = "qwen", "Type your", "allow once"
    flags = ("--approval-mode", "auto-edit")
    headless_flags = flags

    def configure(self, url):
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            # Each of these asks the model more, with all the tools on offer.
            "ui": {"enableFollowupSuggestions": False},
            "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
        }
        self.user.write(".qwen/settings.json", settings)
        return {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": "fake-model"}

    def clear(self, old):
        """It drops what is typed while it starts the new session."""
        super().clear(old)
        self._press_until("~", lambda: "> ~" in self.screen())
        self._press_until("C-u", lambda: self.ready in self.screen())

    def shell(self, command):
        return Use("run_shell_command", {"command": command}, own=True)

    def edit(self, name):
        return Use("write_file", {"file_path": str(self.folder / name), "content": "New"}, own=True)

    def delegate(self, task):
        helper = {"description": "Help", "subagent_type": "general-purpose", "run_in_background": False}
        return Use("agent", helper | {"prompt": task}, own=True)
