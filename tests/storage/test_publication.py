"""Whatever happens to an export, the target is the old inventory or the new one."""

import errno
import fcntl
import itertools
import os
import signal
import stat
import subprocess

import pytest

import msprof_analysis as ma
from msprof_analysis._base import output
from msprof_analysis._export import spreading
from msprof_analysis._storage import publish
from msprof_analysis._storage.publish import publishing
from msprof_analysis.errors import OutputError

from ..forked import run_until_signal
from ..support import bare_capture, content, run, run_on_full_disk, snapshot, task

pytestmark = pytest.mark.slow


# Runs the command, and signals itself just before its n-th change to the file system.
def neighbours(out):
    return {path.name for path in out.parent.iterdir() if out.name in path.name}


@pytest.fixture
def old_capture(tmp_path):
    return bare_capture(tmp_path / "old", [task()])


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_signal_at_any_moment(capture, old_capture, tmp_path, out, signal_number):
    states = {
        "old": content(ma.export(old_capture, tmp_path / "a").path),
        "new": content(ma.export(capture, tmp_path / "b", tables=["tasks"]).path),
    }
    seen = set()
    for moment in itertools.count():
        ma.export(old_capture, out, force=True)  # The run after a kill.
        assert neighbours(out) == {out.name}
        arguments = ["export", capture, "-o", out, "--tables", "tasks", "--force"]
        result = run_until_signal(signal_number, moment, *arguments)
        if result.returncode == 0:
            break
        killed = signal_number == signal.SIGKILL
        assert (result.returncode, result.stderr) == ((-9, "") if killed else (130, "error: interrupted\n"))
        [state] = [name for name, expected in states.items() if expected == content(out)]
        seen.add(state)
        if moment % 2:  # Otherwise the next export is of another capture.
            assert content(ma.export(capture, out, tables=["tasks"], force=True)) == states["new"]
    assert seen == {"old", "new"}


@pytest.mark.parametrize("most_bytes", [0, 3000])
def test_a_full_disk(capture, old_capture, out, most_bytes):
    before = snapshot(ma.export(old_capture, out).path)
    result = run_on_full_disk(most_bytes, "export", capture, "-o", out, "--force")
    assert result.returncode == 3
    [message] = result.stderr.splitlines()
    assert message.startswith(f"error: cannot write {out}: File too large")
    assert snapshot(out) == before


def test_a_forced_export_replaces_everything(capture, old_capture, out):
    ma.export(capture, out)
    (out / ".DS_Store").touch()
    assert ma.export(old_capture, out, force=True).tables["tasks"] == 1
    assert len(list(out.glob("tasks/*"))) == 1
    assert not (out / "api_calls").exists()


def test_an_empty_folder_a_new_path_and_a_link_are_accepted(old_capture, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    for name in ("empty", "a/b/c", "link"):
        assert ma.export(old_capture, tmp_path / name).tables["tasks"] == 1
    assert (tmp_path / "link").is_symlink()


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", ".git"])
def test_any_other_folder_is_refused(capture, out, name):
    out.mkdir()
    (out / name).write_text('{"format_version": 1, "tables": {}}')
    before = snapshot(out)
    with pytest.raises(OutputError, match="not empty and not an inventory"):
        ma.export(capture, out)
    assert snapshot(out) == before


@pytest.mark.parametrize("name", ["notes.txt", "tasks/notes.txt"])
def test_a_file_added_to_an_inventory_is_not_deleted(capture, out, name):
    ma.export(capture, out)
    (out / name).write_text("mine")
    with pytest.raises(OutputError, match=f"would delete {name}"):
        ma.export(capture, out, force=True)
    assert (out / name).read_text() == "mine"


def test_a_file_is_refused(capture, out):
    out.write_text("mine")
    for target in (out, out / "below"):
        with pytest.raises(OutputError, match=str(out)):
            ma.export(capture, target)
    assert out.read_text() == "mine"


def test_a_second_writer_is_refused(capture, out):
    with publishing(out) as (folder, _):
        (folder / "first").touch()
        result = run("export", capture, "-o", out)
    assert result.returncode == 3
    assert "another export" in result.stderr
    assert [path.name for path in out.iterdir()] == ["first"]


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_full_disk_keeps_the_finished_units(capture, out, monkeypatch):
    write, written = spreading.write_table_file, []

    def write_three(path, *rest):
        (write if len(written) < 3 else failing(errno.ENOSPC))(path, *rest)
        written.append(path)

    monkeypatch.setattr(spreading, "write_table_file", write_three)
    with pytest.raises(OutputError, match="No space left"):
        ma.export(capture, out, jobs=1)
    staging = out.with_name(f".{out.name}.building")
    assert sorted(path.suffix for path in staging.rglob("*.*")) == [".jsonl", *[".parquet"] * 3]
    monkeypatch.setattr(spreading, "write_table_file", lambda *own: written.append(write(*own)))
    assert len(list(ma.export(capture, out).path.glob("*/*"))) == len(written)


def test_without_an_atomic_exchange_the_next_export_finds_the_old_inventory(
    capture, old_capture, out, monkeypatch
):
    monkeypatch.setattr(output, "exchange", lambda *_: False)
    ma.export(capture, out)
    before = content(ma.export(old_capture, out, force=True))
    staging = out.with_name(f".{out.name}.building")
    (staging / "new").mkdir(parents=True)
    out.rename(staging / "old")
    with pytest.raises(OutputError, match="would lose"):
        ma.export(capture, out)
    assert content(out) == before


def test_an_old_inventory_that_cannot_be_removed_blocks_nothing(capture, out, monkeypatch):
    ma.export(capture, out)
    (out / "tasks").chmod(0o555)
    ma.export(capture, out)
    assert neighbours(out) == {out.name}
    with monkeypatch.context() as patch:
        patch.setattr(publish, "remove_tree", lambda _: None)
        ma.export(capture, out)
        ma.export(capture, out)
    ma.export(capture, out)
    assert neighbours(out) == {out.name}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("top", [0o700, 0o755])
def test_permissions_are_kept(capture, out, top):
    ma.export(capture, out, tables=["tasks"])
    for path in out.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    out.chmod(top)
    meanwhile = set()
    ma.export(capture, out, progress=lambda _: meanwhile.add(mode(out.with_name(f".{out.name}.building"))))
    assert (mode(out), meanwhile) == (top, {0o700})
    assert {(path.is_dir(), mode(path)) for path in out.rglob("*")} == {(True, 0o700), (False, 0o600)}


def test_an_output_folder_keeps_its_permissions(out):
    out.mkdir(0o700)
    with output.OutputFolder(out, bool).publishing() as folder:
        assert mode(folder.parent) == 0o700
        (folder / "result").touch()
    assert (mode(out), neighbours(out)) == (0o700, {out.name})


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_file_system_without_locks(capture, out, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", failing(code))
    staging = out.with_name(f".{out.name}.building")
    with publishing(out):
        [claim] = staging.glob("writer.*")
        with pytest.raises(OutputError, match="another export"):
            ma.export(capture, out)
    staging.mkdir()
    (elsewhere := staging / "writer.0.1.another-host").touch()
    with pytest.raises(OutputError, match="another export"):
        ma.export(capture, out)
    os.utime(elsewhere, (0, 0))
    with subprocess.Popen(["true"]) as ended:
        (staging / claim.name.replace(f".{os.getpid()}.", f".{ended.pid}.")).touch()
    assert ma.export(capture, out).complete
    assert neighbours(out) == {out.name}
