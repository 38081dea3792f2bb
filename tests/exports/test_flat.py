import csv
import io
import json
from datetime import UTC, datetime

import duckdb
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchtrail import Benchmarks
from benchtrail.exports import FORMATS, export
from benchtrail.exports.cells import text_cells
from benchtrail.store import Selection
from tests.support import make_record
from tests.web.made_up import crash, id_of, night

RUN = make_record(
    id="a1",
    time=datetime(2026, 6, 1, 2, 3, 4, 500, tzinfo=UTC),
    dimensions={"name": "n", "tp": "2", "gpu": "H100", "framework": "=1+1", "status": "mine", "requests": "many"},
    context={"version": "0.20", "gpu": "NVIDIA H100", "host": "é"},
    metrics={"output_tokens_per_s": 0.1 + 0.2, "failed_requests": 0, "queue_p50_ms": 4.5, "Requests": 7},
)
CRASH = make_record(
    id="b2", time=datetime(2026, 6, 2, tzinfo=UTC), status="failed", error='-x, "y"\r\nz', metrics={}, dimensions={}
)


def csv_rows(records, format="csv"):
    export(records, format, file := io.BytesIO())
    return list(csv.DictReader(io.StringIO(file.getvalue().decode(), newline=""), strict=True))


def parquet_frame(records, path):
    export(records, "parquet", path)
    return duckdb.execute("FROM read_parquet(?)", [str(path)]).df()


def test_csv_loses_nothing_and_leaves_the_unmeasured_empty():
    run, crash = csv_rows([RUN, CRASH])
    assert {name: cell for name, cell in run.items() if cell and not name.startswith("other_")} == {
        "id": "a1",
        "time": "2026-06-01T02:03:04.000500Z",
        "benchmark": "trtllm-bench",
        "status": "complete",
        "name": "n",
        "tp": "2",
        "gpu": "H100",
        "version": "0.20",
        "failed_requests": "0",
        "output_tokens_per_s": "0.30000000000000004",
        "path": "nightly.log",
        "line": "1",
    }
    assert json.loads(run["other_dimensions"]) == {"framework": "=1+1", "status": "mine", "requests": "many"}
    assert json.loads(run["other_context"]) == {"gpu": "NVIDIA H100", "host": "é"}
    assert json.loads(run["other_metrics"]) == {"queue_p50_ms": 4.5, "Requests": 7}
    assert (crash["status"], crash["error"]) == ("failed", '\'-x, "y"\r\nz')


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1", "\uff1d1", "-1\n=2"])
def test_a_formula_stays_text(text):
    run = make_record(dimensions={"name": text, "tp": "-1"})
    assert [csv_rows([run])[0][name] for name in ("name", "tp")] == [f"'{text}", "-1"]
    assert csv_rows([run], "ort-csv")[0]["config.name"] == f"'{text}"


@given(st.lists(st.text(st.characters(codec="utf-8")).map("a{}".format), min_size=1))
def test_any_text_is_read_back_by_the_csv_module(texts):
    assert list(csv.reader(io.StringIO(text_cells(texts).decode(), newline=""))) == [texts]


def test_parquet_has_the_same_columns_with_types_whatever_it_holds(tmp_path):
    frame, empty = parquet_frame([RUN, CRASH], tmp_path / "a.parquet"), parquet_frame([], tmp_path / "b.parquet")
    assert list(frame) == list(empty) == list(csv_rows([CRASH])[0])
    run, crash = frame.to_dict("records")
    assert (run["time"], run["version"], run["line"], run["output_tokens_per_s"]) == (RUN.time, "0.20", 1, 0.1 + 0.2)
    assert pd.isna(run["requests"])
    assert crash["error"] == CRASH.error


def test_parquet_keeps_the_order(tmp_path):
    ids = [str(number) for number in range(40_000, 0, -1)]
    assert list(parquet_frame((make_record(id=id_) for id_ in ids), tmp_path / "a.parquet")["id"]) == ids


def test_parquet_holds_many_wide_runs(tmp_path):
    records = (make_record(id=str(number), context={"flags": f"{number:5}" * 1000}) for number in range(20_000))
    export(records, "parquet", tmp_path / "a.parquet")
    flags = duckdb.execute("SELECT count(DISTINCT other_context) FROM read_parquet(?)", [str(tmp_path / "a.parquet")])
    assert flags.fetchone() == (20_000,)


def test_pandas_has_a_column_for_every_key(store):
    store.add([CRASH, RUN])
    frame = store.to_pandas()
    assert (list(frame["id"]), str(frame["time"].dt.tz), frame["time"][0]) == (["a1", "b2"], "UTC", RUN.time)
    names = ["framework", "status", "dimensions.status", "dimensions.requests", "context.gpu", "queue_p50_ms"]
    assert list(frame.loc[0, names]) == ["=1+1", "complete", "mine", "many", "NVIDIA H100", 4.5]
    assert frame.loc[1, ["framework", "queue_p50_ms", "output_tokens_per_s"]].isna().all()
    assert store.to_pandas(Selection.parse("name=absent")).empty


def test_pandas_is_ready_to_plot(store):
    for concurrency, release, seed in ((128, "1.1", "007"), (2, "1.10", "8"), (16, "2", "9")):
        dimensions = {"concurrency": concurrency, "tp": 4, "release": release, "seed": seed, "gpu_memory": 0.9}
        store.add([night("sweep", 1, 1000, id=seed, dimensions={key: str(v) for key, v in dimensions.items()})])
    store.add([night("chat", 0, 10), night("chat", 1, 10), crash("chat", 2)])
    frame = Benchmarks(store).to_pandas("tp=4").sort_values("concurrency")
    assert list(frame["concurrency"]) == [2, 16, 128] and frame["series_id"].nunique() == 3
    assert list(frame.iloc[0][["gpu_memory", "release", "seed", "output_tokens_per_s_per_gpu"]]) == [
        0.9,
        "1.10",
        "8",
        250,
    ]
    assert not frame.isna().all().any()
    assert list(store.to_pandas("name=chat")["series_id"]) == [id_of("chat")] * 3


@pytest.mark.parametrize("format", FORMATS)
def test_only_complete_runs_go_where_there_is_no_status(format):
    runs = [make_record(status=status) for status in ("complete", "partial", "failed", "incomplete")]
    assert export(runs, format, io.BytesIO()).records == (1 if format in ("pytorch", "ort-json", "ort-csv") else 4)


@pytest.mark.parametrize("format", FORMATS)
def test_a_failure_midway_leaves_the_old_file(tmp_path, format):
    def breaking():
        yield RUN
        raise OSError("the store went away")

    (target := tmp_path / "out").write_text("old")
    with pytest.raises(OSError, match="went away"):
        export(breaking(), format, target)
    assert ([path.name for path in tmp_path.iterdir()], target.read_text()) == (["out"], "old")


def test_the_command_says_what_it_left_out(cli, store):
    store.add([RUN, CRASH])
    done = cli("export", "--store", store.path, "--format", "ort-json")
    assert len(json.loads(done.stdout)) == 1
    assert "Left out 1 that are not complete" in done.stderr
