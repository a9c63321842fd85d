"""Without force, an export takes nothing out of its target."""

import json
import random
import shutil
import signal
from collections import Counter
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

from fixtures.generate import write_capture
from fixtures.spec import Spec
from msprof_analysis._view.problems import lacks_collectives
from msprof_analysis.errors import InputError, MsprofError, OutputError

from ..forked import run_until_signal
from ..storage.test_publication import neighbours
from ..support import TASK_DB, bare_capture, content, edit_json, export, rows, run, snapshot, sql, task
from .test_checkpoint import add_rank

pytestmark = pytest.mark.slow


@pytest.fixture
def job(tmp_path):
    for rank in range(3):
        add_rank(tmp_path / "job", rank, devices=(0, 1))
    return tmp_path / "job"


def refused(source, out, naming, **options):
    before = snapshot(out)
    with pytest.raises(OutputError, match=naming):
        export(source, out, **options)
    assert snapshot(out) == before
    assert neighbours(out) == {out.name}


def cut(path):
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize("other", [Spec(seed=1), Spec(host_us=40), Spec(tasks=300), Spec(rank=1)])
def test_another_input_of_the_same_name(tmp_path, out, other):
    export(write_capture(tmp_path / "before/prof", Spec(rank=0 if other.rank == 1 else -1)), out)
    refused(after := write_capture(tmp_path / "after/prof", other), out, "would lose")
    assert content(export(after, out, force=True)) == content(export(after, tmp_path / "fresh"))


def test_another_capture_that_differs_only_in_its_rows(tmp_path, out):
    export(bare_capture(tmp_path / "before", [task()]), out)
    refused(bare_capture(tmp_path / "after", [task(duration=6)]), out, "tasks .this input has other rows")


def test_another_job_cannot_add_its_ranks(job, tmp_path, out):
    export(job, out, ranks=[0])
    refused(add_rank(tmp_path / "other", 5).parent, out, "all of rank 0", ranks=[5])


def test_a_rank_that_is_gone_is_named_before_any_work(job, out):
    export(job, out)
    shutil.rmtree(job / "PROF_1")
    add_rank(job, 3)
    refused(job, out, r"all of rank 1 \(PROF_1\)", progress=pytest.fail)
    result = run("export", job, "-o", out)
    assert (result.returncode, "--force" in result.stderr) == (3, True)


@pytest.mark.parametrize(
    ("damage", "naming"),
    [
        (lambda rank: cut(rank / "device_1" / TASK_DB), "tasks.* of rank 1.*cut short"),
        (lambda rank: shutil.rmtree(rank / "device_1"), "all of rank 1"),
        (lambda rank: (rank / "host/sqlite/api_event.db").unlink(), "api_calls of rank 1"),
        (lambda rank: sql(rank / "device_0" / TASK_DB, "DELETE FROM AscendTask WHERE rowid = 9"), "1 of its"),
        (lambda rank: sql(rank / "device_0" / TASK_DB, "UPDATE AscendTask SET connection_id = -1"), "values"),
    ],
)
def test_a_source_that_is_now_damaged(job, out, damage, naming):
    whole = content(export(job, out))
    damage(job / "PROF_1")
    refused(job, out, naming)
    assert content(export(job, out, ranks=[0])) == whole


@pytest.mark.parametrize("change", [{"format_version": 2}, {"profiles": []}, {"tables": 1}, None])
def test_a_manifest_that_cannot_be_read(job, out, change):
    whole = content(export(job, out))
    edit_json(out / "manifest.json", **change) if change else cut(out / "manifest.json")
    refused(job, out, r"manifest\.json.*--force")
    (mine := out / "tasks/mine.parquet").touch()
    refused(job, out, r"would delete tasks/mine\.parquet", force=True)
    mine.unlink()
    assert content(export(job, out, force=True)) == whole


@pytest.mark.parametrize(
    "narrower", [{"tables": ["steps"]}, {"ranks": [1]}, {"devices": [1]}, {"ranks": [2], "tables": ["ops"]}]
)
def test_a_narrower_export_keeps_the_rest(job, out, narrower):
    (job / "PROF_0/host/end_info").unlink()
    (job / "PROF_0/device_0/sqlite/metric_summary.db").write_text("junk")
    (job / "dbs").mkdir()
    (job / "dbs/ascend_pytorch_profiler_5.db").write_text("junk")

    def unordered(inventory):
        found = content(inventory)
        return found | {
            "manifest.json": {
                key: sorted(map(str, value)) if isinstance(value, list) else value
                for key, value in found["manifest.json"].items()
            }
        }

    whole = unordered(export(job, out))
    assert unordered(export(job, out, **narrower)) == whole
    assert "rank 1" in export(job, out).manifest["changes"]["kept"]


@pytest.mark.parametrize("narrower", [{"ranks": [0]}, {"devices": [0]}])
def test_a_narrower_export_keeps_what_is_known_to_be_missing(job, out, narrower):
    def missing(inventory):
        kinds = (problem["kind"] for problem in inventory.manifest["problems"])
        return sorted(kind for kind in kinds if kind.startswith("missing"))

    (job / "PROF_1").rename(job.parent / "PROF_1")
    shutil.rmtree(job / "PROF_0/device_1")
    assert missing(export(job, out)) == ["missing_device", "missing_ranks"]
    assert missing(export(job, out, **narrower)) == ["missing_device", "missing_ranks"]
    (job.parent / "PROF_1").rename(job / "PROF_1")
    assert missing(export(job, out, ranks=[1])) == ["missing_device"]


def test_selections_add_up(job, tmp_path, out):
    export(job, out, ranks=[0], devices=[0], tables=["tasks"])
    export(job, out, ranks=[0], devices=[1], tables=["ops"])
    manifest = export(job, out, ranks=[1], devices=[0, 1], tables=["ops"]).manifest
    assert (manifest["selected_ranks"], manifest["selected_devices"]) == ([0, 1], [0, 1])
    fresh = export(job, tmp_path / "fresh", ranks=[0, 1], devices=[0, 1], tables=["tasks", "ops"])
    assert content(out) == content(fresh)
    inventory = export(job, out, ranks=[1])
    assert [lacks_collectives(own) for own in inventory._view.inventories[0].readers(out)] == [True, False]


def test_kept_ranks_get_the_counters_of_a_new_one(job, out):
    before = rows(export(job, out), "pmu")
    sql(add_rank(job, 3) / "device_0/sqlite/metric_summary.db", "ALTER TABLE MetricSummary ADD aic_cube_fops")
    shutil.rmtree(job / "PROF_0")
    for rank in (3, 1):
        inventory = export(job, out, ranks=[rank])
        assert len({pq.read_schema(path).to_string() for path in out.glob("pmu/*")}) == 1
        assert len(inventory.table("pmu").columns) == len(before[0]) + 1
        assert inventory.tables["pmu"] > len(before)


def test_kept_files_of_an_earlier_release_get_their_columns_and_checksums(job, out):
    whole = rows(export(job, out))
    assert any(row["is_repeat"] for row in whole)
    manifest = json.loads((out / "manifest.json").read_text())
    for file in (file for table in manifest["tables"].values() for file in table["files"]):
        del file["crc32"], file["footer_crc32"]
    del manifest["checksums"], manifest["checkpoint"]
    (out / "manifest.json").write_text(json.dumps(manifest | {"input": str(job)}))
    for path in out.glob("tasks/*"):
        pq.write_table(pq.read_table(path).drop_columns("is_repeat"), path)
    tables = export(job, out, ranks=[1]).manifest["tables"]
    assert rows(out) == whole
    assert all(file["crc32"] for table in tables.values() for file in table["files"])


def test_a_damaged_file_of_another_rank_is_named(job, out):
    file = export(job, out).manifest["tables"]["tasks"]["files"][0]["path"]
    cut(out / file)
    with pytest.raises(InputError, match=file):
        export(job, out, ranks=[1])
    assert export(job, out, ranks=[0]).table("tasks") is not None


def test_a_move_further_ranks_and_a_copy_are_no_loss(job, tmp_path, out):
    export(job, out)
    job = job.rename(tmp_path / "moved")
    (job / "PROF_0").rename(job / "renamed")
    add_rank(job, 3)
    shutil.copytree(job / "PROF_1", job / "copy")
    changes = export(job, out).manifest["changes"]
    assert (changes["added"], changes["dropped"]) == (["rank 1", "rank 3"], [])
    (job / "copy").rename(job / "second")
    assert len(export(job, out).manifest["profiles"]) == 5


def test_the_manifest_holds_no_absolute_path(job, tmp_path, out):
    sql(job / "PROF_0/device_0" / TASK_DB, "UPDATE AscendTask SET start_time = NULL WHERE rowid = 9")
    cut(job / "PROF_1/device_0" / TASK_DB)
    assert content(export(job, out)) == content(export(job, out))
    assert tmp_path.name not in (out / "manifest.json").read_text()


def held(out):
    """The rows of each table, by process and device, read from the files themselves."""
    found = Counter()
    if out.exists():
        manifest = json.loads((out / "manifest.json").read_text())
        owners = {
            profile["profile_id"]: (profile["pid"], profile["end_ns"]) for profile in manifest["profiles"]
        }
        for name, table in manifest["tables"].items():
            assert len({tuple(pq.read_schema(out / file["path"]).names) for file in table["files"]}) == 1
            for file in table["files"]:
                count = pq.read_metadata(out / file["path"]).num_rows
                found[owners[file["profile_id"]], name, file["device_id"]] += count + 1
    return found


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_exports_loses_a_table(job, tmp_path, out, seed):
    chance, ever, outcomes = random.Random(seed), Counter(), Counter()
    pristine = shutil.copytree(job, tmp_path / "pristine")
    twin = add_rank(tmp_path / "twin", 0, devices=(0, 1), host_us=40).parent
    other = add_rank(tmp_path / "other", 7).parent
    for step in range(16):
        dbs, event = sorted(job.rglob("*.db")), chance.random()
        if event < 0.35 or not dbs:
            shutil.copytree(pristine, job, dirs_exist_ok=True)
        elif event < 0.45:
            shutil.rmtree(chance.choice(dbs).parents[chance.randrange(3)])
        elif event < 0.7:
            chance.choice([cut, lambda path: path.unlink()])(chance.choice(dbs))
        source = chance.choice([job] * 6 + [twin, other]) if step else job
        options = {
            "tables": chance.choice([None, ["tasks"], ["pmu", "api_calls"]]),
            "ranks": chance.sample(range(3), chance.randrange(3)),
            "devices": chance.sample(range(2), chance.randrange(2)),
        }
        if step % 8 == 2:
            run_until_signal(signal.SIGKILL, chance.randrange(150), "export", source, "-o", out)
        else:
            with suppress(MsprofError):
                export(source, out, **options)
                outcomes["done"] += 1
        now = held(out)
        assert not ever - now
        ever = now
    assert 1 < outcomes["done"] < 14
