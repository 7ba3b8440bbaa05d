"""The door through which the client runs every hook. `install.launch` has the command line that leads here."""

import gc
import os
import site
import sys

from ctxtoll.install.launch import REHEARSAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


class _LateSitePackages:
    """Hooks start without site-packages, which are slow to set up. The first import that needs them brings them in."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if path is not None or name in sys.stdlib_module_names:
            return None
        from importlib.util import find_spec

        sys.meta_path.remove(self)
        site.main()
        gc.enable()
        return find_spec(name)


def _answer(name: str) -> str:
    import json

    run = __import__(f"ctxtoll.hooks.{name}", fromlist=["run"]).run
    text = sys.stdin.buffer.read().decode("utf-8", "replace").removeprefix("\ufeff").strip()
    if REHEARSAL in os.environ:
        print(REHEARSAL, file=sys.stderr, flush=True)
        if not text:
            return ""
    answer = run(json.loads(text or "{}"))
    if answer is None:
        return ""
    return f"{answer if isinstance(answer, str) else json.dumps(answer)}\n"


def main() -> None:
    """Always exits 0: the client reads 2 as "block", and shows the user any other failure on every call."""
    gc.disable()
    _, _, home, name = sys.argv
    os.environ["CTXTOLL_HOME"] = os.environ.get(REHEARSAL, home)
    sys.meta_path.append(_LateSitePackages())
    output = "\n" if name == "statusline" else ""
    try:
        output = _answer(name)
    except Exception as error:
        from ctxtoll.install.faults import record_fault

        record_fault(name, error)
    finally:
        sys.stdout.buffer.write(output.encode("utf-8", "replace"))
        sys.stdout.flush()
        os._exit(0)  # Tearing the interpreter down would add a tenth to the run.
