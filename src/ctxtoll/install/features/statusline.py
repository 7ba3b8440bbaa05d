from ctxtoll.install.feature import Feature, Wiring

feature = Feature(
    summary="Shows what the next message costs.",
    # Without a timer the client redraws only after a reply, and the cache's countdown would stand still.
    wiring=lambda _: Wiring(status_line="statusline", refresh_seconds=10),
    on_by_default=True,
)
