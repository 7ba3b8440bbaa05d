import compileall
import os
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [f"tests.support.{path.stem}" for path in sorted((Path(__file__).parent / "support").glob("*.py"))]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Some tests fill the disk, and a Python that compiled a module just then would leave it cut short for the rest."""
    compileall.compile_dir(Path(__file__).parent.parent / "src", quiet=1)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch user for every test, so that none can reach the real home or inherit a variable."""
    from tests.support.home import ScratchHome

    scratch = ScratchHome(tmp_path_factory.mktemp("home"))
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in scratch.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.chdir(scratch.path)
    if hasattr(time, "tzset"):
        time.tzset()
    return scratch
