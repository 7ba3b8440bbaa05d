"""The user's `config.toml`: its shape, and how it is checked."""

import os
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct, field

from ctxtoll.core.calendar import WEEKDAYS
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.prices import PriceTable
from ctxtoll.files.settings import config_path

Amount = Annotated[float, Meta(ge=0, le=1e12)]
Count = Annotated[int, Meta(gt=0, le=2**53)]
Dollars = Annotated[float, Meta(gt=0, le=1e12)]
Segment = Literal[
    "model", "project", "bar", "context", "rent", "ratio", "turns", "cost", "five_hour", "turns_left", "seven_day",
    "cache", "miss", "droppable", "burning", "guard", "budget", "advice",
]  # fmt: skip


class Section(Struct, forbid_unknown_fields=True):
    pass


class LongContext(Section):
    above_tokens: Count
    input_factor: Amount
    output_factor: Amount


class ModelPrice(Section, omit_defaults=True):
    """Dollars per million tokens."""

    input: Amount | None = None
    output: Amount | None = None
    write_5m: Amount | None = None
    write_1h: Amount | None = None
    read: Amount | None = None
    fast_factor: Amount | None = None
    window_tokens: Count | None = None
    long_context: LongContext | None = None


class Statusline(Section):
    segments: tuple[Segment, ...] = get_args(Segment)
    warn_tokens: Count = 60_000
    high_tokens: Count = 120_000
    full_percent: Count = 80
    show_cost: bool = False


class Guard(Section):
    """`ask` is the first limit and `stop` the second. `docs/guard.md` explains each measure."""

    ask_session_usd: Dollars = 25
    stop_session_usd: Dollars = 40
    ask_machine_usd: Dollars = 50
    stop_machine_usd: Dollars = 80
    ask_agents: Annotated[int, Meta(ge=0, le=2**53)] = 16
    stop_agents: Count = 40
    ask_agent_burst: Count = 8
    stop_agent_burst: Count = 24
    ask_agent_context_tokens: Count = 1_000_000
    stop_agent_context_tokens: Count = 1_500_000
    ask_agent_tokens_per_minute: Count = 10_000_000
    stop_agent_tokens_per_minute: Count = 15_000_000
    consent_minutes: Count = 30


class Budget(Section):
    day_usd: Dollars | None = None
    month_usd: Dollars | None = None
    project_usd: dict[str, Dollars] = {}
    warn_percent: Annotated[int, Meta(ge=1, le=100)] = 80


class Autopilot(Section):
    holdout: Annotated[float, Meta(ge=0, le=1)] = 0
    cold_only: bool = False


class Team(Section):
    url: str | None = None
    machine: str | None = None


class Config(Section):
    timezone: str | None = None
    billing_day: Annotated[int, Meta(ge=1, le=31)] = 1
    start_of_week: str = "monday"
    prices: dict[str, ModelPrice] = {}
    statusline: Statusline = field(default_factory=Statusline)
    guard: Guard = field(default_factory=Guard)
    budget: Budget = field(default_factory=Budget)
    autopilot: Autopilot = field(default_factory=Autopilot)
    team: Team = field(default_factory=Team)

    def __post_init__(self) -> None:
        self.start_of_week = self.start_of_week.lower()
        if self.start_of_week not in WEEKDAYS:
            raise ValueError("start_of_week must be a weekday, such as monday")
        for model in self.prices:
            if not self.price_table().find(model):
                raise ValueError(f"{model!r} is not in the bundled prices, so it needs both input and output")

    def price_table(self) -> PriceTable:
        return PriceTable(msgspec.to_builtins(self.prices))


def load_config() -> Config:
    path = config_path()
    if not os.path.exists(path):
        return Config()
    try:
        with open(path, encoding="utf-8-sig") as file:
            return msgspec.toml.decode(file.read(), type=Config, strict=False)
    except UnicodeDecodeError:
        raise CtxtollError(f"{path} is not UTF-8.", "Save it as UTF-8 and try again.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise CtxtollError(f"{path}: {error}.", "Correct that setting, or remove it to get the default.") from None
