"""Rewrite the bundled price table from the installed genai-prices package (MIT, by Pydantic).

.venv/bin/pip install --upgrade genai-prices && .venv/bin/python scripts/refresh_prices.py
"""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from genai_prices.data import providers

from ctxtoll.core.prices import plain_model

TARGET = Path(__file__).resolve().parent.parent / "src/ctxtoll/core/prices.json"
RATE_FIELDS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "write_5m": "cache_write_mtok",
    "write_1h": "cache_write_1h_mtok",
    "read": "cache_read_mtok",
}

# What genai-prices lacks, as observed in Claude Code 2.1.358.
FAST_FACTORS = {
    **dict.fromkeys(["opus-5-6", "opus-5-5", "opus-5", "opus-4-8", "fable-5-2", "mythos-5-2"], 2),
    **dict.fromkeys(["opus-4-7", "opus-4-6"], 6),
}
PRICED_LIKE = {"mythos-5": "fable-5", "mythos-5-1": "fable-5-1"}
# These run at 200k or at 1M by a choice that transcripts do not record, so the table names no window.
WINDOW_VARIES = {"opus-4-6", "sonnet-4-6", "sonnet-4-5"}


def base(rate):
    return float(getattr(rate, "base", rate))


def long_context(eras):
    """The tier of the latest era that had one, with the day on which that era ended."""
    for index, era in reversed(list(enumerate(eras))):
        prices = era.prices
        if tiers := getattr(prices.input_mtok, "tiers", None):
            tier = {
                "above_tokens": tiers[0].start,
                "input_factor": float(tiers[0].price) / base(prices.input_mtok),
                "output_factor": float(prices.output_mtok.tiers[0].price) / base(prices.output_mtok),
            }
            if later := eras[index + 1 :]:
                ended = datetime.fromisoformat(str(later[0].constraint.start_date)).replace(tzinfo=UTC)
                tier["until_ms"] = int(ended.timestamp() * 1000)
            return tier
    return None


def build_models():
    (anthropic,) = (provider for provider in providers if provider.id == "anthropic")
    models = {}
    for model in anthropic.models:
        eras = model.prices if isinstance(model.prices, list) else [model]
        if eras[-1].prices.cache_read_mtok is None:
            continue  # Older than prompt caching, so older than the client.
        rates = [{name: base(getattr(era.prices, field)) for name, field in RATE_FIELDS.items()} for era in eras]
        if any(earlier != rates[-1] for earlier in rates):
            raise SystemExit(f"{model.id} changed its base rates, and the table holds one set for all of history.")
        name = plain_model(model.id).removeprefix("claude-")
        optional = {
            "fast_factor": FAST_FACTORS.get(name),
            "window_tokens": None if name in WINDOW_VARIES else model.context_window,
            "long_context": long_context(eras),
        }
        models[name] = rates[-1] | {key: value for key, value in optional.items() if value}
    for name, twin in PRICED_LIKE.items():
        models.setdefault(name, models[twin])
    return {f"claude-{name}": entry for name, entry in sorted(models.items())}


if __name__ == "__main__":
    rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in build_models().items())
    head = f'"date": "{datetime.now(UTC).date()}", "source": "genai-prices {version("genai-prices")}"'
    TARGET.write_text(f'{{{head}, "models": {{\n{rows}\n}}}}\n', encoding="utf-8", newline="\n")
