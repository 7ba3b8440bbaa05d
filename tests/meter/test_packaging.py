import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).resolve().parents[2]


def test_wheel_holds_every_file_and_runs_outside_the_checkout(home):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(home.path))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(unpacked := home.path / "unpacked")
    sources = [path for path in (ROOT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert [path for path in sources if not (unpacked / path.relative_to(ROOT / "src")).exists()] == []

    env = {"PYTHONPATH": str(unpacked)}
    where = [sys.executable, "-c", "import ctxtoll; print(ctxtoll.__file__)"]
    assert str(unpacked) in subprocess.check_output(where, env=home.env | env, text=True)
    assert home.json("usage", "--demo", env=env)["totals"]["cost_usd"] > 0
