import shutil
import sysconfig
from collections.abc import Iterator

from ctxtoll.install.feature import Check, Feature, Wiring
from ctxtoll.store.stash import RECALL


def check_path() -> Iterator[Check]:
    if not shutil.which("ctxtoll"):
        fix = f"Add {sysconfig.get_path('scripts')} to PATH, or install it with `pipx` or `uv tool`."
        yield Check("note", "`ctxtoll` is not on PATH, so the model cannot run `ctxtoll recall`.", fix)


feature = Feature(
    summary="Lets the model run `ctxtoll recall`, and nothing else, without a permission prompt.",
    wiring=lambda _: Wiring(allow=[f"Bash({RECALL}*)"]),
    on_by_default=True,
    checks=lambda _: check_path(),
)
