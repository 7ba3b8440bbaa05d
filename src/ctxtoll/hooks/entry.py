"""The door through which the client runs every hook. `install.launch` has the command line that leads here."""

import gc
import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

# Set by `doctor`, which wants to know that a hook loads without letting it act.
REHEARSAL = "CTXTOLL_REHEARSAL"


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
    if os.environ.get(REHEARSAL):
        return "ready\n"
    payload = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace") or "{}")
    answer = run(payload)
    if answer is None:
        return ""
    return f"{answer if isinstance(answer, str) else json.dumps(answer)}\n"


def main() -> None:
    """Always exits 0: the client reads 2 as "block", and shows the user any other failure on every call."""
    gc.disable()
    _, _, os.environ["CTXTOLL_HOME"], name = sys.argv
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
