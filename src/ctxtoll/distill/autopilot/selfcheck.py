"""Tries autopilot on a client before it may touch that client's real sessions.

The client runs in a scratch home with a made-up key, against a script on loopback. No model is called.
"""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ctxtoll.core.tokens import text_tokens
from ctxtoll.distill.rules import NOTE_HEADING
from ctxtoll.install.autopilot_health import PASSED, Health
from ctxtoll.install.installer import enable

_MOST_REQUESTS = 60
_REQUESTS_AFTERWARDS = 2
_TIMEOUT_SECONDS = 180
_PROMPT, _INSTRUCTIONS, _REPLY = "Read the log until told to stop.", "Keep to the nested rule.", "That was all."
_SYSTEM_VARIABLES = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "CLAUDE_CODE_GIT_BASH_PATH")


def find_fault(executable: str, version: str) -> str:
    """What went wrong, or an empty string."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, _Script(Path(folder).resolve()) as script:
        threading.Thread(target=script.serve_forever, args=[0.05], daemon=True).start()
        try:
            with _scratch_user(script.home, f"http://127.0.0.1:{script.server_port}"):
                enable("autopilot", {})
                Health().set_verdict(version, PASSED)
                command = [executable, "-p", "--permission-mode", "default"]
                done = subprocess.run(
                    command,
                    input=_PROMPT.encode(),
                    cwd=script.project,
                    capture_output=True,
                    timeout=_TIMEOUT_SECONDS,
                    check=False,
                )
                faults = Health().faults
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"the client could not be run ({error})."
        finally:
            script.shutdown()
    checks = {
        f"the shim met a fault ({faults and faults[0]['reason']}).": not faults,
        "the client bought a summary.": not script.summaries,
        "the turn did not end as it should.": _REPLY.encode() in done.stdout,
        "the history was not replaced.": script.distilled,
        "the prompt or nested instructions were lost.": all(
            _PROMPT in messages and _INSTRUCTIONS in messages for messages in script.distilled
        ),
    }
    return next((fault for fault, holds in checks.items() if not holds), "")


@contextmanager
def _scratch_user(home: Path, url: str) -> Iterator[None]:
    real = dict(os.environ)
    os.environ.clear()
    os.environ.update(
        {name: real[name] for name in _SYSTEM_VARIABLES if name in real}
        | dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "CLAUDE_CODE_TMPDIR"), str(home))
        # The script refuses to be a proxy, so the client reaches nothing else.
        | dict.fromkeys(("ANTHROPIC_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"), url),
        NO_PROXY="127.0.0.1",
        CLAUDE_CONFIG_DIR=str(home / ".claude"),
        CTXTOLL_HOME=str(home / "ctxtoll"),
        ANTHROPIC_API_KEY="made-up",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        CLAUDE_CODE_GATEWAY_HINT_HEADERS="1",
    )
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(real)


class _Script(ThreadingHTTPServer):
    """Reads one long file again and again, until a little after the first distillation."""

    def __init__(self, home: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.home, self.project = home, home / "project"
        self.requests = self.summaries = 0
        self.distilled: list[str] = []
        (self.project / "logs").mkdir(parents=True)
        (self.project / "logs" / "CLAUDE.md").write_text(_INSTRUCTIONS, encoding="utf-8")

    def reply(self, kind: str, body: dict[str, Any]) -> dict[str, Any]:
        self.requests += 1
        self.summaries += kind == "compaction"
        if NOTE_HEADING in (messages := json.dumps(body["messages"])):
            self.distilled.append(messages)
        if kind == "compaction" or self.requests > _MOST_REQUESTS or len(self.distilled) > _REQUESTS_AFTERWARDS:
            return {"type": "text", "text": _REPLY}
        log = self.project / "logs" / f"{self.requests}.txt"
        log.write_text("A line of the log that is of no further use.\n" * 400, encoding="utf-8")
        return {"type": "tool_use", "id": f"toolu_{self.requests}", "name": "Read", "input": {"file_path": str(log)}}


class _Handler(BaseHTTPRequestHandler):
    server: _Script

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.partition("?")[0] != "/v1/messages":
            self.send_error(404)
            return
        body = json.loads(raw)
        block = self.server.reply(self.headers.get("x-claude-code-request-class", ""), body)
        usage = {"input_tokens": 0, "cache_read_input_tokens": round(text_tokens(len(raw))), "output_tokens": 50}
        message = {"id": f"msg_{self.server.requests}", "role": "assistant", "model": body["model"], "content": []}
        if is_call := "input" in block:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            delta = {"type": "text_delta", "text": block["text"]}
        empty: dict[str, Any] = {"input": {}} if is_call else {"text": ""}
        events: dict[str, dict[str, Any]] = {
            "message_start": {"message": message | {"type": "message", "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block | empty},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": "tool_use" if is_call else "end_turn"}, "usage": usage},
            "message_stop": {},
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for name, data in events.items():
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass
