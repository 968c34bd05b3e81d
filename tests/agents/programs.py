"""The real agents, each set up in a scratch home to talk to the mock model and to nothing else."""

import json
import os
import subprocess

from support import write

from .mock_model import ANSWERS, FIRST, SECOND


class Agent:
    """`name` is its format's, and `logs` the folder in the home that holds its sessions."""

    def __init__(self, home, model):
        self.home, self.model = home, model
        (scratch := home / "tmp").mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(home),
            "PATH": os.environ["PATH"],
            "TMPDIR": str(scratch),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], model.url),
            **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1"),
            **self.set_up(model.url),
        }

    def run(self, argv, folder, env=None):
        changed = self.env | {"PWD": str(folder)} | (env or {})
        env = {name: value for name, value in changed.items() if value is not None}
        done = subprocess.run(
            argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def ask(self, prompt, argv, folder, env=None):
        """Return the last request that the model got."""
        self.model.requests.clear()
        done = self.run(self.unattended(argv, prompt), folder, env)
        assert ANSWERS[prompt] in done.stdout, done.stdout + done.stderr
        return self.model.requests[-1]

    def converse(self, folder):
        """A session of two turns, the first of which runs a command."""
        self.ask(FIRST, [self.program], folder)
        self.ask(SECOND, [self.program, *self.latest], folder)

    def unattended(self, argv, prompt):
        return [*argv, "-p", prompt]

    def delete(self, session):
        os.remove(session.log)


class Claude(Agent):
    name, program, logs, latest = "claude-code", "claude", ".claude/projects", ["--continue"]

    def set_up(self, url):
        settings = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}
        write(self.home / ".claude/settings.json", json.dumps(settings))
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "mock",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }


class Codex(Agent):
    name, program, logs, latest = "codex", "codex", ".codex/sessions", ["resume", "--last"]

    def set_up(self, url):
        settings = f"""
            model = "gpt-5.2"
            openai_base_url = "{url}/v1"
            sandbox_mode = "read-only"
            check_for_update_on_startup = false
            analytics.enabled = false
            features = {{ plugins = false, apps = false, enable_request_compression = false }}
        """
        write(self.home / ".codex/config.toml", settings)
        return {"CODEX_API_KEY": "mock"}

    def unattended(self, argv, prompt):
        return [argv[0], "exec", "--skip-git-repo-check", *argv[1:], prompt]


class Gemini(Agent):
    name, program, logs, latest = "gemini-cli", "gemini", ".gemini/tmp", ["--resume", "latest"]

    def set_up(self, url):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "model": {"name": "gemini-2.5-pro"},
        }
        write(self.home / ".gemini/settings.json", json.dumps(settings))
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "mock", "GEMINI_CLI_NO_RELAUNCH": "true"}

    def unattended(self, argv, prompt):
        return [*argv, "--yolo", "-p", prompt]


class OpenCode(Agent):
    name, program, logs, latest = "opencode", "opencode", ".local/share/opencode/opencode.db", ["--continue"]

    def set_up(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "mock"},
            "models": {"gpt-4.1": {}},
        }
        settings = {
            "model": "mock/gpt-4.1",
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            "share": "disabled",
        }
        write(self.home / ".config/opencode/opencode.json", json.dumps(settings))
        unwanted = ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        return {f"OPENCODE_DISABLE_{each}": "1" for each in unwanted}

    def unattended(self, argv, prompt):
        """Unlike its screen, `run` insists on the log's model. It would quote an argument with spaces."""
        return [argv[0], "run", "--model", "mock/gpt-4.1", *argv[1:], *prompt.split()]

    def delete(self, session):
        self.run(["opencode", "session", "delete", session.id], session.cwd)


class Pi(Agent):
    name, program, logs, latest = "pi", "pi", ".pi/agent/sessions", ["--continue"]

    def set_up(self, url):
        provider = {
            "baseUrl": f"{url}/v1",
            "apiKey": "mock",
            "api": "openai-completions",
            "models": [{"id": "gpt-4.1"}],
        }
        settings = {"defaultProvider": "mock", "defaultModel": "gpt-4.1"}
        write(self.home / ".pi/agent/models.json", json.dumps({"providers": {"mock": provider}}))
        write(self.home / ".pi/agent/settings.json", json.dumps(settings))
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


AGENTS = [Claude, Codex, Gemini, OpenCode, Pi]
