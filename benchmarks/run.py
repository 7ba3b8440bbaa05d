"""Print the table of docs/speed.md: python -m benchmarks.run [NAME ...] [--large]"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Bench

MODULES = {
    path.stem: import_module(f"benchmarks.{path.stem}")
    for path in sorted(Path(__file__).parent.glob("*.py"))
    if path.stem != "run"
}
NAMES = [name for name, module in MODULES.items() if hasattr(module, "run")]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
parser.add_argument("--large", action="store_true", help="add the runs that need many gigabytes and minutes")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"no benchmark is named {', '.join(unknown)}")

print("| Measure | ctxtoll | Peer | Ratio | Target |\n|---|---|---|---|---|")
with tempfile.TemporaryDirectory(prefix="ctxtoll-bench-") as scratch:
    bench = Bench(scratch, arguments.large)
    for name in arguments.names or NAMES:
        MODULES[name].run(bench)
    bench.save()
