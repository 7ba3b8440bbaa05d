"""The user's `config.toml`: its shape, and how it is checked."""

import os
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ctxtoll.core.calendar import WEEKDAYS
from ctxtoll.core.errors import CtxtollError
from ctxtoll.core.prices import PriceTable
from ctxtoll.files.paths import home

Amount = Annotated[float, Meta(ge=0, le=1e12)]
Count = Annotated[int, Meta(gt=0, le=2**53)]


class Section(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class LongContext(Section):
    above_tokens: Count
    input_factor: Amount
    output_factor: Amount


class ModelPrice(Section):
    """Dollars per million tokens."""

    input: Amount | None = None
    output: Amount | None = None
    write_5m: Amount | None = None
    write_1h: Amount | None = None
    read: Amount | None = None
    fast_factor: Amount | None = None
    window_tokens: Count | None = None
    long_context: LongContext | None = None


class Config(Section):
    timezone: str | None = None
    billing_day: Annotated[int, Meta(ge=1, le=31)] = 1
    start_of_week: str = "monday"
    prices: dict[str, ModelPrice] = {}

    def __post_init__(self) -> None:
        self.start_of_week = self.start_of_week.lower()
        if self.start_of_week not in WEEKDAYS:
            raise ValueError("start_of_week must be a weekday, such as monday")
        for model in self.prices:
            if not self.price_table().find(model):
                raise ValueError(f"{model!r} is not in the bundled prices, so it needs both input and output")

    def price_table(self) -> PriceTable:
        return PriceTable(msgspec.to_builtins(self.prices))


def config_path() -> str:
    return os.path.join(home(), "config.toml")


def load_config() -> Config:
    path = config_path()
    if not os.path.exists(path):
        return Config()
    try:
        with open(path, encoding="utf-8-sig") as file:
            return msgspec.toml.decode(file.read(), type=Config)
    except UnicodeDecodeError:
        raise CtxtollError(f"{path} is not UTF-8.", "Save it as UTF-8 and try again.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise CtxtollError(f"{path}: {error}.", "Correct that setting, or remove it to get the default.") from None
