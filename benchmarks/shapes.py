"""Every report on histories of ordinary and odd shapes, against ccusage's one."""

import shutil

from benchmarks.harness import show_seconds
from tests.support.home import ScratchHome, prompt, response

REPORTS = [["usage"], ["watch", "--once"], ["floor"], ["hidden"], ["savings"], ["why"], ["replay"], []]


def tiny_files(folder):
    home = ScratchHome(folder)
    for number in range(50_000):
        home.session(cwd=f"/home/user/project-{number % 200}").add(prompt(), response(write=20_000))


def one_large_session(folder):
    session = ScratchHome(folder).session()
    for number in range(2000):
        read = 20_000 + number % 8 * 40_000
        session.add(
            *(
                line
                for step in range(20)
                for line in (prompt("word " * 10_000), response(10, 90, 2000, read + step * 2000))
            )
        )


def one_long_line(folder):
    ScratchHome(folder).session().add(response(), prompt("word " * 10_000_000), response(read=20_000))


def run(bench):
    shapes = {"empty": bench.home().claude, "field set": bench.field(), "1 GB": bench.history()}
    shapes["one 50 MB line"] = bench.cached("long-line", one_long_line) / ".claude"
    if bench.large:
        shapes["50,000 tiny files"] = bench.cached("tiny-files", tiny_files) / ".claude"
        shapes["one 2 GB session"] = bench.cached("large-session", one_large_session) / ".claude"
        shapes["10 GB"] = bench.history(10)
    for shape, folder in shapes.items():
        if folder:
            (folder / "projects").mkdir(exist_ok=True)
            _time_reports(bench, shape, bench.home(folder))


def _time_reports(bench, shape, home):
    peer = bench.ccusage(home)
    bench.race(peer, runs=1)
    figures = []
    for arguments in REPORTS:
        shutil.rmtree(home.own, ignore_errors=True)
        report = bench.ctxtoll(home, *arguments, "--json")
        report.run()
        report.run()
        figures.append(f"{' '.join(arguments[:1]) or 'overview'} {' / '.join(map(show_seconds, report.seconds))}")
    bench.report(f"First / repeat, {shape}", ", ".join(figures), f"ccusage {show_seconds(peer.median)}")
