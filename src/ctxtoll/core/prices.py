"""List prices, and the arithmetic that turns tokens into dollars. Light enough for hooks to import."""

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WEB_SEARCH_USD = 0.01
US_ONLY_FACTOR = 1.1
NEVER = 2**62


def plain_model(model: str) -> str:
    """The first-party name of a model, without the marks that cloud providers and gateways add."""
    name = model.lower().rpartition("/")[2].rpartition("anthropic.")[2].partition("[")[0].partition("@")[0]
    if not name.startswith("claude-"):
        return name
    parts = name.partition(":")[0].replace(".", "-").split("-")
    while parts[-1] in ("v1", "v2", "latest", "0") or (len(parts[-1]) == 8 and parts[-1].isdigit()):
        parts.pop()
    return "-".join(parts)


class Rates:
    """What one token of each kind costs."""

    def __init__(self, input: float, output: float, write_5m: float, write_1h: float, read: float) -> None:
        self.input = input
        self.output = output
        self.write_5m = write_5m
        self.write_1h = write_1h
        self.read = read

    def scaled(self, input_factor: float, output_factor: float) -> "Rates":
        return Rates(
            self.input * input_factor,
            self.output * output_factor,
            self.write_5m * input_factor,
            self.write_1h * input_factor,
            self.read * input_factor,
        )

    def write(self, cache_seconds: float) -> float:
        return self.write_1h if cache_seconds > 300 else self.write_5m

    def split(self, input: int, output: int, write: int, write_1h: int, read: int) -> tuple[float, float, float, float]:
        """The cost of input, output, cache writes and cache reads. `write` includes `write_1h`."""
        writes = (write - write_1h) * self.write_5m + write_1h * self.write_1h
        return input * self.input, output * self.output, writes, read * self.read


# In input-equivalents, not dollars: how a model with no price is weighed.
USUAL_RATIOS = Rates(1, 5, 1.25, 2, 0.1)


class Price:
    """One model's entry in the table."""

    def __init__(self, entry: "dict[str, Any]") -> None:
        usual = USUAL_RATIOS.scaled(entry["input"], entry["input"])
        self.base = Rates(**{kind: entry.get(kind, rate) / 1e6 for kind, rate in vars(usual).items()})
        self.fast_factor: float = entry.get("fast_factor", 1)
        self.window_tokens: int | None = entry.get("window_tokens")
        self._tier = entry.get("long_context", {})
        self.tier_above_tokens: int = self._tier.get("above_tokens", NEVER)
        self.tier_until_ms: int = self._tier.get("until_ms", NEVER)

    def is_long(self, context_tokens: float, at_ms: float) -> bool:
        return context_tokens > self.tier_above_tokens and at_ms < self.tier_until_ms

    def rates(self, fast: bool = False, us_only: bool = False, long: bool = False) -> Rates:
        """Dollars per token for a request with these traits."""
        factor = (self.fast_factor if fast else 1) * (US_ONLY_FACTOR if us_only else 1)
        tier = self._tier if long else {}
        return self.base.scaled(factor * tier.get("input_factor", 1), factor * tier.get("output_factor", 1))

    def input_equivalents(self, cost_usd: float) -> float:
        return cost_usd / self.base.input if self.base.input else 0.0


class PriceTable:
    """The bundled table, with the user's entries laid over it field by field."""

    def __init__(self, overrides: "dict[str, dict[str, Any]] | None" = None) -> None:
        with open(os.path.join(os.path.dirname(__file__), "prices.json"), encoding="utf-8") as file:
            bundled = json.load(file)
        self.date: str = bundled["date"]
        self._entries: dict[str, dict[str, Any]] = bundled["models"]
        for model, entry in (overrides or {}).items():
            name = plain_model(model)
            self._entries[name] = self._entries.get(name, {}) | entry
        self._found: dict[str, Price | None] = {}

    def models(self) -> list[str]:
        return list(self._entries)

    def find(self, model: str) -> Price | None:
        """The model's price. A new model never borrows an elder's: it is unknown."""
        if model not in self._found:
            entry = self._entries.get(plain_model(model), {})
            self._found[model] = Price(entry) if "input" in entry and "output" in entry else None
        return self._found[model]

    def tier(self, model: str) -> tuple[int, int]:
        """Above how many tokens, and until when, the model's requests are long."""
        price = self.find(model)
        return (price.tier_above_tokens, price.tier_until_ms) if price else (NEVER, NEVER)
