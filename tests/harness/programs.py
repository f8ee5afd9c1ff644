"""The four real harnesses, each set up as a new user would have it and pointed at the scripted model."""

import itertools

from tests.harness.model import Use
from tests.harness.sandbox import HARNESSES, until
from tests.support.needs import lacking

_windows = itertools.count()


class Program:
    name: str
    ready: str
    flags = ()

    def __init__(self, user, project):
        if not (HARNESSES / self.name).exists():
            lacking(f"{self.name} is not installed: run .ci/harnesses")
        self.user, self.project, self.folder = user, project, user.project(project)
        self.script, url = user.sandbox.model.add()
        self.will, self.requests = self.script.will, self.script.requests
        self.env = self.configure(url)

    def start(self, *flags):
        """Opens the harness in a terminal, the usual way."""
        self.window = f"w{next(_windows)}"
        variables = [f"{name}={value}" for name, value in self.env.items()]
        session = ["new-session", "-d", "-s", self.window, "-x", "160", "-y", "50", "-c", self.folder]
        self.user.tmux(*session, "env", *variables, self.name, *self.flags, *flags)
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

    def press(self, key):
        self.user.tmux("send-keys", "-t", self.window, key)

    def type(self, text):
        self.user.tmux("send-keys", "-t", self.window, "-l", text)
        self.shows(text)

    def prompt(self, text):
        self.type(text)
        self.press("Enter")

    def headless(self, prompt):
        return self.user.run(self.name, *self.headless_flags, prompt, cwd=self.folder, env=self.env)


class Claude(Program):
    name, ready = "claude", "for shortcuts"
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

    def shell(self, command):
        return Use("Bash", {"command": command}, own=True)


class Codex(Program):
    name, ready = "codex", "fake-model"
    headless_flags = ("exec", "--skip-git-repo-check")

    def configure(self, url):
        self.user.write(
            ".codex/config.toml",
            'model = "fake-model"\nmodel_provider = "scripted"\ncheck_for_update_on_startup = false\n\n'
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\n'
            'env_key = "SCRIPTED_KEY"\nwire_api = "responses"\n\n'
            f'[projects."{self.folder}"]\ntrust_level = "trusted"\n',
        )
        return {"SCRIPTED_KEY": "dummy"}

    def shell(self, command):
        return Use("exec_command", {"cmd": command}, own=True)


class Gemini(Program):
    name, ready = "gemini", "Type your"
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


class OpenCode(Program):
    name, ready = "opencode", "Ask anything"
    headless_flags = ("run",)

    def configure(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {"fake-model": {}},
        }
        settings = {"model": "scripted/fake-model", "provider": {"scripted": provider}}
        self.user.write(".config/opencode/opencode.json", settings)
        switches = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in switches} | {"npm_config_offline": "true"}

    def shell(self, command):
        return Use("bash", {"command": command, "description": "Run it"}, own=True)
