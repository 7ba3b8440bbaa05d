"""What every benchmark shares: scratch users, pinned peers, generated histories, and fair timing."""

import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ctxtoll.demo.machine import write_history
from tests.support.data import DATA
from tests.support.home import ScratchHome

CACHE = Path(__file__).resolve().parent.parent / ".cache" / "benchmarks"
CTXTOLL = Path(sys.executable).with_name("ctxtoll")
NPM_PLATFORM = f"{sys.platform}-{'arm64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x64'}"
HISTORY_ENDS_MS = 1_798_761_600_000  # 2027-01-01


@dataclass
class Command:
    """`before` runs ahead of each run, untimed."""

    argv: list
    env: dict
    before: object = None
    stdin: bytes = b""
    cwd: Path | None = None
    seconds: list = field(default_factory=list)

    def _start(self, output):
        if self.before:
            self.before()
        with tempfile.TemporaryFile() as given:
            given.write(self.stdin)
            given.seek(0)
            began = time.perf_counter()
            return began, psutil.Popen(
                self.argv, env=self.env, cwd=self.cwd, stdin=given, stdout=output, stderr=subprocess.DEVNULL
            )

    def run(self):
        """Time one run, and return what it printed."""
        with tempfile.TemporaryFile() as output:
            began, process = self._start(output)
            process.communicate()
            self.seconds.append(time.perf_counter() - began)
            if process.returncode:
                raise SystemExit(f"{self.argv} failed with status {process.returncode}")
            output.seek(0)
            return output.read()

    def peak_mb(self):
        """The most memory that the process and its workers held together, sampled in a run of its own."""
        _, process = self._start(subprocess.DEVNULL)
        peak = 0
        while process.poll() is None:
            try:
                sizes = [one.memory_full_info() for one in (process, *process.children(recursive=True))]
                peak = max(peak, sum(getattr(size, "pss", size.rss) for size in sizes))
            except psutil.Error:
                pass  # It ended under our eyes.
            time.sleep(0.002)
        return peak / 1e6

    @property
    def median(self):
        return statistics.median(self.seconds)


class Bench:
    def __init__(self, scratch, large):
        self.scratch, self.large, self.rows = Path(scratch), large, []

    def home(self, client_folder=None):
        """A new scratch user, who reads `client_folder` if one is given."""
        home = ScratchHome(tempfile.mkdtemp(dir=self.scratch))
        if client_folder:
            home.env["CLAUDE_CONFIG_DIR"] = str(client_folder)
        return home

    def npm(self, package):
        """The folder of an npm package, named with its version."""

        def fetch(folder):
            name = subprocess.check_output([shutil.which("npm"), "pack", "--silent", package], cwd=folder, text=True)
            with tarfile.open(folder / name.strip()) as archive:
                archive.extractall(folder, filter="data")

        return self.cached(package.replace("/", "-"), fetch) / "package"

    def ccusage(self, home):
        program = self.npm(f"@ccusage/ccusage-{NPM_PLATFORM}@20.0.24") / "bin" / "ccusage"
        program.chmod(0o755)
        return Command([program, "claude", "daily", "--offline", "--json"], home.env)

    def ctxtoll(self, home, *arguments, first=False, **options):
        """With `first`, each run starts from an empty ledger."""
        if first:
            options["before"] = lambda: shutil.rmtree(home.own, ignore_errors=True)
        return Command([CTXTOLL, *arguments], home.env, **options)

    def history(self, gigabytes=1):
        """A client folder with the seeded history: about 900 files to the gigabyte."""
        return self.cached(
            f"history-{gigabytes}gb",
            lambda folder: write_history(str(folder), gigabytes * 10**9, HISTORY_ENDS_MS, 90, 110_000, seed=gigabytes),
        )

    def field(self):
        """A client folder with the field set, or None where that is absent."""
        archive = DATA / "field" / "projects.tar.xz"
        if not archive.exists():
            return None
        return self.cached("field", lambda folder: shutil.unpack_archive(archive, folder, filter="data"))

    def cached(self, name, make):
        """A folder that `make` fills once and later runs reuse."""
        if not (folder := CACHE / name).exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=CACHE))
            make(draft)
            os.replace(draft, folder)
        return folder

    def race(self, *commands, runs=7):
        """Run the commands in turn, so that all meet the same machine. Returns their outputs from a warming round."""
        outputs = [command.run() for command in commands]
        for command in commands:
            command.seconds.clear()
        for _ in range(runs):
            for command in commands:
                command.run()
        return outputs

    def report(self, name, ours, peer="", ratio="", target="", runs=None):
        self.rows.append({"name": name, "ours": ours, "peer": peer, "ratio": ratio, "target": target, "runs": runs})
        print(f"| {name} | {ours} | {peer} | {ratio} | {target} |", flush=True)

    def compare(self, name, ours, peer, peer_name, target=""):
        """Report two raced commands."""
        speed = peer.median / ours.median
        ratio = f"{speed:.1f}× faster" if speed >= 1.05 else f"{1 / speed:.2f}× as long"
        runs = {"ours": ours.seconds, "peer": peer.seconds}
        self.report(name, show_seconds(ours.median), f"{peer_name} {show_seconds(peer.median)}", ratio, target, runs)

    def save(self):
        machine = {"python": sys.version, "platform": platform.platform(), "cores": os.cpu_count()}
        CACHE.mkdir(parents=True, exist_ok=True)
        (CACHE / "last-run.json").write_text(json.dumps({**machine, "rows": self.rows}, indent=1), encoding="utf-8")


def show_seconds(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
