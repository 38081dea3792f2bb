import json

import pytest

from benchtrail.readers.core import documents, logs
from benchtrail.readers.core.documents import identity, json_values
from tests.samples.vllm import Serve
from tests.support import only_run, reading_of, runs_in

RESULTS = [Serve(duration).result() for duration in (41.5, 42.5, 43.5)]
LINES = [json.dumps(result) for result in RESULTS]


def durations(reading):
    return [run.metrics["duration_s"] for run in reading.runs]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "".join(LINES),
        "\ufeff\r\n\r\n" + "\r\n\r\n".join(LINES),
        "".join(f"\ufeff{line}\n" for line in LINES),
        json.dumps(RESULTS, indent=0),
        "[" + "\n,".join(LINES) + "]",
        "\n".join(line.replace(", ", ",\n ") for line in LINES),
        "\n".join(json.dumps(result, indent=2) for result in RESULTS),
        "".join(f"[{line}]\n" for line in LINES),
    ],
)
def test_every_layout_gives_the_same_runs_and_ids(text):
    reading = reading_of(text)
    assert not reading.problem
    assert [run.text for run in reading.runs] == [only_run(line).text for line in LINES]


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_values_and_lines_do_not_depend_on_chunks(size):
    text = b'\n{"a": 1}\n\n{"b":\n 2}{"c": 3}\n{"torn": \n{"d": NaN}\n'
    problems = []
    found = json_values((text[at : at + size] for at in range(0, len(text), size)), problems)
    assert [(line, *value) for line, value in found] == [(2, "a"), (4, "b"), (5, "c"), (7, "d")]
    assert len(problems) == 1


@pytest.mark.parametrize("torn", [0, 1, 2])
@pytest.mark.parametrize("kept", [9, 15, 400])
def test_a_torn_line_loses_only_itself(torn, kept):
    reading = reading_of("\n".join(line[:kept] if number == torn else line for number, line in enumerate(LINES)))
    assert durations(reading) == [result["duration"] for number, result in enumerate(RESULTS) if number != torn]
    assert reading.problem.startswith(f"line {torn + 1} is not valid JSON")


def test_numbers_that_are_not_finite_are_read_and_left_out():
    run = only_run(json.dumps(Serve().result(mean_itl_ms=float("nan"), output_throughput=float("inf"))))
    assert not run.metrics.keys() & {"itl_mean_ms", "output_tokens_per_s"}
    assert len({identity([value]) for value in (float("nan"), float("inf"), float("-inf"), None, 2**70)}) == 5


def test_half_a_character_costs_nothing():
    run = only_run(json.dumps(Serve().result(generated_texts=["\ud83d"], note="\ud83d or \U0001f600")))
    assert run.dimensions["note"] == "\ufffd or \U0001f600"


@pytest.mark.parametrize("text", ['{"name": "package"}', "[]", '["a", "b"]', '[{"duration": 1}]'])
def test_json_that_is_no_benchmark_is_skipped(text):
    assert reading_of(text).skipped == "JSON that is no benchmark result"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(Serve().result(completed="many")), "line 1: completed is not a number"),
        (json.dumps(Serve().result(server_info=7)), "line 1: a result has a field of the wrong kind"),
        ('{"a":' * 100_000, "nested too deeply"),
        ('{"a": "' + "x" * (3 << 20), "larger than the limit of 2 MB"),
    ],
    ids=range(4),
)
def test_bad_json_is_named(text, cause, monkeypatch):
    monkeypatch.setattr(documents, "MAX_JSON_BYTES", 2 << 20)
    assert cause in reading_of(text).problem


def test_a_log_that_opens_with_json_is_a_log():
    reading = reading_of('{"job": 7}\n' + "INFO waiting\n" * 200_000 + Serve().log())
    assert (durations(reading), reading.problem) == ([40.12], None)


def test_reports_in_strings_keep_the_settings_around_them():
    entries = [{"max_concurrency": limit, "api_key": "made-up", "log": Serve(limit).block()} for limit in (8.0, 16.0)]
    runs = runs_in(json.dumps({"model": "m", "runs": entries}))
    assert [run.dimensions for run in runs] == [{"model": "m", "concurrency": limit} for limit in ("8", "16")]


def test_reports_under_keys_of_their_own_are_separate_series():
    runs = runs_in(json.dumps({"fp8": Serve(20.0).block(), "bf16": Serve().block().splitlines()}))
    assert [(run.dimensions["entry"], run.metrics["duration_s"]) for run in runs] == [("fp8", 20), ("bf16", 40.12)]


def test_a_value_of_very_many_small_parts_is_refused(monkeypatch):
    monkeypatch.setattr(documents, "MAX_JSON_PARTS", 1000)
    monkeypatch.setattr(logs, "MAX_LINE_BYTES", 1 << 20)
    problem = reading_of("[" + "{}," * (1 << 20) + "{}]").problem
    assert problem == "a JSON value has more than the limit of 1,000 keys, values and brackets"
    assert durations(reading_of("\n".join(LINES * 50))) == [41.5, 42.5, 43.5] * 50


@pytest.mark.parametrize("layout", ["Next up\n{}\n", "=====\n[case 1]\n\n{}\n", "result: {}\n", "{}\n-- done --\n"])
def test_captions_between_results_are_no_damage(layout):
    reading = reading_of("".join(map(layout.format, LINES)))
    assert not reading.problem
    assert [(run.text, run.dimensions) for run in reading.runs] == [
        (run.text, run.dimensions) for run in map(only_run, LINES)
    ]


def test_pairs_in_a_caption_label_the_results_after_it():
    runs = runs_in(f"pages:16,job=77\n{LINES[0]}\n{LINES[1]}\npages:32,job=78\n{LINES[2]}\n")
    assert [(run.dimensions["pages"], run.context["job"]) for run in runs] == [("16", "77"), ("16", "77"), ("32", "78")]


@pytest.mark.parametrize("text", [LINES[1][200:], "Segmentation fault", "\0\0"])
def test_damage_between_results_is_no_caption(text):
    reading = reading_of(f"{LINES[0]}\n{text}\n{LINES[2]}\n")
    assert durations(reading) == [41.5, 43.5]
    assert reading.problem.startswith("line 2 is not valid JSON")
