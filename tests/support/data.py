"""Real transcripts and payloads. They are no part of the project, so tests on them skip where they are absent."""

import os
import tarfile
from pathlib import Path

import pytest

DATA = Path(os.environ.get("CTXTOLL_TEST_DATA") or Path(__file__).resolve().parents[3] / "shared" / "data")


def shared_data(*parts):
    if not (path := DATA.joinpath(*parts)).exists():
        pytest.skip("real transcripts are not present; CTXTOLL_TEST_DATA names their folder")
    return path


def shared_paths(pattern):
    """Parameters for a test, one for each match."""
    return [pytest.param(path, id=path.relative_to(DATA).as_posix()) for path in sorted(DATA.glob(pattern))]


@pytest.fixture(scope="session")
def field(tmp_path_factory):
    """A client folder that holds the field set. Tests share it, so do not write to it."""
    folder = tmp_path_factory.mktemp("field")
    with tarfile.open(shared_data("field", "projects.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder
