"""distill, its backups, recall and the stash, as a user meets them."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ctxtoll.core.errors import CtxtollError
from ctxtoll.distill import originals
from ctxtoll.distill.prune import holdings, prune
from ctxtoll.distill.recall import recall
from ctxtoll.distill.session import distill
from ctxtoll.store import stash
from tests.distill.sessions import PNG, chat, content_of, ids_in, image, numbered, records_of, respond, use, words
from tests.support.home import prompt, response

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, modes or limits")


@pytest.fixture
def session(home):
    session = home.session().add(prompt("Mend the cart."), {"type": "custom-title", "customTitle": "Cart"})
    respond(session, use("Read", numbered("cart"), file_path="/cart.py"), use("Read", [image()]), read=30_000)
    return chat(session)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def age_stash():
    for path in stash.pack_paths():
        os.utime(path, (0, 0))


def test_a_session_is_named_by_path_id_prefix_or_title_or_picked(home, session):
    for name in session.path, session.id, session.id[:6], "cart":
        assert home.json("distill", name, "--dry-run")["source_path"] == str(session.path)
    picked = home.run("distill", stdin="7\n1\n")
    [copy] = set(session.path.parent.iterdir()) - {session.path}
    assert "Cart" in picked.stderr
    assert f"claude --resume {copy.stem}" in picked.stdout
    assert f"Cart (distilled {copy.stem[:8]})" in picked.stdout
    assert "No session was picked" in home.run("distill", status=1).stderr


def test_a_dry_run_measures_the_same_and_writes_nothing(home, session):
    before = files_in(home.path)
    preview = distill(str(session.path), dry_run=True)
    assert files_in(home.path) == before
    assert preview.kinds == distill(str(session.path)).kinds


@posix
def test_the_original_is_untouched_and_all_that_is_written_is_private(home, session):
    before, status = session.path.read_bytes(), session.path.stat()
    report = distill(str(session.path))
    assert (session.path.read_bytes(), session.path.stat().st_mtime_ns) == (before, status.st_mtime_ns)
    assert {path.stat().st_mode & 0o777 for path in (Path(report.path), *files_in(home.own))} == {0o600}
    assert [removal.subject for removal in originals.read_index(report.session_id).removed] == ["", "/cart.py"]


def test_a_file_saved_by_an_editor_gives_the_same_copy(home, session):
    clean = distill(str(session.path))
    session.path.write_bytes(b"\xef\xbb\xbf" + session.path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    saved = distill(str(session.path))
    assert list(map(content_of, records_of(saved.path))) == list(map(content_of, records_of(clean.path)))
    assert saved.skipped_lines == 0


def test_restore_brings_back_every_byte_and_the_subagents(home, session):
    session.agent("a1").add(prompt(), response())
    session.add(b"broken\r\n", b'{"type":"user","unfini')
    before = files_in(home.claude)
    copy = home.json("distill", session.path)
    assert not home.json("distill", "--restore", session.id)["restored"]
    for name in copy["session_id"][:8], "Cart":
        shutil.rmtree(session.path.parent)
        assert home.json("distill", "--restore", name)["restored"]
        assert files_in(home.claude) == before
    session.path.write_bytes(b"Something else.")
    assert "differs" in home.run("distill", "--restore", session.path, status=1).stderr
    assert session.path.read_bytes() == b"Something else."


def test_a_damaged_backup_restores_nothing(session):
    report = distill(str(session.path))
    Path(report.backup).write_bytes(Path(report.backup).read_bytes()[:-9])
    session.path.unlink()
    with pytest.raises(CtxtollError, match="damaged"):
        originals.restore(originals.find_backup(session.id))
    assert list(session.path.parent.iterdir()) == [Path(report.path)]


def test_long_output_outlasts_the_originals_folder(session):
    output = session.path.with_suffix("") / "tool-results" / "b1.txt"
    output.parent.mkdir(parents=True)
    output.write_text("All of it.", encoding="utf-8")
    respond(session, use("Bash", f"<persisted-output>\nFull output saved to: {output}\n"))
    records = records_of(distill(str(session.path)).path)
    shutil.rmtree(session.path.with_suffix(""))
    named = content_of(records[-2])[0]["content"].partition("saved to: ")[2].strip()
    assert Path(named).read_text(encoding="utf-8") == "All of it."


@pytest.mark.parametrize("content", [b"", b"Dear diary\n", b'{"a": 1}\n[2]\n', PNG * 99, b"[" * 100_000], ids=len)
def test_a_file_that_is_no_transcript_is_refused(home, content):
    (path := home.claude / "odd.jsonl").write_bytes(content)
    with pytest.raises(CtxtollError, match="is not a Claude Code session"):
        distill(str(path))
    assert list(files_in(home.path)) == [path]


@posix
@pytest.mark.parametrize("limit", [100, 100_000, 300_000])
def test_a_full_disk_leaves_no_session_and_no_backup(home, session, limit):
    import resource

    respond(session, use("Read", [image(random.Random(1).randbytes(200_000))]))
    chat(session.add(prompt("Talk. " * 100_000)))
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}
    assert "no session was written" in home.run("distill", session.path, status=1, **full).stderr
    assert list(files_in(home.claude)) == [session.path]
    assert not originals.backup_ids()


@posix
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_a_kill_leaves_no_half_written_session(home, session, stop):
    session.add(session.line({"type": "progress"}) * 500_000)
    process = home.start("distill", session.path)
    while not list(home.own.glob("originals/*/original*")) and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(getattr(signal, stop))
    _, said = process.communicate()
    assert list(files_in(home.claude)) == [session.path]
    assert (b"Stopped" in said) == (stop == "SIGTERM")


@pytest.mark.parametrize("step", ["originals.back_up_folder", "originals.write_index", "meter.Meter.after"])
def test_pruning_clears_what_a_kill_left(home, session, step, monkeypatch):
    session.agent("a1").add(prompt(), response())
    finished = distill(str(session.path))
    before = files_in(home.claude)
    code = "import os, sys; from ctxtoll.distill import meter, originals, session\n"
    code += f"{step} = lambda *_: os._exit(9); session.distill(sys.argv[1])"
    assert subprocess.run([sys.executable, "-c", code, session.path], check=False).returncode == 9
    assert set(session.path.parent.glob("*.jsonl")) == {session.path, Path(finished.path)}
    prune()
    assert len(originals.backup_ids()) == 2  # It might still be running.
    monkeypatch.setattr("ctxtoll.distill.prune.GRACE_SECONDS", -60)
    prune()
    assert (files_in(home.claude), originals.backup_ids()) == (before, [finished.session_id])


def test_a_transcript_in_a_read_only_folder_is_copied_to_the_clients(home, session, monkeypatch):
    source = shutil.move(session.path, home.path / "old.jsonl")
    monkeypatch.setattr(os, "access", lambda path, _: path != str(home.path))
    report = distill(str(source))
    assert Path(report.path).parent.parent == home.claude / "projects"
    assert report.resume == f"claude --resume {report.session_id}"


def test_a_copy_elsewhere_takes_no_strangers_folder_and_keeps_its_entries(home, session):
    (home.path / "shop" / "src").mkdir(parents=True)
    report = distill(str(shutil.move(session.path, home.path / "shop.jsonl")))
    assert not Path(report.path).with_suffix("").exists()
    age_stash()
    assert prune(backup_days=0).removed_entries == prune().removed_entries == 0


def test_records_without_links_keep_their_words(home, session):
    bare = [
        {name: record[name] for name in ("type", "message")}
        for record in records_of(session.path)
        if "message" in record
    ]
    session.path.write_text("".join(json.dumps(record) + "\n" for record in bare), encoding="utf-8")
    assert words(records_of(distill(str(session.path)).path)) == words(bare)


def test_a_damaged_pack_is_not_counted_on(session):
    distill(str(session.path))
    [pack] = map(Path, stash.pack_paths())
    pack.write_bytes(pack.read_bytes()[:-20])
    assert len([stash.get(entry_id) for entry_id in ids_in(distill(str(session.path)).path)]) == 2


def test_recall_prints_exactly_what_was_removed_or_a_part(home):
    whole = "one\r\ntwo\u2028é\n\x1b[1mthree\nfour"
    entry_id = stash.put(whole)
    assert home.start("recall", entry_id).communicate()[0] == whole.encode()
    assert home.run("recall", entry_id, "--lines", "2-3").stdout == "two\u2028é\n\x1b[1mthree\n"
    assert recall(entry_id.upper(), "4-") == "four"
    assert recall(entry_id, "2:4", "e$|^f", numbered=True) == "3:\x1b[1mthree\n4:four"
    for part in {"lines": "0"}, {"lines": "3-2"}, {"lines": "x"}, {"lines": "9"}, {"pattern": "("}:
        with pytest.raises(CtxtollError):
            recall(entry_id, **part)


def test_a_recalled_image_is_a_file(session):
    saved = [recall(entry_id).strip() for entry_id in ids_in(distill(str(session.path)).path)]
    assert [Path(path).read_bytes() for path in saved if path.endswith(".png")] == [PNG]


@pytest.mark.parametrize("entry_id", ["../config.toml", "", "0" * 15, "../../../../a/bc", "0" * 16])
def test_an_id_is_never_a_path(entry_id):
    with pytest.raises(CtxtollError, match=r"not a recall id|no entry"):
        recall(entry_id)


def test_a_damaged_or_newer_pack_is_named_as_such():
    entry_id = stash.put(numbered("a"))
    [pack] = map(Path, stash.pack_paths())
    whole = pack.read_bytes()
    for content, complaint in (whole[:-20], "damaged"), (b"", "damaged"), (whole.replace(b"sh 1", b"sh 2"), "newer"):
        pack.write_bytes(content)
        with pytest.raises(CtxtollError, match=complaint):
            stash.get(entry_id)


def test_a_batch_larger_than_a_pack_is_whole():
    with stash.Batch() as batch:
        texts = {batch.put(text): text for text in (f"{number}" * 1_500_000 for number in range(8))}
    assert len(stash.pack_paths()) > 1
    assert {entry_id: stash.get(entry_id)[0] for entry_id in texts} == texts


def test_the_stash_is_shared_by_content(home, session):
    distill(str(session.path))
    once = holdings()
    distill(str(session.path), "basic")
    assert (holdings().entries, holdings().bytes) == (2, once.bytes)
    assert "2 items" in home.run("stash").stdout


def test_pruning_keeps_what_a_session_an_entry_or_a_backup_names(home, session):
    with stash.Batch() as batch:
        inner, in_backup, _ = (batch.put(numbered(word)) for word in ("inner", "backed up", "unused"))
    outer = stash.put(f"See {stash.hint(inner)}.")
    home.session().agent("a1").add(prompt(stash.hint(outer)))
    report = distill(str(session.add({"type": "progress", "data": stash.hint(in_backup)}).path))
    named = ids_in(report.path)
    session.path.unlink()
    assert (prune().removed_entries, prune().recent_entries) == (0, 1)
    age_stash()
    assert prune(dry_run=True).removed_entries == home.json("stash", "prune")["removed_entries"] == 1
    assert all(stash.get(entry_id) for entry_id in (*named, inner, outer, in_backup))

    Path(report.path).unlink()
    age_stash()
    outcome = prune(backup_days=0)
    assert (outcome.removed_entries, outcome.removed_backups, holdings().entries) == (3, 1, 2)
    assert recall(inner) == numbered("inner")


def test_the_journal_hears_of_distilling_and_recalling(home, session):
    report = distill(str(session.path))
    recall(entry_id := min(ids_in(report.path)))
    distilled, recalled = map(json.loads, (home.own / "journal.jsonl").read_text(encoding="utf-8").split("\n")[1::2])
    assert (distilled["session_id"], distilled["source_id"]) == (report.session_id, session.id)
    assert recalled["entries"] == [entry_id]


def test_distill_and_stash_count_the_same_items(session):
    respond(session, *(use("Read", numbered(word)) for word in ("latest", "latest", "cart", "last")))
    assert distill(str(session.path)).stashed == holdings().entries
