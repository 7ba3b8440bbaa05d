import ast
from pathlib import Path

from ctxtoll.install.feature import Feature, Hook, Setup, Wiring

_FOLDER = Path(__file__).parents[2] / "hooks" / "slash"
_TIMEOUT_SECONDS = 300  # The first one may have to read the whole history.


def slash_commands() -> dict[str, Path]:
    return {path.stem.replace("_", "-"): path for path in sorted(_FOLDER.glob("[a-z]*.py"))}


def _description(path: Path) -> str:
    return (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]


def _wiring(_: Setup) -> Wiring:
    stubs = {name: _description(path) for name, path in slash_commands().items()}
    hook = Hook("UserPromptExpansion", "slash", f"^({'|'.join(stubs)})$", _TIMEOUT_SECONDS)
    return Wiring(hooks=[hook], stubs=stubs)


feature = Feature(
    summary="Slash commands that cost no tokens, such as /burn and /toll.", wiring=_wiring, on_by_default=True
)
