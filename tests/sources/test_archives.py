import gzip
import io
import json
import os
import random
import shutil
import stat
import tarfile
import tempfile
import zipfile

import pytest

import msprof_analysis as ma
from msprof_analysis._sources.archives import unpacked, unpacking
from msprof_analysis.errors import CaptureWarning, InputError
from msprof_analysis.processors import OpProcessor

from ..csv_samples import SUMMARY, assert_is_the_summary, the_warning
from ..support import ROOT, TASK_DB, content, export, run
from ..workers.test_cluster import cluster_of

pytestmark = pytest.mark.slow

CSV = {"op_summary.csv": SUMMARY}


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def packed(folder, kind="zip", name=None):
    made = shutil.make_archive(folder.parent / (name or folder.name), kind, folder.parent, folder.name)
    return folder.parent / os.path.basename(made)


def zip_of(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def special(name, type, target="", size=0):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = type, str(target), size
    return info


def tar_of(path, files, first=(), last=()):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for info in first:
            archive.addfile(info)
        for name, text in files.items():
            archive.addfile(
                special(name, tarfile.REGTYPE, size=len(text.encode())), io.BytesIO(text.encode())
            )
        for info in last:
            archive.addfile(info)
    return path


def refusal(archive, temporary):
    with pytest.raises(InputError) as error:
        ma.open(archive)
    assert str(error.value).startswith(str(archive))
    assert str(temporary) not in str(error.value)
    assert not list(temporary.iterdir())
    return str(error.value)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar"])
def test_an_archive_gives_the_inventory_of_its_folder_and_can_be_exported_again(
    capture, out, temporary, kind
):
    archive = packed(capture, kind)
    expected = content(export(capture, capture.parent / "plain"))
    expected["manifest.json"]["input"] = archive.name
    for _ in range(2):
        assert content(export(archive, out)) == expected
    assert str(temporary) not in (out / "manifest.json").read_text()
    assert not list(temporary.iterdir())


def test_the_command_names_the_archive(capture, tmp_path, temporary):
    (capture / "device_0" / TASK_DB).write_bytes(b"no database" * 100)
    shutil.rmtree(capture / "device_0/data", ignore_errors=True)
    archive = packed(capture, "gztar", "sent")
    result = run(
        "export", archive, "--source", "sqlite", cwd=tmp_path, env={**os.environ, "PYTHONPATH": ROOT}
    )
    assert result.returncode == 4
    assert f"{archive}/device_0/{TASK_DB}" in result.stderr
    assert "Wrote sent.tar.gz.inventory" in result.stdout
    assert str(temporary) not in result.stdout + result.stderr
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    "files",
    [
        CSV,
        {"called anything.csv": SUMMARY},
        {"run\\op_summary.csv": SUMMARY},
        {"run/op_summary.csv": SUMMARY, "run/._op_summary.csv": "\0", "__MACOSX/run/._op_summary.csv": "\0"},
    ],
)
def test_an_export_in_a_zip(tmp_path, out, files):
    inventory = export(zip_of(tmp_path / "A.ZIP", files), out)
    assert_is_the_summary(inventory)
    assert (inventory.warnings, inventory.runs) == ([], ["."])


def test_the_content_decides_and_a_zip_may_hold_a_tar(tmp_path):
    tar = tar_of(tmp_path / "run.tar (1).gz", CSV)
    for archive in (
        tar,
        shutil.copy(tar, tmp_path / "a.zip"),
        zip_of(tmp_path / "ci.zip", {"a.tgz": tar.read_bytes()}),
    ):
        assert len(OpProcessor(archive).run()) == 2


def test_runs_have_the_labels_that_they_have_in_the_packed_folder(tmp_path):
    later = SUMMARY.replace("17000000", "17000001")
    for top in ("base", "home/me/new"):
        files = {f"{top}/批1/op_summary.csv": SUMMARY, f"{top}/b2/op_summary.csv": later}
        archive = tar_of(tmp_path / "a.tar", files, [special(top, tarfile.DIRTYPE)])
        assert ma.open(archive).runs == ["b2", "批1"]
    both = [
        tar_of(tmp_path / "before.tar.gz", CSV),
        zip_of(tmp_path / "after.zip", {"op_summary.csv": later}),
    ]
    assert ma.open(both).runs == ["after", "before"]
    assert [own["label"] for own in ma.diff(*both).to_dict()["runs"]] == ["before", "after"]
    assert ma.compare(*both).verdict == "pass"


def test_the_newer_of_two_exports_stays_the_newer(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("new.csv", (2026, 1, 2, 0, 0, 0)), "")
        archive.writestr(zipfile.ZipInfo("old.csv", (2026, 1, 1, 0, 0, 0)), "")
    with unpacked(tmp_path / "a.zip") as input:
        assert (input.root / "new.csv").stat().st_mtime - (input.root / "old.csv").stat().st_mtime == 86_400


def test_an_archive_of_an_inventory(capture, out, temporary):
    stored = export(capture, out, tables=["tasks", "ops"])
    archive = packed(out)
    opened = ma.open(archive)
    assert ma.summary(opened).to_dict() == ma.summary(stored).to_dict()
    assert OpProcessor(archive).run().equals(stored.table("ops"))
    assert str(temporary) not in repr(opened)
    with pytest.raises(InputError, match="zip: an inventory"):
        ma.export(archive, out.with_name("again"))
    next((out / "ops").iterdir()).unlink()
    with pytest.raises(InputError, match=r"inventory\.zip/ops/.*missing") as error:
        ma.open(packed(out)).table("ops")
    assert str(temporary) not in str(error.value)


@pytest.mark.parametrize("name", ["../../../outside", "a/../../../../outside", "{}/outside"])
@pytest.mark.parametrize(("make", "suffix"), [(zip_of, "zip"), (tar_of, "tar")])
def test_a_member_that_leads_outside_is_refused(tmp_path, temporary, name, make, suffix):
    archive = make(tmp_path / f"a.{suffix}", CSV | {name.format(tmp_path): "x"})
    assert "would lie outside" in refusal(archive, temporary)
    assert not (tmp_path / "outside").exists()


def test_links_and_devices_are_named_and_never_made(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("mine")
    odd = [
        special("door", tarfile.SYMTYPE, outside),
        special("hard", tarfile.LNKTYPE, outside / "file"),
        special("pipe", tarfile.FIFOTYPE),
        special("device", tarfile.CHRTYPE),
    ]
    twin = special("twin", tarfile.LNKTYPE, "op_summary.csv")
    with unpacked(tar_of(tmp_path / "a.tar", CSV | {"door/file": "x", "hard": "x"}, odd, [twin])) as input:
        assert sorted(path.name for path in input.root.iterdir()) == [
            "door",
            "hard",
            "op_summary.csv",
            "twin",
        ]
        assert (input.root / "twin").read_text() == SUMMARY
        assert [problem.file for problem in input.problems] == ["door", "pipe", "device"]
    assert (outside / "file").read_text() == "mine"


def test_a_link_to_a_capture_is_a_loss(tmp_path, temporary):
    link = zipfile.ZipInfo("host_1_ascend_pt")
    link.external_attr = stat.S_IFLNK << 16
    with pytest.warns(CaptureWarning, match="host_1_ascend_pt: a link"):
        assert not ma.open(zip_of(tmp_path / "a.zip", CSV | {link: "../elsewhere"})).complete


def test_an_archive_of_nothing_but_a_link_says_so(tmp_path, temporary):
    archive = tar_of(tmp_path / "a.tar", {}, [special("latest", tarfile.SYMTYPE, "run7")])
    assert "not unpacked: latest" in refusal(archive, temporary)


@pytest.mark.parametrize(("size", "limit"), [(2**40, "64 GiB"), (2**31, "200 times its size")])
def test_too_large_a_member_is_refused_by_its_header(tmp_path, temporary, size, limit):
    (tmp_path / "a.tar").write_bytes(special("big", tarfile.REGTYPE, size=size).tobuf())
    assert limit in refusal(tmp_path / "a.tar", temporary)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("big", "")
        archive.filelist[0].file_size = size
    assert limit in refusal(tmp_path / "a.zip", temporary)


def test_the_other_limits(tmp_path, temporary, monkeypatch):
    assert "64 folders" in refusal(zip_of(tmp_path / "a.zip", {"a/" * 64 + "b": ""}), temporary)
    header = special("name", tarfile.GNUTYPE_LONGNAME, size=2**32).tobuf(tarfile.GNU_FORMAT)
    (tmp_path / "long.tar").write_bytes(header)
    assert "damaged" in refusal(tmp_path / "long.tar", temporary)
    monkeypatch.setattr(unpacking, "MAX_MEMBERS", 2)
    for archive in (
        zip_of(tmp_path / "a.zip", dict.fromkeys("abc", "")),
        tar_of(tmp_path / "a.tar", dict.fromkeys("abc", "")),
    ):
        assert "limit of 2 members" in refusal(archive, temporary)
    full = shutil.disk_usage(tmp_path)._replace(free=9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    assert "no room" in refusal(zip_of(tmp_path / "a.zip", CSV), temporary)


def test_an_encrypted_zip(tmp_path, temporary):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("op_summary.csv", SUMMARY)
        archive.filelist[0].flag_bits |= 1
    assert "encrypted" in refusal(tmp_path / "a.zip", temporary)


@pytest.mark.parametrize(("make", "name"), [(zip_of, "a.zip"), (tar_of, "a.tar"), (tar_of, "a.tar.gz")])
def test_a_cut_or_damaged_archive_never_passes_for_a_smaller_one(tmp_path, temporary, make, name):
    files = {"first.csv": SUMMARY, "second.csv": SUMMARY[::-1]}
    archive = make(tmp_path / name, files)
    whole, seeded = archive.read_bytes(), random.Random(1)
    end = len(whole.rstrip(b"\0")) if name == "a.tar" else len(whole)
    for length in {*range(512, end, 512), *seeded.sample(range(1, end), 40), end - 1}:
        archive.write_bytes(whole[:length])
        assert "cut short" in refusal(archive, temporary)
    for _ in range(300):
        at = seeded.randrange(end)
        archive.write_bytes(whole[:at] + seeded.randbytes(2) + whole[at + 2 :])
        try:
            with unpacked(archive) as input:
                found = {path.name: path.read_bytes() for path in input.root.iterdir()}
        except InputError:
            continue
        if input.problems:
            continue
        # A plain tar has no checksum of its files' content.
        assert found.keys() == files.keys()
        assert name == "a.tar" or found == {name: text.encode() for name, text in files.items()}


def test_joined_tars_are_not_read_in_part(tmp_path, temporary):
    archive = tar_of(tmp_path / "a.tar", CSV)
    archive.write_bytes(archive.read_bytes() * 2)
    assert "several archives joined" in refusal(archive, temporary)


def test_an_interruption_leaves_nothing(tmp_path, out, temporary):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ma.export(zip_of(tmp_path / "a.zip", CSV), out, progress=interrupt)
    assert not list(temporary.iterdir())


def test_an_archive_within_a_folder_is_named_unless_it_has_been_unpacked(tmp_path, out):
    (folder := tmp_path / "input").mkdir()
    zip_of(folder / "rank1.zip", CSV)
    with pytest.raises(InputError, match=r"rank1\.zip: an archive within the input is not read"):
        ma.open(folder)
    (folder / "rank0").mkdir()
    (folder / "rank0/op_summary.csv").write_text(SUMMARY)
    packed(folder / "rank0")
    assert the_warning(export(folder, out)).startswith("rank1.zip: an archive")


def test_a_cluster_reads_it_beside_the_output(capture, out, tmp_path, monkeypatch):
    archive = packed(capture)
    expected = content(export(archive, tmp_path / "local"))
    with cluster_of(1, tmp_path) as (address, _):
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
        assert content(export(archive, out, scheduler=address)) == expected
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("name", "text", "is_baseline"),
    [
        ("base.json", '[{"name": "a", "ph": "X"', False),
        ("base.json", '{"traceEvents": []}', False),
        ("base.json.gz", '[{"ph": "X"}]', False),
        ("trace_view.json", "", False),
        ("trace_view.json", json.dumps({"format": "msprof-analysis baseline", "format_version": 2}), True),
        ("base.json", '<<<<<<< HEAD\n{"format": "msprof-analysis baseline"', True),
        ("base.json", '{"form', True),
        ("base.json", "", True),
        ("base.zip", "{}", False),
    ],
)
def test_a_baseline_is_told_from_a_trace_by_its_content(tmp_path, name, text, is_baseline):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    result = ma.compare(tmp_path / name, zip_of(tmp_path / "new.zip", CSV))
    assert result.verdict == "cannot_judge"
    assert ("baseline" in result.to_dict()["reasons"][0]) == is_baseline


def test_a_zip_without_entries_for_folders_has_the_labels_of_its_folder(tmp_path):
    later = SUMMARY.replace("17000000", "17000001")
    files = {"deep/results/today/b1/op_summary.csv": SUMMARY, "deep/results/today/b2/op_summary.csv": later}
    assert ma.open(zip_of(tmp_path / "a.zip", files)).runs == ["b1", "b2"]
    assert ma.open(zip_of(tmp_path / "results.zip", files)).runs == ["today/b1", "today/b2"]
    for name, root in {"x/PROF_1/device_0/data/a": "PROF_1", "x/y/host/sqlite/a": "y"}.items():
        with unpacked(zip_of(tmp_path / "b.zip", {name: ""})) as input:
            assert input.root.name == root


@pytest.mark.parametrize("folders", [{}, {"out/": ""}])
def test_the_only_file_may_be_an_archive_in_a_folder(tmp_path, folders):
    inner = tar_of(tmp_path / "run.tgz", CSV).read_bytes()
    assert len(OpProcessor(zip_of(tmp_path / "ci.zip", folders | {"out/run.tgz": inner})).run()) == 2


def test_a_verdict_names_an_archive_that_was_not_read(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/op_summary.csv").write_text(SUMMARY)
    tar_of(tmp_path / "job/rank1.tgz", CSV)
    for form in ((), ("--json",)):
        assert (
            "new: rank1.tgz: an archive" in run("compare", tmp_path / "job", tmp_path / "job", *form).stdout
        )
