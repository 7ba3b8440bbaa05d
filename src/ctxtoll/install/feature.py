"""How a feature says what it needs from the client."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal

from ctxtoll.install import features


@dataclass(frozen=True)
class Hook:
    """On the client's `event`, run `hooks/NAME.py`."""

    event: str
    name: str
    matcher: str = ""
    timeout_seconds: int = 10


@dataclass(frozen=True)
class Wiring:
    hooks: Sequence[Hook] = ()
    status_line: str = ""  # The name of the hook that draws it.
    refresh_seconds: int = 0
    mod: str = ""  # JavaScript files in `features/`, separated by spaces. They are joined into one module.
    allow: Sequence[str] = ()  # Permission rules.
    env: Mapping[str, str] = field(default_factory=dict)
    stubs: Mapping[str, str] = field(default_factory=dict)  # A slash command's name and its description.


@dataclass(frozen=True)
class Option:
    """An option of `enable NAME`: `cold_only` is typed `--cold-only`. The default gives its type; False is a flag."""

    name: str
    default: bool | int | float | str
    help: str


@dataclass(frozen=True)
class Setup:
    """What a feature may look at: its options, and the user's settings without ctxtoll's features in them."""

    options: Mapping[str, Any]
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Check:
    """One line of `doctor`. Only a problem makes it exit non-zero."""

    state: Literal["ok", "note", "problem"]
    text: str
    fix: str = ""


@dataclass(frozen=True)
class Feature:
    summary: str
    wiring: Callable[[Setup], Wiring]
    on_by_default: bool = False
    options: Sequence[Option] = ()
    vet: Callable[[Setup], None] = lambda setup: None  # Raises CtxtollError to refuse being switched on.
    checks: Callable[[Setup], Iterable[Check]] = lambda setup: ()
    without_mod: str = ""  # What is lost where the client's mods are off.
    after_enable: str = ""  # What to tell the user once it is on.


def all_features() -> dict[str, Feature]:
    names = sorted(module.name for module in pkgutil.iter_modules(features.__path__))
    return {name: import_module(f"{features.__name__}.{name}").feature for name in names}
