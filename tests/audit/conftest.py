import json
import sys
from pathlib import Path

import pytest

from tests.support.client import merge_json


class Project:
    """A trusted folder of the real client's user."""

    def __init__(self, client, home):
        self.client, self.home, self.path = client, home, client.cwd
        self.settings = client.config / "settings.json"
        self.trust(True)

    def trust(self, trusted):
        self.state(projects={str(self.path): {"hasTrustDialogAccepted": trusted}})

    def state(self, **values):
        merge_json(self.client.config / ".claude.json", values)

    def server(self, **offer):
        script = Path(__file__).with_name("mcp_server.py")
        return {"command": sys.executable, "args": ["-IS", str(script), json.dumps(offer)]}

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def run(self, *arguments, **options):
        return self.home.run("floor", *arguments, env=self.client.env, cwd=self.path, **options)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def findings(self):
        return {finding["id"]: finding for finding in self.json("audit")["findings"]}

    def first_request(self):
        self.client.api.play()
        self.client.run("Hello.")
        return self.client.api.last


@pytest.fixture
def project(client, home):
    return Project(client, home)
