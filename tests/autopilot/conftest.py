import pytest

from ctxtoll.files.journal_lines import read_journal
from ctxtoll.install.installer import enable
from tests.support.fake_api import call


class Cabin:
    """What the tests of a running session share."""

    def __init__(self, client):
        self.client, self._files = client, 0

    def read(self, lines=400, folder=""):
        """A call that reads a new file of about 22 tokens a line. File N holds the word `secret-N-`."""
        self._files += 1
        path = self.client.cwd / folder / f"file-{self._files}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"secret-{self._files}- and more words to fill the line\n" * lines, encoding="utf-8")
        return call("Read", file_path=str(path))

    def reads(self, number):
        return [self.read() for _ in range(number)]

    def cold_session(self, *replies):
        """The id of a session with those replies and four long reads, whose cache has expired."""
        self.client.api.play([*replies, *self.reads(4), "I have read them."])
        session_id = self.client.run("Read the files.")["session_id"]
        self.client.age(4000)
        self.client.api.play()
        return session_id

    def edits(self):
        return list(read_journal("autopilot"))


@pytest.fixture
def cabin(client):
    return Cabin(client)


@pytest.fixture
def autopilot(cabin):
    enable("autopilot")
    yield cabin
    assert not cabin.client.api.of("compaction")
