"""Asking the client for a project's floor, part by part."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ctxtoll.audit.answer import Answer
from ctxtoll.audit.control import cannot_probe, headless_client
from ctxtoll.audit.instructions import estimated_tokens, is_rule, project_files, with_imports
from ctxtoll.core.units import count, tokens
from ctxtoll.files.state import dig
from ctxtoll.install import client
from ctxtoll.install.settings import config_folder, read_settings
from ctxtoll.sources.folders import folder_for

NOISE_TOKENS = 20  # Two probes of one set-up differ by less.


class Part(Struct, frozen=True):
    name: str
    tokens: int
    kind: str
    deferred_tokens: int = 0  # Outside the floor until the model asks for them.


class Variant(Struct, frozen=True):
    setting: str
    floor_tokens: int
    tool_search: bool


class Probe(Struct, frozen=True):
    project: str
    model: str
    floor_tokens: int
    measured: bool  # By the API. The parts are always the client's estimates.
    tool_search: bool
    parts: list[Part]
    uncounted: list[str]
    compare: list[Variant]


@dataclass(frozen=True)
class Prober:
    project: str
    seconds: float

    @cached_property
    def trusted(self) -> bool:
        """Trust reaches the folders below, but not a repository of its own among them."""
        projects = client.client_state().get("projects")
        for folder in (start := Path(os.path.realpath(self.project))), *start.parents:
            if any(dig(projects, key, "hasTrustDialogAccepted") is True for key in (str(folder), folder.as_posix())):
                return True
            if os.path.exists(folder / ".git"):
                break
        return False

    def layers(self) -> dict[str, dict[str, Any]]:
        """The settings files that the probe obeys."""
        managed, *own, user = client.settings_layers(self.project).items()
        return dict([managed, *(own if self.trusted else []), user])

    def ask(self, settings: Mapping[str, Any] | None = None, bare: bool = False, paid: bool = False) -> Answer:
        """With `settings` laid over the user's. A bare probe starts no server and no hook."""
        read_settings()  # The client would skip a broken file in silence, and give the floor of another set-up.
        with self._scratch() as scratch:
            overlay = Path(scratch, "overlay.json")
            overlay.write_text(json.dumps({**(settings or {}), **({"disableAllHooks": True} if bare else {})}), "utf-8")
            arguments = ["--settings", str(overlay), "--max-turns", "1"]
            arguments += ["--strict-mcp-config"] * bare + ["--setting-sources", "user"] * (not self.trusted)
            # Even the user's own servers and hooks can pick up code from the folder that they start in.
            with headless_client(self.project if self.trusted else scratch, arguments, self.seconds) as control:
                servers = control.servers()
                usage = control.ask("get_context_usage", detail="summary")
                extra = {"servers": servers, "paidTokens": control.paid_context_tokens() if paid else 0}
        try:
            answer = msgspec.convert(usage | extra, Answer)
        except msgspec.ValidationError as error:
            raise cannot_probe(f"its answer has an unknown form ({error})") from None
        # The client counts an agent that a rule denies, though it does not send it.
        denied = [rule for values in self.layers().values() for rule in dig(values, "permissions", "deny") or []]
        gone = [agent for agent in answer.agents if "Agent" in denied or f"Agent({agent.agent_type})" in denied]
        answer.agents = [agent for agent in answer.agents if agent not in gone]
        answer.total_tokens -= sum(agent.tokens for agent in gone)
        return answer

    @contextmanager
    def _scratch(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory(prefix="ctxtoll-", ignore_cleanup_errors=True) as scratch:
            try:
                yield scratch
            finally:
                left = os.path.join(config_folder(), "projects", folder_for(os.path.realpath(scratch)))
                shutil.rmtree(left, ignore_errors=True)

    def uncounted(self, answer: Answer) -> list[str]:
        states = {"pending": "did not start in time", "needs-auth": "needs you to sign in"}
        lines = [
            f"MCP server {each.name}, which {states.get(each.status, 'failed to start')}." for each in answer.absent
        ]
        if not self.trusted:
            files = {path for root in project_files(self.project) for path in with_imports(root)}
            size = f" ({count(len(files), 'file')}, about {tokens(sum(map(estimated_tokens, files)))} tokens)"
            lines.append(
                "This folder is not trusted in Claude Code, so its own MCP servers, hooks, settings, skills, agents "
                f"and instructions{size if files else ''} were left out. To count them, trust it in `claude`."
            )
        return lines


def probe(prober: Prober, compare_share: int | None = None, paid: bool = False) -> Probe:
    """With `compare_share`, also under ENABLE_TOOL_SEARCH unset, false and auto:SHARE."""
    answer = prober.ask(paid=paid and compare_share is None)
    variants = []
    for value in ("", "false", f"auto:{compare_share}") if compare_share is not None else ():
        other = prober.ask({"env": {"ENABLE_TOOL_SEARCH": value}}, paid=paid)
        variants.append(Variant(value or "unset", other.paid_tokens or other.total_tokens, other.tool_search.enabled))
        if abs(other.total_tokens - answer.total_tokens) <= NOISE_TOKENS:  # The set-up in force is not paid for twice.
            answer.paid_tokens = other.paid_tokens
    floor_tokens = answer.paid_tokens or answer.total_tokens
    scale = floor_tokens / max(answer.total_tokens, 1)
    parts = [
        Part(part.name, int(part.tokens * scale), part.kind, int(part.deferred_tokens * scale))
        for part in _parts(answer, prober.project)
        if part.tokens or part.deferred_tokens
    ]
    if rest := floor_tokens - sum(part.tokens for part in parts):
        parts.append(Part("Environment and listings", rest, "other"))
    return Probe(
        project=prober.project,
        model=answer.model,
        floor_tokens=floor_tokens,
        measured=bool(answer.paid_tokens),
        tool_search=answer.tool_search.enabled,
        parts=parts,
        uncounted=prober.uncounted(answer),
        compare=variants,
    )


def short_path(path: str, project: str) -> str:
    for base, mark in (project, ""), (os.path.expanduser("~"), "~/"):
        if Path(path).is_relative_to(base):
            return mark + Path(path).relative_to(base).as_posix()
    return path


def _parts(answer: Answer, project: str) -> Iterator[Part]:
    yield Part("System prompt", answer.category("system_prompt"), "system")
    yield Part("Built-in tools", answer.category("system_tools"), "tools", answer.category("system_tools_deferred"))
    for server in sorted(answer.connected, key=lambda server: (-answer.tokens_of(server), server.name)):
        deferred = sum(tool.tokens for tool in answer.tools_of(server, loaded=False))
        yield Part(f"MCP server {server.name}", answer.tokens_of(server), "mcp", deferred)
    for file in sorted(answer.memory_files, key=lambda file: is_rule(file.path)):
        kind = "rule" if is_rule(file.path) else "memory"
        yield Part(f"{kind.title()} {short_path(file.path, project)}", file.tokens, kind)
    yield Part("Skills", answer.category("skills"), "skills")
    yield Part("Agents", sum(agent.tokens for agent in answer.agents), "agents")
