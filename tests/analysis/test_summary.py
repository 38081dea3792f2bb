import json
from datetime import UTC, date, datetime

import pytest

from benchtrail.analysis.summary import Spread, summarize
from benchtrail.errors import BenchtrailError
from tests.support import make_record


def run(day=1, model="llama", status="complete", **metrics):
    time = datetime(2026, 6, day, tzinfo=UTC)
    dimensions = {"name": f"nightly/{model}", "model": model}
    return make_record(time=time, dimensions=dimensions, context={"version": "1"}, status=status, metrics=metrics)


def test_pooled_throughput_is_summed_tokens_over_summed_time():
    (row,) = summarize(
        [
            run(output_tokens=1000, duration_s=1, output_tokens_per_s=1000),
            run(requests=10, output_tokens_mean=50, input_tokens_mean=7, duration_s=5, output_tokens_per_s=100),
            run(duration_s=4, output_tokens_per_s=125),
            run(output_tokens=9000),
            run(duration_s=60),
        ]
    )
    assert (row.input_tokens, row.output_tokens, row.pooled_output_tokens_per_s) == (70, 11000, 200)
    assert row.across_runs == {"output_tokens_per_s": Spread(3, 100, 112.5, 125, 562.5, 1000)}


def test_other_statuses_are_counted_and_enter_no_figure():
    (row,) = summarize(
        [run(status=status, output_tokens=5, duration_s=1) for status in ("partial", "failed", "failed")]
    )
    assert (row.runs, row.complete, row.partial, row.failed) == (3, 0, 1, 2)
    assert (row.output_tokens, row.pooled_output_tokens_per_s, row.across_runs) == (None, None, {})


def test_groups_are_series_or_the_keys_given_and_weeks_start_on_monday():
    runs = [run(6), run(7, "qwen"), run(8)]
    assert [(row.group["model"], row.runs) for row in summarize(runs)] == [("llama", 2), ("qwen", 1)]
    assert [(row.period, row.group, row.runs) for row in summarize(runs, ["version"], "week")] == [
        (date(2026, 6, 1), {"version": "1"}, 2),
        (date(2026, 6, 8), {"version": "1"}, 1),
    ]


@pytest.mark.parametrize("mistake", [{"by": ["modle"]}, {"period": "night"}, {"metrics": ["ttft"]}])
def test_a_misspelling_is_refused(mistake):
    with pytest.raises(BenchtrailError, match=r"'(modle|night|ttft)'"):
        list(summarize([run()], **mistake))


def test_the_command_never_calls_a_median_of_p99s_a_p99(cli, store):
    store.add([run(day, ttft_p99_ms=value) for day, value in enumerate((90, 100, 130), 1)] + [run(status="failed")])
    header, row = cli("summary", "--store", store.path, "--by", "model", "--period", "month").stdout.splitlines()
    assert " ".join(header.split()) == "period model runs failed median of ttft_p99_ms"
    assert row.split() == ["2026-06-01", "llama", "4", "1", "100", "(20.0%)"]
    line = json.loads(cli("summary", "--store", store.path, "--jsonl").stdout)
    assert line["across_runs"]["ttft_p99_ms"] == {"runs": 3, "min": 90, "q1": 95, "median": 100, "q3": 115, "max": 130}
