import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ctxtoll
from ctxtoll.install.entries import shell_line
from ctxtoll.install.faults import read_faults
from ctxtoll.install.installer import install
from ctxtoll.install.launch import hook_argv, shell_argv

PAYLOAD = {"session_id": "s", "model": {"id": "claude-opus-5-6", "display_name": "Opus 5.6"}}
SHELLS = [shell for shell in map(shutil.which, ("bash", "pwsh")) if shell]
PACKAGES = 5


def run(argv, stdin=None, **options):
    stdin = json.dumps(PAYLOAD).encode() if stdin is None else stdin
    return subprocess.run(argv, input=stdin, capture_output=True, check=False, **options)


def test_the_projects_modules_and_python_variables_are_out_of_reach(home):
    for name in "json", "ctxtoll", "site":
        (home.path / f"{name}.py").write_text("raise SystemExit(2)")
    done = run(hook_argv("statusline"), env=home.env | {"PYTHONPATH": str(home.path), "PYTHONHOME": "/gone"})
    assert b"Opus 5.6" in done.stdout


@pytest.mark.parametrize(("name", "stdin"), [("guard", b"{"), ("guard", b"[]"), ("no_such_hook", b"{}")])
def test_a_fault_is_logged_and_the_client_hears_nothing(name, stdin):
    done = run(hook_argv(name), stdin)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert list(read_faults()) == [name]


def test_a_status_line_that_fails_is_blank_even_with_no_home_to_log_in(home):
    home.own.write_text("A file where the folder should be.")
    done = run(hook_argv("statusline"), b"\xff{")
    assert (done.returncode, done.stdout, done.stderr) == (0, b"\n", b"")


def test_a_deleted_package_ends_quietly(home):
    argv = hook_argv("guard")
    argv[PACKAGES] = str(home.path)
    done = run(argv)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_package_moved_by_an_upgrade_is_found():
    argv = hook_argv("statusline")
    argv[PACKAGES] = "/gone/python3.10/site-packages"
    assert b"Opus 5.6" in run(argv).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Needs links.")
@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("windows", [False, True])
def test_awkward_paths_survive_the_shell(home, monkeypatch, shell, windows):
    if shell.endswith("pwsh") and not windows:
        pytest.skip("PowerShell gets only the Windows form.")
    folder = home.path / "Program Files (x86)" / "O'Neil & zoë"
    folder.mkdir(parents=True)
    (folder / "venv").symlink_to(sys.prefix)
    (folder / "ctxtoll").symlink_to(Path(ctxtoll.__file__).parent)
    monkeypatch.setenv("CTXTOLL_HOME", str(folder / "$data"))
    argv = hook_argv("statusline")
    argv[0], argv[PACKAGES] = str(folder / "venv" / "bin" / "python"), str(folder)
    assert b"Opus 5.6" in run([shell, "-c", shell_line(argv, windows)]).stdout
    assert (folder / "$data").is_dir()


@pytest.mark.skipif(sys.platform == "win32", reason="The other line is a POSIX command.")
@pytest.mark.parametrize(("theirs", "above"), [("grep -o Opus", ["Opus"]), ("no-such-program", [])])
def test_both_status_lines_show_and_get_the_payload(home, theirs, above):
    settings = home.claude / "settings.json"
    settings.write_text(json.dumps({"statusLine": {"type": "command", "command": theirs}}))
    install(other_line="both")
    install()
    *lines, ours = (
        run(shell_argv(json.loads(settings.read_text())["statusLine"]["command"])).stdout.decode().splitlines()
    )
    assert lines == above
    assert "Opus 5.6" in ours
