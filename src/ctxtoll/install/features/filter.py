from ctxtoll.install.feature import Feature, Hook, Wiring
from ctxtoll.store.stash import RECALL

feature = Feature(
    summary="Shortens command output before it enters the context, and keeps every failure.",
    wiring=lambda _: Wiring(
        hooks=[Hook("PostToolUse", "filter", "Bash", 30)], mod="filter.js", allow=[f"Bash({RECALL}*)"]
    ),
    without_mod="The output of a failing command passes unchanged.",
    after_enable='Try it with: pytest -v | ctxtoll filter --command "pytest -v". `ctxtoll savings` keeps the account.',
)
