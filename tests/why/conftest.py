import pytest

from ctxtoll.sources import tracer


@pytest.fixture
def traced_paths(monkeypatch):
    """The transcripts that this process has read message by message."""
    paths, trace_file = [], tracer.trace_file
    monkeypatch.setattr(tracer, "trace_file", lambda path, new: paths.append(path) or trace_file(path, new))
    return paths
