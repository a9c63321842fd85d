"""Writing one file without harming another."""

import errno
import os

import pytest

from msprof_analysis._base.output import OutputFile
from msprof_analysis.errors import OutputError

from ..support import snapshot


def output(path, force=False):
    return OutputFile(path, "ours", lambda head: head.startswith(b"ours"), force)


def write(path, force=False):
    with output(path, force).publishing() as draft:
        draft.write_text("ours, new")


@pytest.mark.parametrize(("old", "force"), [("", False), ("ours, old", False), ("a thesis", True)])
def test_a_file_is_replaced_and_keeps_its_mode(tmp_path, old, force):
    (path := tmp_path / "file").write_text(old)
    path.chmod(0o640)
    write(path, force)
    assert snapshot(tmp_path) == {"file": b"ours, new"}
    assert path.stat().st_mode & 0o777 == 0o640


def test_another_file_is_kept_even_if_it_appears_meanwhile(tmp_path):
    path = tmp_path / "file"
    with pytest.raises(OutputError, match=r"is not ours.*--force"), output(path).publishing():
        path.write_text("a thesis")
    assert snapshot(tmp_path) == {"file": b"a thesis"}


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_force_replaces_only_regular_files(tmp_path, make):
    make(tmp_path / "special")
    with pytest.raises(OutputError, match="special: exists and is not a regular file"):
        write(tmp_path / "special", force=True)


@pytest.mark.parametrize(
    ("error", "raised"),
    [(OSError(errno.ENOSPC, "No space"), OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path, error, raised):
    (path := tmp_path / "file").write_text("ours, old")
    with pytest.raises(raised), output(path).publishing():
        raise error
    assert snapshot(tmp_path) == {"file": b"ours, old"}


def test_a_link_is_followed_and_folders_are_made(tmp_path):
    (link := tmp_path / "link").symlink_to("new/folder/file")
    write(link)
    assert link.is_symlink()
    assert (tmp_path / "new/folder/file").read_text() == "ours, new"
