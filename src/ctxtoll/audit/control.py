"""A headless client that is asked questions over its control channel and keeps no session."""

import json
import os
import queue
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

import psutil

from ctxtoll.core.errors import CtxtollError
from ctxtoll.files.state import dig
from ctxtoll.install import client
from ctxtoll.install.settings import config_folder
from ctxtoll.install.versions import TESTED

_HEADLESS = ("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
_EXIT_SECONDS = 3


class Control:
    def __init__(self, process: "subprocess.Popen[bytes]", complaints: IO[bytes], seconds: float) -> None:
        self._process, self._complaints, self._seconds = process, complaints, seconds
        self._deadline = time.monotonic() + seconds
        self._events: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, subtype: str, **arguments: object) -> dict[str, Any]:
        self._send({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **arguments}})
        response = self._await("control_response").get("response")
        if not isinstance(answer := dig(response, "response"), dict):
            raise cannot_probe(str(dig(response, "error")))
        return answer

    def servers(self) -> list[dict[str, Any]]:
        """The client does not wait for its MCP servers, so this does, for two thirds of the time allowed."""
        while True:
            servers: list[dict[str, Any]] = self.ask("mcp_status").get("mcpServers", [])
            out_of_time = self._deadline - time.monotonic() < self._seconds / 3
            if out_of_time or all(server.get("status") != "pending" for server in servers):
                return servers
            time.sleep(0.03)

    def paid_context_tokens(self) -> int:
        self._deadline = time.monotonic() + self._seconds
        self._send({"type": "user", "message": {"role": "user", "content": "Reply with only: OK"}})
        result = self._await("result")
        kinds = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
        if not (tokens := sum(dig(result, "usage", kind) or 0 for kind in kinds)):
            hint = "Check that `claude -p hi` works, or leave out --paid."
            raise CtxtollError(f"The paid probe got no reply: {result.get('result') or result.get('subtype')}", hint)
        return int(tokens)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                with suppress(ValueError):
                    if isinstance(event := json.loads(line), dict):
                        self._events.put(event)
        self._events.put(None)

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        with suppress(OSError):  # It has ended, which the wait for an answer reports.
            self._process.stdin.write(f"{json.dumps(message)}\n".encode())
            self._process.stdin.flush()

    def _await(self, kind: str) -> dict[str, Any]:
        with suppress(queue.Empty):
            while (left := self._deadline - time.monotonic()) > 0:
                if (event := self._events.get(timeout=left)) is None:
                    self._complaints.seek(0)
                    complaint = self._complaints.read(400).decode("utf-8", "replace").strip()
                    raise cannot_probe(complaint or "it ended without a word")
                if event.get("type") == kind:
                    return event
        raise CtxtollError(
            f"Claude Code did not answer in {self._seconds:g} seconds, and was stopped.",
            "A SessionStart hook or an MCP server may be hanging. Try `claude` here, or allow more with --timeout.",
        )


def cannot_probe(reason: str) -> CtxtollError:
    version = client.client_version()
    if version and version < TESTED:
        known = f"{client.dotted(TESTED)} is known to work."
        message = f"Claude Code {client.dotted(version)} did not answer the probe and may be too old: {reason}"
        return CtxtollError(message, f"{client.UPGRADE} {known}")
    return CtxtollError(f"Claude Code did not answer the probe: {reason}", "Check that `claude` starts here.")


@contextmanager
def headless_client(folder: str, arguments: Sequence[str], seconds: float) -> Iterator[Control]:
    if not (program := client.find_client()):
        raise CtxtollError("Claude Code was not found.", client.WHERE)
    session_id = str(uuid.uuid4())
    argv = [program, *_HEADLESS, "--no-session-persistence", "--session-id", session_id, *arguments]
    with tempfile.TemporaryFile() as complaints:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=complaints, cwd=folder, env=client.client_env()
        )
        try:
            yield Control(process, complaints, seconds)
        finally:
            _end(process)
            shutil.rmtree(os.path.join(config_folder(), "session-env", session_id), ignore_errors=True)


def _end(process: "subprocess.Popen[bytes]") -> None:
    """The client leaves when its input ends. Whatever it started and has not ended by then is killed."""
    family = []
    with suppress(psutil.Error):
        family = psutil.Process(process.pid).children(recursive=True)
    with suppress(OSError, subprocess.TimeoutExpired):
        assert process.stdin
        process.stdin.close()
        process.wait(_EXIT_SECONDS)
        return
    process.kill()
    process.wait()
    for member in family:
        with suppress(psutil.Error):
            member.kill()
