"""A generated conversation on a machine where ctxtoll is in use, with what telemetry and the journal say of it."""

from collections.abc import Iterator
from random import Random
from typing import Any

from ctxtoll.core.events import Event
from ctxtoll.core.units import MINUTE_MS
from ctxtoll.demo.session import CHARS_PER_TOKEN, Conversation, Json
from ctxtoll.demo.text import filler
from ctxtoll.files.journal import record

_RULES = {"pytest -v": "pytest", "npm test": "jest", "make build": "make", "docker compose logs api": "container-logs"}
_FILTERED_CHARS = 6000
# The client zeroes these in a message that it writes again.
_COUNTS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Observed(Conversation):
    def __init__(self, random: Random, cwd: str, model: str, floor: int, entrypoint: str, version: str) -> None:
        super().__init__(random, cwd, model, 0, 3000)
        self._context = self._floor = floor
        self._shared |= {"entrypoint": entrypoint, "version": version}
        self._last_read = ""
        self._side_requests: list[tuple[int, str, int, int, int, int]] = []
        self._deeds: list[tuple[int, str, Json]] = []

    def _ask_aside(self, source: str, output: int) -> None:
        write, read = (0, self._cached) if self.at_ms < self._cached_until_ms else (self._cached, 0)
        self._side_requests.append((self.at_ms, source, 400, output, write, read))
        self._spent.update(inputTokens=400, outputTokens=output, cacheReadInputTokens=read)
        self._spent.update(cacheCreationInputTokens=write, cacheCreationEphemeral5mInputTokens=write)

    def _compact(self) -> None:
        self._ask_aside("compact", 9000)
        super()._compact()

    def turn(self, requests: int) -> str:
        if self._cached and self._random.random() < 0.25:
            self._ask_aside("away_summary", 120)
            self.at_ms += self._random.randrange(5 * MINUTE_MS, 20 * MINUTE_MS)
        return super().turn(requests)

    def _use(self, tool: str) -> tuple[Json, str | list[Json], Json]:
        asked, result, copy = super()._use(tool)
        if tool == "Read":
            self._last_read = asked["file_path"]
        elif tool in ("Edit", "Write") and self._last_read:  # As in real work, a change follows its read.
            asked["file_path"] = copy["filePath"] = self._last_read
        if (rule := _RULES.get(asked.get("command", ""))) and self._random.random() < 0.5:
            sizes = {"chars_before": len(result) + self._random.randrange(_FILTERED_CHARS), "chars_after": len(result)}
            self._deeds.append((self.at_ms + 1, "filter", {"rule": rule, **sizes}))
        return asked, result, copy

    def distil(self) -> None:
        """As `/distill` does: the prompts and replies are written again, and the tool calls become a note."""
        boundaries = [at for at, one in enumerate(self._records) if one["type"] == "system"]
        held = [one["message"] for one in self._records[boundaries[-1] + 1 if boundaries else 0 :]]
        tokens_before, before, self._last_uuid = int(self._context), self._last_uuid, None
        self._add("system", subtype="compact_boundary", logicalParentUuid=before, compactMetadata={"trigger": "manual"})
        self._context, self._cached = self._floor, self._floor - 4000
        for message in held:
            if isinstance(content := message["content"], str):
                self._tell(content, len(content))
            elif content[0]["type"] == "text":
                self._context += len(content[0]["text"]) / CHARS_PER_TOKEN
                self._add("assistant", message=message | {"usage": dict.fromkeys(_COUNTS, 0)})
        note = filler(self._random, "log", 9000)
        self._tell(note, len(note), isMeta=True)
        sizes = {"tokens_before": tokens_before, "tokens_after": int(self._context)}
        self._deeds.append((self.at_ms + 1, "autopilot", {"reason": "distill", **sizes}))

    def journal(self, shift_ms: int) -> None:
        for at_ms, kind, details in self._deeds:
            record(kind, self.id, at_ms=at_ms + shift_ms, **details)

    def events(self, shift_ms: int) -> Iterator[Event]:
        """The requests that no transcript shows."""
        asides: list[tuple[Any, ...]] = [(self._model, *request) for request in self._side_requests]
        for one in self, *self.agents:
            source = "prompt_suggestion" if one is self else "agent_summary"
            asides += [(one._model, at_ms, source, 600, 30, 0, read) for at_ms, read in one.turn_ends]
        for number, (model, at_ms, source, fresh, output, write, read) in enumerate(asides):
            facts = f"req_{self.id}_{number}", True, self.id, at_ms + shift_ms, source, model, self._shared["version"]
            yield Event(*facts, False, False, fresh, output, write, 0, read, 0, from_telemetry=True)
