"""The status line, from the client's payload and a few small state files. Light enough for hooks to import."""

import os

from ctxtoll.core.prices import USUAL_RATIOS, PriceTable
from ctxtoll.core.units import dollars, duration, folder_name, printable, tokens
from ctxtoll.files.settings import load_settings
from ctxtoll.files.state import dig, read_state
from ctxtoll.live.machine import is_recent, machine_burn
from ctxtoll.live.turns import Memory
from ctxtoll.sources.tail import context_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

GREEN, YELLOW, RED, DIM = "32", "33", "31", "2"
_BAR_CELLS = 12
_CLIENT_MARGIN_CELLS = 4
_NAME_CHARS = 24
_MISS_SHOWN_TURNS = 10
# A narrow terminal loses segments in this order. The context stays.
_LEAST_USEFUL_FIRST = (
    "miss", "seven_day", "droppable", "turns", "project", "turns_left", "ratio", "cost", "bar", "model", "cache",
    "budget", "five_hour", "rent", "burning", "guard",
)  # fmt: skip
# These read as one with the segment before them.
_FOLLOWS = {"context": "bar", "turns_left": "five_hour"}


def _number(value: object, *path: str) -> "Any":
    value = dig(value, *path)
    return value if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15 else None


def _text(value: object, *path: str) -> str:
    value = dig(value, *path)
    return printable(value) if isinstance(value, str) else ""


def _short(name: str) -> str:
    return name if len(name) <= _NAME_CHARS else f"{name[: _NAME_CHARS - 1]}…"


def _variable(name: str, default: float) -> float:
    try:
        return float(os.environ.get(name, ""))
    except ValueError:
        return default


def _cells(text: str) -> int:
    if all(char < "\u0300" or char in "▕█░▏▲…" for char in text):
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in text)


def _context_tokens(window: object) -> int:
    if not isinstance(usage := dig(window, "current_usage"), dict):
        # Older clients keep a running sum in this field, but those that send null mean it.
        known = isinstance(window, dict) and "current_usage" not in window
        return int(_number(window, "total_input_tokens") or 0) if known else 0
    return context_of(usage)


class _Line:
    """Gathers the segments that the payload allows, each as its text and colour."""

    def __init__(self, payload: object, now_ms: int) -> None:
        self.payload, self.now_ms, self.settings = payload, now_ms, load_settings()
        self.options = self.settings["statusline"]
        self.segments: dict[str, tuple[str, str]] = {}
        self.advice: list[str] = []
        self.session_id, self.model = _text(payload, "session_id"), _text(payload, "model", "id")
        self.context = _context_tokens(dig(payload, "context_window"))
        self.price = PriceTable(self.settings["prices"]).find(self.model)
        self.memory = Memory(self.session_id)
        wanted = os.environ.get("CC_SHOW_COST", "").strip().lower()
        self.show_cost = wanted not in ("0", "false", "no", "off") if wanted else self.options["show_cost"]

    def add(self, name: str, text: str, colour: str = "") -> None:
        if text:
            self.segments[name] = text, colour

    def priced(self, count: int, cache_seconds: int = 0) -> tuple[str, str]:
        """Reading these tokens from the cache, or writing them for so long: input-equivalents, and dollars if asked."""
        rates, unit = USUAL_RATIOS, 1.0
        if price := self.price:
            rates = price.rates(dig(self.payload, "fast_mode") is True, long=price.is_long(count, self.now_ms))
            unit = price.base.input
        cost = count * (rates.write(cache_seconds) if cache_seconds else rates.read)
        return tokens(cost / unit if unit else 0), f" ({dollars(cost)})" if price and self.show_cost else ""

    def names(self) -> None:
        payload = self.payload
        folder = _text(payload, "workspace", "project_dir") or _text(payload, "workspace", "current_dir")
        self.add("model", _short(_text(payload, "model", "display_name") or self.model))
        self.add("project", _short(folder_name(folder or _text(payload, "cwd"))))
        if self.show_cost and (cost_usd := _number(payload, "cost", "total_cost_usd")) is not None:
            self.add("cost", dollars(cost_usd))

    def weight(self) -> "dict[str, Any]":
        """Returns the window, where the payload's can be believed."""
        context, options = self.context, self.options
        size = _number(self.payload, "context_window", "context_window_size") or 0
        size = size if size >= context else 0
        percent = _number(self.payload, "context_window", "used_percentage") if size else None
        # The client measures against where it compacts, which may be far short of the model's window.
        whole = "the auto-compact window" if percent and abs(percent - 100 * context / size) > 2 else "the window"
        if percent is None and (limit := size or (self.price and self.price.window_tokens) or 0) >= max(context, 1):
            percent = 100 * context / limit
        colour = RED
        if context < _variable("CC_CTX_HIGH", options["high_tokens"]):
            colour = GREEN if context < _variable("CC_CTX_WARN", options["warn_tokens"]) else YELLOW
        if context:
            if percent is not None:
                filled = round(min(percent, 100) * _BAR_CELLS / 100)
                self.add("bar", f"▕{'█' * filled}{'░' * (_BAR_CELLS - filled)}▏", colour)
            rent, usd = self.priced(context)
            self.add("context", tokens(context), colour)
            self.add("rent", f"{rent}/turn{usd}")
            if colour == RED:
                action, reason = "/clear", "when this task is done"
                if percent and percent >= _variable("CC_CTX_FULL_PCT", options["full_percent"]):
                    action, reason = "/compact", f"now: {percent:.0f}% of {whole} is full"
                self.advice = [
                    f"Each turn now costs {rent} input tokens{usd} before any work. {action} {reason}.",
                    f"Each turn costs {rent}{usd}. {action} {reason.partition(':')[0]}.",
                    f"{rent}/turn: {action}",
                ]
        return {"model": self.model, "window_tokens": size} if size else {}

    def turns(self) -> None:
        requests = _number(self.payload, "prompt_cache", "requests")
        mark = f"{self.context}:{_number(self.payload, 'context_window', 'current_usage', 'output_tokens')}"
        self.memory.note_request(self.context, mark, requests)
        if self.context and (cheapest := self.memory.state.get("cheapest_tokens")):
            self.add("ratio", f"{self.context / cheapest:.1f}×")
        if turns := self.memory.state["turns"]:
            self.add("turns", f"{turns}t", DIM)

    def quota(self) -> "dict[str, Any]":
        seen = {}
        for name, label in ("five_hour", "5h"), ("seven_day", "7d"):
            if (percent := _number(self.payload, "rate_limits", name, "used_percentage")) is not None:
                resets_at = _number(self.payload, "rate_limits", name, "resets_at")
                seen[name] = {"used_percentage": percent, "resets_at": resets_at}
                colour = RED if percent >= 90 else YELLOW if percent >= 75 else ""
                left_ms = (resets_at or 0) * 1000 - self.now_ms
                reset = f" (resets in {duration(left_ms)})" if colour and left_ms > 0 else ""
                self.add(name, f"{label} {percent:.0f}%{reset}", colour)
                if name == "five_hour" and (left := self.memory.turns_left(percent, resets_at or 0)) is not None:
                    self.add("turns_left", f"~{tokens(left)}t left", colour)
        return seen

    def cache(self) -> None:
        cache = dig(self.payload, "prompt_cache")
        count, expires_at = _number(cache, "recache_tokens_if_cold"), _number(cache, "expires_at")
        left_ms = 0 if dig(cache, "warm") is False else expires_at and expires_at * 1000 - self.now_ms
        if count and left_ms is not None and dig(cache, "caching_observed") is not False:
            cold = "".join(self.priced(count, 3600 if _text(cache, "ttl") == "1h" else 300))
            if left_ms > 0:
                left = duration(left_ms) if left_ms >= 60_000 else "<1m"
                self.add("cache", f"cold in {left}, then {cold}", YELLOW if left_ms < 120_000 else DIM)
            else:
                self.add("cache", f"cache cold, next turn {cold}", YELLOW)
        causes = dig(cache, "last_miss_cause", "causes")
        if isinstance(causes, list) and causes:
            age = self.memory.turns_since("miss", _number(cache, "last_miss_at") or 0)
            if age < _MISS_SHOWN_TURNS:
                self.add("miss", f"miss: {_short(_text(causes[0]).replace('_', ' '))}", DIM)

    def marks(self) -> None:
        session_id, now_ms = self.session_id, self.now_ms
        if self.context and (droppable := _number(read_state(f"droppable-{session_id}"), "tokens")):
            self.add("droppable", f"{tokens(droppable)} droppable", DIM)
        others = [(cost, project) for key, (project, cost) in machine_burn(now_ms).items() if key != session_id]
        cost_usd, project = max(others, default=(0, ""))
        if cost_usd >= self.settings["guard"]["ask_session_usd"] / 2:
            self.add("burning", f"▲ {_short(printable(project)) or 'another window'} burning", RED)
        guard = read_state(f"guard-{session_id}")
        for level, text in ("ask", "guard: at its limit"), ("stop", "guard: agents stopped"):
            if is_recent(_number(guard, level, "at_ms") or 0, now_ms):
                self.add("guard", text, RED)
        budget = read_state("budget")
        if budget.get("share") and budget["until_ms"] > now_ms:
            self.add("budget", f"budget {budget['share']:.0%}", RED if budget["share"] >= 1 else YELLOW)

    def joined(self, names: list[str], coloured: bool) -> str:
        line, previous = "", ""
        for name in names:
            text, colour = self.segments[name]
            gap = "" if not previous else " " if _FOLLOWS.get(name) == previous else " · "
            line, previous = line + gap + (f"\x1b[{colour}m{text}\x1b[0m" if colour and coloured else text), name
        return line

    def fitted(self) -> str:
        chosen, coloured = self.options["segments"], not os.environ.get("NO_COLOR")
        width = (_variable("COLUMNS", 0) or 10_000) - _CLIENT_MARGIN_CELLS
        names = [name for name in dict.fromkeys(chosen) if name in self.segments]
        for name in _LEAST_USEFUL_FIRST:
            if name in names and len(names) > 1:
                if _cells(self.joined(names, False)) <= width:
                    break
                names.remove(name)
        rows = [self.joined(names, coloured)]
        if "advice" in chosen and (advice := next((text for text in self.advice if len(text) <= width), "")):
            self.add("advice", advice, RED)
            rows.append(self.joined(["advice"], coloured))
        return "\n".join(filter(None, rows))


def status_line(payload: object, now_ms: int) -> str:
    line = _Line(payload, now_ms)
    line.names()
    line.turns()
    window, quota = line.weight(), line.quota()
    line.cache()
    line.marks()
    try:  # noqa: SIM105, as contextlib is slow to import.
        line.memory.save(window, quota, now_ms)
    except OSError:
        pass  # A full disk costs the counts, not the line.
    return line.fitted() if dig(payload, "model") or line.context or line.session_id else ""
