import gzip
from contextlib import ExitStack

import pytest

from benchtrail import BenchtrailError, Store, parse
from benchtrail.ingest import pipeline
from benchtrail.scratch import Scratch
from benchtrail.store import snapshot
from benchtrail.store.verify import verify
from tests.samples.trtllm import Bench
from tests.support import write

pytestmark = pytest.mark.full


@pytest.fixture
def bucket(s3):
    return s3.bucket()


@pytest.fixture
def logs(s3):
    folder = s3.folder / "bucket" / "scratch"
    for number in range(60):
        write(folder / f"2026-06-02/c{number}/a b[1].log", Bench(seconds=number + 1).log())
    write(folder / "zipped.log.gz", gzip.compress(Bench(seconds=99).log().encode()))
    write(folder / "report.json", Bench(seconds=98).report_json())
    write(folder / "growing.log", Bench().start())
    return folder


def essentials(records):
    return sorted((record.id, record.source.path, record.dimensions, record.metrics) for record in records)


def test_same_history_as_on_disk_and_unchanged_objects_are_not_fetched(s3, bucket, logs, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_LOOSE_FILES", 1)
    store = Store(bucket / "store")
    with s3.running():
        assert pipeline.ingest(Scratch(bucket / "scratch"), store).added == 63
        (bucket / "scratch/growing.log").write_bytes(Bench().log().encode())
        urls = []
        bucket.fs.s3.meta.events.register("before-send.s3", lambda request, **_: urls.append(request.url))
        assert pipeline.ingest(Scratch(bucket / "scratch"), store).unchanged == 62
        assert {url for url in urls if "/scratch/" in url} == {f"{s3.url}/bucket/scratch/growing.log"}
        assert sum("prefix=scratch" in url for url in urls) == 1  # not one listing for each of 60 folders
        assert essentials(store.records()) == essentials(parse(logs))
        assert verify(store).damage == []
        assert essentials(store.records()) == essentials(parse(logs))
    assert list((s3.folder / "bucket/store/snapshot").rglob("*.parquet"))


def test_a_sidecar_labels_its_folder(s3, bucket, logs):
    write(logs / "2026-06-02/c1/benchtrail-run.json", '{"labels": {"site": "eu"}}')
    with s3.running():
        labelled = [run.source.path for run in parse(bucket / "scratch") if "site" in run.dimensions]
    assert labelled == ["2026-06-02/c1/a b[1].log"]


def test_missing_prefix_is_named(s3, bucket):
    with s3.running(), pytest.raises(BenchtrailError, match="typo: it does not exist"):
        pipeline.ingest(Scratch(bucket / "typo"), Store(bucket / "store"))


def test_a_mistyped_bucket_is_not_created(s3, bucket, logs):
    with s3.running(), pytest.raises((BenchtrailError, OSError), match="bukcet"):
        pipeline.ingest(Scratch(logs), Store(bucket.with_segments("s3://bukcet/store")))
    assert not (s3.folder / "bukcet").exists()


def test_a_store_may_have_brackets_in_its_name(s3, bucket, logs):
    store = Store(bucket / "store[1]")
    with s3.running():
        assert pipeline.ingest(Scratch(logs), store).added == len(list(store.records())) == 63


@pytest.mark.parametrize("after_files", [1, 30, 63])
def test_object_store_that_goes_away(s3, bucket, logs, monkeypatch, after_files):
    monkeypatch.setattr(pipeline, "RUNS_PER_FILE", 20)
    store = Store(bucket / "store")
    with ExitStack() as server:
        process = server.enter_context(s3.running())

        def outage(done, _):
            if done >= after_files:
                process.kill()
                process.wait()

        # An OSError is tried again by Airflow, and is one line on the command line.
        with pytest.raises(OSError, match=r"(?i)connect|closed|payload"):
            pipeline.ingest(Scratch(bucket / "scratch"), store, progress=outage)
    with s3.running():
        assert pipeline.ingest(Scratch(bucket / "scratch"), store).unreadable == 0
        assert essentials(store.records()) == essentials(parse(logs))
