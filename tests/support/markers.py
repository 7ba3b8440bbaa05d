"""`-m client` selects the tests that drive the real client."""

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "client: drives the real Claude Code client")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "client" in item.fixturenames:
            item.add_marker("client")
