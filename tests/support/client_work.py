"""A scripted programmer for the fake API: a seeded mix of reads, searches, edits and test runs on a small project.

The steps are fixed, but like a real model it must see a file to edit it. If the text has left its context, it spends
a request on reading the file again.
"""

import random

from tests.support.fake_api import call, thinking

WORDS = ["order", "cart", "price", "total", "user", "item", "stock", "queue", "cache", "route", "field", "index"]
TEST_RUNNER = """import sys
for number in range(int(sys.argv[1])):
    print(f"tests/test_shop.py::test_case_{number:03} PASSED [{number % 100:3}%]")
print(sys.argv[1], "passed")
"""


class Programmer:
    def __init__(self, client, requests, seed=0, turn_requests=(6, 24)):
        self.client, self.random = client, random.Random(seed)
        self.turns = []
        self._files, self._edits = 0, {}
        (client.cwd / "run_tests.py").write_text(TEST_RUNNER, encoding="utf-8")
        while requests:
            length = min(requests, self.random.randint(*turn_requests))
            self.turns.append([*(self._step() for _ in range(length - 1)), (None, [self._prose(90)])])
            requests -= length

    def prompts(self):
        """Yields each turn's prompt once its replies are scripted, with the last words of its last reply."""
        for number, steps in enumerate(self.turns):
            waiting = [*steps[:-1], (None, [f"{steps[-1][1][0]} Task {number} is finished."])]
            self.client.api.play(lambda request, waiting=waiting: self._reply(request, waiting))
            yield f"Now do task {number}, and keep the tests passing.", f"Task {number} is finished."

    def files(self):
        return {path.name: path.read_bytes() for path in self.client.cwd.glob("*.py")}

    def _reply(self, request, waiting):
        needed = waiting[0][0]
        if needed and f"# All of {needed.name}".encode() not in request.raw:
            return [thinking(300), call("Read", file_path=str(needed))]
        return waiting.pop(0)[1]

    def _step(self):
        """The file that must be in view, and the reply."""
        lead = [thinking(self.random.randint(300, 2000))] * (self.random.random() < 0.6)
        lead += [self._prose(25)] * (self.random.random() < 0.4)
        kind = self.random.choices(["read", "edit", "test", "search"], [35, 25, 20, 20])[0] if self._files else "read"
        if kind == "read":
            return None, [*lead, call("Read", file_path=str(self._new_file()))]
        # Mostly the file just read, and now and then a much older one.
        age = self.random.randrange(self._files if self.random.random() < 0.15 else min(2, self._files))
        path = self.client.cwd / f"module_{self._files - age}.py"
        if kind == "edit":
            done = self._edits[path] = self._edits.get(path, 0) + 1
            old, new = f"# Revision {done - 1}.", f"{self._code(self.random.randint(4, 25))}# Revision {done}."
            return path, [*lead, call("Edit", file_path=str(path), old_string=old, new_string=new)]
        command = f"python run_tests.py {self.random.randint(10, 90)}"
        if kind == "search":
            command = f"grep -n {self.random.choice(WORDS)} {path.name}"
        return None, [*lead, call("Bash", command=command)]

    def _new_file(self):
        self._files += 1
        path = self.client.cwd / f"module_{self._files}.py"
        code = self._code(self.random.randint(40, 220))
        path.write_text(f"#!/usr/bin/env python\n{code}# Revision 0.\n\n\n\n\n# All of {path.name}\n", encoding="utf-8")
        return path

    def _code(self, lines):
        return "".join("{}_{} = {}({}, {}.{})\n".format(*self.random.choices(WORDS, k=6)) for _ in range(lines))

    def _prose(self, words):
        return " ".join(self.random.choices(WORDS, k=words)).capitalize() + "."
