"""The rules, bundled and the user's, as plain data. Light enough for hooks to import."""

import os

from ctxtoll.files.paths import home
from ctxtoll.files.state import read_state, write_state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Rule = dict[str, Any]
    Rules = dict[str, Rule]

_FORMAT = 1


def user_rules_path() -> str:
    return os.path.join(home(), "filter.toml")


def load_rules() -> "Rules":
    """Each rule by name, with only the keys that it sets. Reading TOML is slow, so a checked copy is kept as state."""
    paths = [os.path.join(os.path.dirname(__file__), "rules.toml"), *filter(os.path.exists, [user_rules_path()])]
    stamp = [_FORMAT, *(f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}" for stat in map(os.stat, paths))]
    state = read_state("filter-rules")
    if state.get("stamp") != stamp:
        from ctxtoll.filter.rule_file import read_rule_files

        state = {"stamp": stamp, "rules": read_rule_files(paths)}
        write_state("filter-rules", state)
    rules: Rules = state["rules"]
    return rules


def listed(rules: "Rules", key: str) -> "list[Any]":
    """What all of these rules list under a key."""
    return [item for rule in rules.values() for item in rule.get(key, ())]
