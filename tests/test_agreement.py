"""One answer, whoever asks. All logs are made up."""

import json
from datetime import datetime, timedelta

import msgspec
import pytest

from benchtrail import Benchmarks, parse
from benchtrail.gate.render import as_document
from benchtrail.web.offline import write_report
from tests.samples.trtllm import Bench
from tests.samples.vllm import Serve
from tests.support import write
from tests.web.made_up import text_of

SIDES = ("version=0.20.0", "version=0.21.0")


@pytest.fixture
def benchmarks(scratch, store):
    """With 0.21.0, `fast` crashes, `hung` never ends, and `steady` is 10% slower. Each report is saved twice."""
    for night in range(12):
        ended, version = datetime(2026, 6, 1) + timedelta(days=night), "0.20.0" if night < 8 else "0.21.0"
        for name, seconds, isl in (("fast", 20, 500), ("hung", 30, 510), ("steady", 50 if night < 8 else 55, 520)):
            run = Bench(seconds + night / 100, isl=isl, version=version, ended=ended)
            broken = {"fast": run.crash(), "hung": run.start()}.get(name) if night >= 8 else None
            write(scratch / f"{ended:%F}/{name}.log", broken or run.log())
            if not broken:
                write(scratch / f"{ended:%F}/{name}.json", run.report_json())
    (found := Benchmarks(store)).ingest(scratch)
    return found


def test_parse_and_a_dry_run_count_as_ingest_does(cli, scratch, benchmarks):
    def runs(records):
        return sorted((run.id, run.status, run.time, str(run.dimensions), str(run.metrics)) for run in records)

    assert len(stored := runs(benchmarks.records())) == 36
    assert runs(parse(scratch)) == stored
    assert "Runs: 36 new" in cli("parse", scratch).stderr
    rows = json.loads(cli("ingest", scratch, "--dry-run", "--json").stdout)
    assert (len(rows), sum(row["runs"] for row in rows)) == (len(benchmarks.check().series), 36) == (3, 36)


@pytest.mark.parametrize("where", [None, "tp=2"])
def test_best_and_compare_call_failing_what_check_does(benchmarks, where):
    failing = {one.title for one in benchmarks.check(where).series if one.verdict == "failing"}
    (ranking,) = benchmarks.best(where)
    comparison = benchmarks.compare(*SIDES, where)
    assert len(failing) == 2
    assert {one.title for one in ranking.configurations if one.rejected} == failing
    assert {lone.series.title for lone in comparison.unpaired if lone.cause == "failed"} == failing


@pytest.mark.parametrize("where", [None, "tp=2"])
def test_summary_counts_a_crash_toward_the_series_that_check_does(benchmarks, where):
    rows = {row.group["name"]: (row.group["tp"], row.runs, row.failed) for row in benchmarks.summary(where)}
    assert rows == {"fast": ("2", 12, 4), "hung": ("2", 12, 0), "steady": ("2", 12, 0)}


def test_the_commands_print_what_the_calls_return(cli, benchmarks):
    def printed(*words, code=0):
        return json.loads(cli(*words, "--store", benchmarks.store.path, "--json", code=code).stdout)

    def plain(value):
        return json.loads(msgspec.json.encode(value))

    assert printed("check", code=1) == plain(as_document(benchmarks.check()))
    assert printed("best") == plain(benchmarks.best())
    sides = ("--baseline", SIDES[0], "--candidate", SIDES[1], "--threshold", "5%")
    assert printed("compare", *sides, code=1) == plain(benchmarks.compare(*SIDES, threshold="5%"))


def test_the_report_shows_what_the_commands_say(benchmarks, tmp_path):
    tally = write_report(
        benchmarks.store, report := tmp_path / "report.html", "tp=2", baseline=SIDES[0], candidate=SIDES[1]
    )
    result, text = benchmarks.check("tp=2"), text_of(report.read_text())
    assert (tally["series"], tally["open"], tally["runs"]) == (
        len(result.series),
        len(list(result.open_findings())),
        36,
    )
    ratio = benchmarks.compare(*SIDES, "tp=2").pairs[0].ratios[0]
    assert f"{ratio.ratio - 1:+.1%}" in text
    assert text.count("the candidate's runs of it crashed") == 2


@pytest.mark.parametrize(
    ("key", "value", "is_context"),
    [
        ("git_sha", "abc123", True),
        ("driver_version", "570.86", True),
        ("driver", "570", True),
        ("engine", "0.6.2", True),
        ("build", "4711", True),
        ("build", "debug", False),
        ("warmup_time", "30", False),
        ("site", "eu", False),
    ],
)
def test_a_key_is_placed_alike_as_an_option_in_a_path_and_in_metadata(scratch, key, value, is_context):
    write(scratch / f"plain/{value}/a.json", json.dumps(Serve().result()))
    write(scratch / "stated/a.json", json.dumps(Serve().result(**{key: value})))
    runs = [
        *parse(scratch / "plain", labels={key: value}),
        *parse(scratch / "plain", path_patterns=[f"{{{key}}}/{{name}}.json"]),
        *parse(scratch / "stated"),
    ]
    assert [(key in run.context, key in run.dimensions) for run in runs] == [(is_context, not is_context)] * 3
    (forced,) = parse(scratch / "stated", context={key: value})
    assert (forced.context[key], key in forced.dimensions) == (value, False)


def test_parse_masks_secrets_as_the_store_does(scratch):
    write(scratch / "a.log", Bench(model="https://bob:madeUp9Secret@models.invalid/m").log())
    assert parse(scratch)[0].dimensions["model"] == "https://***@models.invalid/m"
