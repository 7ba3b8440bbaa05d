"""The mod through which `/distill` and `/trim-images` act on the running session."""

from ctxtoll.install.feature import Feature, Wiring

feature = Feature(
    "Lets /distill and /trim-images act on the running session.",
    lambda _: Wiring(mod="rewrite.js inplace.js"),
    on_by_default=True,
    without_mod="/distill and /trim-images write a copy to resume.",
)
