"""A scratch user, and builders for the transcripts in their home."""

import itertools
import json
import os
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from ctxtoll.sources.folders import folder_for

NOON = "2026-12-01T12:00:00.000Z"
_KEPT = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT") if name in os.environ}
_numbers = itertools.count(1)


def ago(seconds):
    return datetime.fromtimestamp(time.time() - seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def response(input=10, output=100, write=0, read=0, *, id=None, model="claude-opus-5-6", at=NOON, usage=None, **fields):
    """One assistant line. `usage`, `content` and `stop_reason` go into its message, other fields into the record."""
    id = id or f"msg_{next(_numbers):06}"
    counts = {
        "input_tokens": input,
        "cache_creation_input_tokens": write,
        "cache_read_input_tokens": read,
        "output_tokens": output,
    }
    message = {
        "id": id,
        "role": "assistant",
        "model": model,
        "content": fields.pop("content", [{"type": "text", "text": "Done."}]),
        "stop_reason": fields.pop("stop_reason", "end_turn"),
        "usage": counts | (usage or {}),
    }
    return {"type": "assistant", "message": message, "requestId": f"req_{id}", "timestamp": at, **fields}


def prompt(content="Go on.", at=NOON, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, "timestamp": at, **fields}


class Transcript:
    """Appends records as the client does, each linked to the one before."""

    def __init__(self, path, session_id, **shared):
        self.path, self.id, self._shared, self._parent = path, session_id, shared, None

    def line(self, record):
        if "timestamp" in record:
            record = {"parentUuid": self._parent, "uuid": str(uuid.uuid4()), **self._shared, **record}
            self._parent = record["uuid"]
        return json.dumps({"sessionId": self.id, **record}, separators=(",", ":")).encode() + b"\n"

    def add(self, *records):
        """Records, or bytes to be written as they are."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.writelines(record if isinstance(record, bytes) else self.line(record) for record in records)
        return self

    def agent(self, agent_id, folder=""):
        path = self.path.with_suffix("") / "subagents" / folder / f"agent-{agent_id}.jsonl"
        return Transcript(path, self.id, **self._shared | {"isSidechain": True, "agentId": agent_id})


class ScratchHome:
    def __init__(self, path):
        self.path = Path(path).resolve()
        self.claude = self.path / ".claude"
        self.own = self.path / "ctxtoll"
        temporary = self.path / "tmp"
        for folder in self.claude, temporary:
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            **_KEPT,
            **dict.fromkeys(("HOME", "USERPROFILE"), str(self.path)),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "CLAUDE_CODE_TMPDIR"), str(temporary)),
            "CLAUDE_CONFIG_DIR": str(self.claude),
            "CTXTOLL_HOME": str(self.own),
            "CTXTOLL_CLAUDE": str(self.path / "no-client"),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "TZ": "UTC",
        }

    def session(self, id=None, cwd="/home/user/shop", **shared):
        id = id or str(uuid.uuid4())
        shared = {"isSidechain": False, "cwd": cwd, "version": "2.1.358", "gitBranch": "main", **shared}
        return Transcript(self.claude / "projects" / folder_for(cwd) / f"{id}.jsonl", id, **shared)

    def configure(self, toml):
        self.own.mkdir(exist_ok=True)
        (self.own / "config.toml").write_text(toml, encoding="utf-8")

    def start(self, *arguments, env=None, **options):
        command = [sys.executable, "-m", "ctxtoll", *map(str, arguments)]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=self.env | (env or {}), **{"cwd": self.path, **streams, **options})

    def run(self, *arguments, stdin="", env=None, status=0, **options):
        """Run ctxtoll as the user would. `status` is the exit status expected, or None for any."""
        process = self.start(*arguments, env=env, encoding="utf-8", **options)
        try:
            stdout, stderr = process.communicate(stdin, timeout=180)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        assert status in (None, process.returncode), f"exit status {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def totals(self):
        """The totals of `usage`, in this process."""
        from ctxtoll.ingest.history import use_history
        from ctxtoll.reports.query import Query
        from ctxtoll.reports.usage import usage

        return use_history(lambda history: usage(history, Query(), "daily")).totals
