from ctxtoll.install.feature import Feature, Hook, Wiring

_HOOKS = [
    Hook("UserPromptSubmit", "pointer"),
    Hook("SessionStart", "pointer", "clear|resume"),
    Hook("Stop", "pointer"),
    Hook("SessionEnd", "pointer"),
]

feature = Feature(
    summary="Notes the window you last typed in, keeps the ledger current, and gives budget warnings.",
    wiring=lambda _: Wiring(hooks=_HOOKS),
    on_by_default=True,
)
