import shutil
from collections.abc import Iterator

from ctxtoll.install.feature import Check, Feature, Setup, Wiring
from ctxtoll.store.stash import RECALL


def _checks(_: Setup) -> Iterator[Check]:
    if not shutil.which("ctxtoll"):
        fix = "Add the folder that holds it to PATH, or install it with `pipx` or `uv tool`."
        yield Check("note", "`ctxtoll` is not on PATH, so the model cannot run `ctxtoll recall`.", fix)


feature = Feature(
    summary="Lets the model run `ctxtoll recall`, and nothing else, without a permission prompt.",
    wiring=lambda _: Wiring(allow=[f"Bash({RECALL}*)"]),
    on_by_default=True,
    checks=_checks,
)
