from ctxtoll.install.feature import Feature, Hook, Wiring

feature = Feature(
    summary="Notes the window you last typed in, keeps the ledger current, and gives budget warnings.",
    wiring=lambda _: Wiring(hooks=[Hook(event, "pointer") for event in ("UserPromptSubmit", "Stop", "SessionEnd")]),
    on_by_default=True,
)
