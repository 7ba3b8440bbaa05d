"""The two ways to keep the client running over several turns: stream-json, and a terminal."""

import json
import os
import queue
import shutil
import subprocess
import tempfile
import threading
import time

import psutil

TMUX = shutil.which("tmux")  # Looked up before a test empties the environment.


def wait_until(condition, seconds=30, describe=lambda: ""):
    """Poll until the condition gives a true value, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s in vain.\n{describe()}")
        time.sleep(0.05)
    return value


def end_process_tree(pid):
    try:
        root = psutil.Process(pid)
        processes = [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return
    for process in processes:
        try:
            process.kill()
        except psutil.NoSuchProcess:
            continue


class Conversation:
    """One headless client that takes prompt after prompt. `events` holds every line that it has printed."""

    def __init__(self, command, cwd, env):
        formats = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self.process = subprocess.Popen([*command, *formats], cwd=cwd, env=env, **pipes)
        self.events = []
        self._results = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.stdin.close()
        self._reader.join(0 if failure else 10)
        if self._reader.is_alive():
            end_process_tree(self.process.pid)
        self.process.wait()

    def _read(self):
        with self.process.stdout as lines:
            for event in map(json.loads, lines):
                self.events.append(event)
                if event["type"] == "result":
                    self._results.put(event)
        self._results.put(None)

    def send(self, content):
        """Send text or content blocks without waiting. During a turn this is a message typed mid-turn."""
        line = {"type": "user", "message": {"role": "user", "content": content}}
        print(json.dumps(line), file=self.process.stdin, flush=True)

    def result(self, seconds=60):
        """The `result` event of the next turn to end."""
        if (event := self._results.get(timeout=seconds)) is None:
            raise EOFError(f"The client ended. Its last events: {self.events[-3:]}")
        return event

    def ask(self, content, seconds=60):
        self.send(content)
        return self.result(seconds)


class Terminal:
    """The interactive client in a tmux server of its own, ready for a prompt once entered."""

    def __init__(self, command, cwd, env, columns, rows):
        self._folder = tempfile.mkdtemp(dir="/tmp")  # A socket's path must be short.
        self._command = [TMUX, "-u", "-f", os.devnull, "-S", f"{self._folder}/tmux"]
        self._env = env
        self._tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), "-c", str(cwd), *command)
        self.pid = int(self._tmux("display-message", "-p", "#{pane_pid}"))

    def __enter__(self):
        try:
            self.wait_for("❯")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        end_process_tree(self.pid)
        subprocess.run([*self._command, "kill-server"], env=self._env, capture_output=True, check=False)
        shutil.rmtree(self._folder)

    def _tmux(self, *arguments):
        return subprocess.check_output([*self._command, *arguments], env=self._env, encoding="utf-8")

    def screen(self, colour=False):
        """What the terminal shows, scrollback included."""
        return self._tmux("capture-pane", "-p", "-J", "-S", "-", *(["-e"] if colour else []))

    def wait_for(self, text, seconds=30):
        """Returns the screen once it shows the text."""
        return wait_until(lambda: text in (screen := self.screen()) and screen, seconds, self.screen)

    def press(self, *keys):
        """Keys by their tmux names: Enter, Escape, C-u, Down."""
        self._tmux("send-keys", *keys)

    def send(self, text):
        """Type a line and press Enter."""
        shown_before = self.screen()
        self._tmux("send-keys", "-l", "--", text)
        wait_until(lambda: self.screen() != shown_before, describe=self.screen)
        time.sleep(0.3)  # An Enter that comes with the text counts as part of a paste.
        self.press("Enter")
