"""One generated conversation in the client's format, whose usage follows from its text and its pauses."""

import os
import uuid
from collections import Counter, defaultdict
from datetime import UTC, datetime
from random import Random
from typing import Any

import msgspec

from ctxtoll.core.tokens import TOKENS_PER_SIGNATURE_CHAR
from ctxtoll.core.window import LARGE_WINDOW, compaction_tokens
from ctxtoll.demo.text import NOUNS, filler, noise, screenshot
from ctxtoll.sources.folders import folder_for

Json = dict[str, Any]

CHARS_PER_TOKEN = 2.3
_SCREENSHOT_TOKENS = 1365
_TOOL_WEIGHTS = {"Read": 30, "Bash": 34, "Edit": 20, "Grep": 9, "Write": 3, "mcp__browser__screenshot": 3, "Agent": 1}
_COMMANDS = ["pytest -v", "pytest -v", "npm test", "git status", "git diff", "docker compose logs api", "make build"]


class Conversation:
    def __init__(self, random: Random, cwd: str, model: str, at_ms: int, image_bytes: int, parent: str = "") -> None:
        self._random, self._model, self._image_bytes = random, model, image_bytes
        self.at_ms = at_ms
        self.id = parent or self._uuid()
        self.agents: list[Conversation] = []
        self.turn_ends: list[tuple[int, int]] = []  # When each turn ended, and what the cache held then.
        self._agent_id = f"a{random.getrandbits(64):016x}" if parent else ""
        self._shared: Json = {
            "entrypoint": random.choice(["cli", "cli", "claude-vscode"]),
            "cwd": cwd,
            "sessionId": self.id,
            "version": "2.1.358",
            "gitBranch": random.choice(["main", "main", f"fix-{random.choice(NOUNS)}"]),
        }
        self._past_agents: list[Conversation] = []
        self._spent: Counter[str] = Counter()
        self._records: list[Json] = []
        self._last_uuid: str | None = None
        self._floor = random.randrange(11_000, 14_000) if parent else random.randrange(26_000, 48_000)
        self._context, self._cached, self._cached_until_ms = float(self._floor), 0, 0

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def _add(self, kind: str, **fields: Any) -> None:
        agent = {"agentId": self._agent_id} if self._agent_id else {}
        place = {"parentUuid": self._last_uuid, "isSidechain": bool(agent), **agent}
        self._last_uuid = self._uuid()
        self._records.append({**place, "type": kind, **fields, "uuid": self._last_uuid, "timestamp": self.at_ms})

    def _tell(self, content: str | list[Json], chars: float, **fields: Any) -> None:
        self._context += chars / CHARS_PER_TOKEN + 10
        self._add("user", message={"role": "user", "content": content}, **fields)

    def _reply(self, blocks: list[Json]) -> None:
        random = self._random
        output = (
            sum(len(msgspec.json.encode(block.get("input") or block["text"])) for block in blocks) / CHARS_PER_TOKEN
        )
        if random.random() < 0.4:
            signature = noise(random, int(600 * random.lognormvariate(0, 1)) + 200)
            blocks.insert(0, {"type": "thinking", "thinking": "", "signature": signature})
            output += len(signature) * TOKENS_PER_SIGNATURE_CHAR
        read = self._cached if self.at_ms < self._cached_until_ms else 0
        write = int(self._context) - read - 3
        lifetime, seconds = ("5m", 300) if self._agent_id else ("1h", 3600)
        usage: Json = {
            "input_tokens": 3,
            "cache_creation_input_tokens": write,
            "cache_read_input_tokens": read,
            "output_tokens": int(output) + 1,
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "service_tier": "standard",
            "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 0}
            | {f"ephemeral_{lifetime}_input_tokens": write},
        }
        self.at_ms += random.randrange(3_000, 20_000)
        self._cached, self._cached_until_ms = read + write, self.at_ms + seconds * 1000
        self._context += output
        self._spent.update(
            {
                "inputTokens": 3,
                "outputTokens": usage["output_tokens"],
                "cacheReadInputTokens": read,
                "cacheCreationInputTokens": write,
                f"cacheCreationEphemeral{lifetime}InputTokens": write,
            }
        )
        id = f"{random.getrandbits(96):024x}"
        stop_reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        for block in blocks:
            message = {"model": self._model, "id": f"msg_{id}", "type": "message", "role": "assistant"}
            self._add(
                "assistant",
                message=message | {"content": [block], "stop_reason": stop_reason, "usage": usage},
                requestId=f"req_{id}",
            )

    def _use(self, tool: str) -> tuple[Json, str | list[Json], Json]:
        """A call's input, its result, and the client's second copy of that."""
        random = self._random
        name = (
            "db/schema.sql" if random.random() < 0.12 else f"src/{random.choice(NOUNS)}/{random.choice(NOUNS[:4])}.py"
        )
        path = f"{self._shared['cwd']}/{name}"
        if tool == "Read":
            code = filler(random, "code", 7000 if name.endswith(".sql") else 3500)
            numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(code.split("\n"), 1))
            return {"file_path": path}, numbered, {"type": "text", "file": {"filePath": path, "content": code}}
        if tool == "Edit":
            old, new = filler(random, "code", 300), filler(random, "code", 450)
            copy = {"filePath": path, "oldString": old, "newString": new, "originalFile": filler(random, "code", 9000)}
            return {"file_path": path, "old_string": old, "new_string": new}, f"Updated {path}.", copy
        if tool == "Write":
            code = filler(random, "code", 3000)
            return {"file_path": path, "content": code}, f"Created {path}.", {"filePath": path, "content": code}
        if tool == "Agent":
            agent = Conversation(random, self._shared["cwd"], "claude-sonnet-5-6", self.at_ms, 0, self.id)
            report = agent.turn(random.randrange(5, 30))
            self.agents.append(agent)
            self.at_ms = agent.at_ms
            task = {"subagent_type": "Explore", "description": "Survey the code", "prompt": filler(random, "talk", 500)}
            return task, report, {"status": "completed", "agentId": agent._agent_id, "content": report}
        if tool.startswith("mcp__"):
            source = {"type": "base64", "media_type": "image/png", "data": screenshot(random, self._image_bytes)}
            return {"url": "http://localhost:3000"}, [{"type": "image", "source": source}], {"source": source}
        log = filler(random, "log", 1100)
        asked = {"command": random.choice(_COMMANDS)} if tool == "Bash" else {"pattern": random.choice(NOUNS)}
        return asked, log, {"stdout": log, "stderr": "", "interrupted": False}

    def turn(self, requests: int) -> str:
        """A prompt, a loop of tool calls, and the closing reply."""
        random = self._random
        typed = filler(random, "talk", 160)
        self._tell(typed, len(typed))
        tools = list(_TOOL_WEIGHTS)[: 4 if self._agent_id else None]
        for _ in range(requests - 1):
            if self._context > compaction_tokens(LARGE_WINDOW):
                self._compact()
            chosen = random.choices(tools, list(_TOOL_WEIGHTS.values())[: len(tools)], k=1 + (random.random() < 0.15))
            uses = [(f"toolu_{random.getrandbits(96):024x}", tool, *self._use(tool)) for tool in chosen]
            said = [{"type": "text", "text": filler(random, "talk", 120)}] if random.random() < 0.5 else []
            self._reply([*said, *({"type": "tool_use", "id": use[0], "name": use[1], "input": use[2]} for use in uses)])
            for id, _, _, result, copy in uses:
                chars = len(result) if isinstance(result, str) else _SCREENSHOT_TOKENS * CHARS_PER_TOKEN
                self._tell([{"tool_use_id": id, "type": "tool_result", "content": result}], chars, toolUseResult=copy)
        answer = filler(random, "talk", 900)
        self._reply([{"type": "text", "text": answer}])
        self._spent.update(inputTokens=600, outputTokens=30, cacheReadInputTokens=self._cached)  # A prompt suggestion.
        self.turn_ends.append((self.at_ms, self._cached))
        return answer

    def _compact(self) -> None:
        summary = filler(self._random, "talk", 12_000)
        after = self._floor + int(len(summary) / CHARS_PER_TOKEN)
        sizes = {"trigger": "auto", "preTokens": int(self._context), "postTokens": after}
        before, self._last_uuid = self._last_uuid, None
        self._add("system", subtype="compact_boundary", logicalParentUuid=before, compactMetadata=sizes)
        self._context, self._cached = self._floor, self._floor - 4000
        self._tell(summary, len(summary), isCompactSummary=True)

    def work(self, requests: int) -> None:
        """Turns, with a pause now and then that outlasts the cache."""
        while requests > 0:
            self.at_ms += self._random.randrange(20_000, 240_000) * (60 if self._random.random() < 0.05 else 1)
            length = min(requests, self._random.randrange(2, 18))
            self.turn(length)
            requests -= length

    def fork(self) -> None:
        """Go on as a new session, whose file repeats all that came before."""
        for record in self._records:
            record.setdefault("requestSessionId", self.id)
        self.id = self._shared["sessionId"] = self._uuid()
        self._past_agents, self.agents = self.agents, []

    def _cost_state(self, shift_ms: int) -> Json:
        """The total that the client writes as it exits. It includes suggestions and summaries that no record shows."""
        totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for conversation in self, *self._past_agents, *self.agents:
            totals[conversation._model].update(conversation._spent)
        began_ms = self._records[0]["timestamp"] + shift_ms
        return {"type": "cost-state", "sessionId": self.id, "startTime": began_ms, "modelUsage": totals}

    def save(self, client_folder: str, title: str = "", shift_ms: int = 0, closed: bool = False) -> int:
        """Write the transcript and those of its agents. Returns their size in bytes."""
        name = os.path.join(self.id, "subagents", f"agent-{self._agent_id}") if self._agent_id else self.id
        path = os.path.join(client_folder, "projects", folder_for(self._shared["cwd"]), f"{name}.jsonl")
        lines = [
            {**record, "timestamp": _iso(record["timestamp"] + shift_ms), **self._shared} for record in self._records
        ]
        lines += [self._cost_state(shift_ms)] if closed else []
        lines += [{"type": "ai-title", "aiTitle": title, "sessionId": self.id}] if title else []
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            size = file.write(msgspec.json.Encoder().encode_lines(lines))
        os.utime(path, ((self.at_ms + shift_ms) / 1000,) * 2)
        return size + sum(agent.save(client_folder, shift_ms=shift_ms) for agent in self.agents)


def _iso(at_ms: int) -> str:
    return datetime.fromtimestamp(at_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
