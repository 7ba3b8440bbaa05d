"""The pinned Claude Code client, run in a scratch home against the fake API."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from scripts.client import EXECUTABLE
from tests.support.client_sessions import TMUX, Conversation, Terminal
from tests.support.fake_api import FakeApi

API_KEY = "sk-ant-made-up-for-the-fake-api"
TOOLS = ("Agent", "Bash", "Edit", "Read", "Skill", "Workflow", "Write")
REQUIRED = bool(os.environ.get("CTXTOLL_REQUIRE_CLIENT"))
SYSTEM_VARIABLES = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT") if name in os.environ}


def unavailable(reason):
    (pytest.fail if REQUIRED else pytest.skip)(reason)


class Client:
    """`env` is all that the client gets, and `allowed_tools` all that it may use unasked. Change both freely."""

    def __init__(self, api, scratch_env):
        self.api = api
        self.config = Path(scratch_env["CLAUDE_CONFIG_DIR"])
        self.cwd = Path(scratch_env["HOME"], "project").resolve()
        self.allowed_tools = list(TOOLS)
        self.permission_mode = "default"
        temporary = Path(scratch_env["HOME"], "tmp")
        for folder in self.config, self.cwd, temporary:
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            **SYSTEM_VARIABLES,
            **scratch_env,
            **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"), str(temporary)),
            # The fake API refuses to be a proxy, so nothing leaves the machine.
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"), api.url),
            "NO_PROXY": "127.0.0.1,localhost",
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), scratch_env.get("PATH", os.defpath)]),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "CTXTOLL_CLAUDE": str(EXECUTABLE),
            "ANTHROPIC_API_KEY": API_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def command(self, *arguments):
        allowed = [f"--allowedTools={','.join(self.allowed_tools)}"] if self.allowed_tools else []
        return [str(EXECUTABLE), "--permission-mode", self.permission_mode, *allowed, *map(str, arguments)]

    def run(self, prompt, *arguments, seconds=60):
        """One headless turn. Returns the client's JSON: `result`, `session_id`, `is_error`, `total_cost_usd`."""
        done = self._run(self.command("-p", "--output-format", "json", *arguments), prompt, seconds)
        if not done.stdout.startswith("{"):
            raise RuntimeError(f"The client exited with {done.returncode}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def conversation(self, *arguments):
        return Conversation(self.command(*arguments), self.cwd, self.env)

    def terminal(self, *arguments, columns=160, rows=50):
        if not TMUX:
            unavailable("tmux is not installed, so the client cannot be run in a terminal.")
        welcomed = {
            "hasCompletedOnboarding": True,
            "projects": {str(self.cwd): {"hasTrustDialogAccepted": True}},
            "customApiKeyResponses": {"approved": [API_KEY[-20:]]},
        }
        merge_json(self.config / ".claude.json", welcomed)
        return Terminal(self.command(*arguments), self.cwd, self.env, columns, rows)

    def ctxtoll(self, *arguments):
        """Run ctxtoll as this client's user, and return what it printed. It must succeed."""
        done = self._run([sys.executable, "-m", "ctxtoll", *map(str, arguments)], "", 120)
        if done.returncode:
            raise RuntimeError(f"ctxtoll exited with {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout

    def settings(self, **values):
        """Set top-level keys in the user's settings.json."""
        merge_json(self.config / "settings.json", values)

    def subscribe(self, five_hour=0.15, seven_day=0.03):
        """Be a subscriber: the main conversation gets the one-hour cache, and replies carry rate limits."""
        del self.env["ANTHROPIC_API_KEY"]
        self.env["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up-for-the-fake-api"
        now = int(time.time())
        limits = {"status": "allowed", "5h-utilization": five_hour, "7d-utilization": seven_day}
        limits |= {"5h-reset": now + 3 * 3600, "7d-reset": now + 3 * 86400}
        self.api.response_headers |= {f"anthropic-ratelimit-unified-{name}": value for name, value in limits.items()}

    def transcript(self, session_id):
        return next(self.config.glob(f"projects/*/{session_id}.jsonl"))

    def age(self, seconds):
        """Let time pass while no client runs: the cache's clock moves on, and the transcripts' times move back."""

        def earlier(match):
            moment = datetime.fromisoformat(match[1].decode()) - timedelta(seconds=seconds)
            return f'"timestamp":"{moment:%Y-%m-%dT%H:%M:%S}.{moment.microsecond // 1000:03}Z"'.encode()

        self.api.advance(seconds)
        for path in self.config.glob("projects/**/*.jsonl"):
            changed_at = path.stat().st_mtime - seconds
            path.write_bytes(re.sub(rb'"timestamp":"([^"]+Z)"', earlier, path.read_bytes()))
            os.utime(path, (changed_at, changed_at))

    def _run(self, command, stdin, seconds):
        options = {"cwd": self.cwd, "env": self.env, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run(command, input=stdin, timeout=seconds, check=False, **options)


def merge_json(path, values):
    present = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    path.write_text(json.dumps(present | values, indent=2), encoding="utf-8")


@contextmanager
def scratch_client(folder):
    """A client with its own API and with `folder` as its home: for benchmarks, and for a test's second user."""
    folders = {"HOME": "", "USERPROFILE": "", "CLAUDE_CONFIG_DIR": ".claude", "CTXTOLL_HOME": "ctxtoll"}
    with FakeApi() as api:
        yield Client(api, {name: str(Path(folder, part)) for name, part in folders.items()})


@pytest.fixture
def client(home):
    """The client, in the test's scratch home and environment."""
    if not EXECUTABLE.exists():
        unavailable("The Claude Code client is not fetched. With npm installed, run: python scripts/client.py")
    with FakeApi() as api:
        yield Client(api, dict(os.environ))
