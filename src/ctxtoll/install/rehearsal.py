"""Running each installed command exactly as it is wired, on a made-up event, in a scratch home."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctxtoll.files.paths import home
from ctxtoll.files.settings import config_path
from ctxtoll.files.state import read_object
from ctxtoll.install.entries import is_ours, our_hooks
from ctxtoll.install.feature import Check, all_features
from ctxtoll.install.launch import REHEARSAL, shell_argv
from ctxtoll.install.placed import read_mod
from ctxtoll.install.settings import Settings

REPAIR = "Run `ctxtoll install`."
_RUN_SECONDS = 20
_HOOKS = Path(__file__).parents[1] / "hooks"


def rehearse(settings: Settings) -> list[Check]:
    """A check for each piece. One that is wired to several events fails if any of them does."""
    checks: dict[str, Check] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        with suppress(FileNotFoundError):
            shutil.copy(config_path(), scratch)
        for piece, argv, payload in _runs(settings, scratch):
            if piece not in checks or checks[piece].state == "ok":
                checks[piece] = _run(piece, argv, payload, scratch)
    return list(checks.values())


def _runs(settings: Settings, scratch: str) -> Iterator[tuple[str, list[str], str]]:
    """A hook that only a mod calls gets no payload, and so is only loaded."""
    if is_ours(settings.get("statusLine")):
        yield "status line", shell_argv(settings["statusLine"]["command"]), _event("", "", scratch)
    for event, matcher, argv in our_hooks(settings):
        yield f"{argv[-1]} hook", argv, _event(event, matcher, scratch)
    for argv, source in filter(None, map(read_mod, all_features())):
        for hook in sorted(path.stem for path in _HOOKS.glob("*.py") if f'"{path.stem}"' in source):
            yield f"{hook} hook", [*argv, hook], ""


def _run(piece: str, argv: list[str], payload: str, scratch: str) -> Check:
    def failure(reason: str, fix: str) -> Check:
        return Check("problem", f"The {piece} fails: {reason}", fix)

    env = os.environ | {REHEARSAL: scratch, "CLAUDE_CONFIG_DIR": scratch}
    try:
        done = subprocess.run(
            argv, input=payload.encode(), env=env, cwd=scratch, capture_output=True, timeout=_RUN_SECONDS, check=False
        )
    except OSError as error:
        return failure(f"cannot start {argv[0]} ({error.strerror}).", REPAIR)
    except subprocess.TimeoutExpired:
        return failure(f"it did not end in {_RUN_SECONDS} seconds.", "Try again when the machine is less busy.")
    faults_path = os.path.join(scratch, "state", "faults.json")
    if fault := next((each for each in read_object(faults_path).values() if isinstance(each, dict)), None):
        os.unlink(faults_path)
        return failure(fault["error"].replace(scratch, home()), fault["hint"] or f"Reinstall ctxtoll. {REPAIR}")
    if REHEARSAL.encode() not in done.stderr:
        return failure("its command no longer leads to ctxtoll.", REPAIR)
    return Check("ok", f"The {piece} runs.")


def _event(event: str, matcher: str, scratch: str) -> str:
    payload = {
        "session_id": "rehearsal",
        "transcript_path": os.path.join(scratch, "rehearsal.jsonl"),
        "cwd": scratch,
        "hook_event_name": event,
        "model": {"id": "claude-opus-5-6", "display_name": "Opus"},
        "context_window": {"total_input_tokens": 20_000, "context_window_size": 1_000_000},
        "prompt": "Hello.",
        "tool_name": matcher.partition("|")[0] or "Bash",
        "tool_use_id": "rehearsal",
        "tool_input": {"command": "true"},
        "tool_response": {"stdout": "", "stderr": "", "interrupted": False},
    }
    return json.dumps(payload)
