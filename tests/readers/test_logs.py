"""Logs as they really arrive: prefixed, coloured, zipped, huge, or still being written."""

import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtrail.readers.core import gunzip, logs
from benchtrail.readers.registry import default_readers
from tests.samples.trtllm import Bench, manager_log, python_line, serving_block, session_line
from tests.support import only_run, reading_of, runs_in

RUN = Bench(streaming=True, speculative=True)
LOGS = {
    "a": RUN.log(RUN.layout_a()),
    "b": RUN.log(RUN.layout_b()),
    "l": RUN.log(RUN.layout_l()),
    "c": RUN.log(),
    "manager": manager_log(),
    "python": python_line(),
    "session": session_line(),
    "serving": serving_block(),
}


def each_line(template):
    def rewrite(text):
        return "".join(template.format(n=n, line=line) for n, line in enumerate(text.split("\n")[:-1]))

    return rewrite


def docker_json_file(text):
    entries = ({"log": f"{line}\n", "stream": "stdout"} for line in text.split("\n")[:-1])
    return "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)


SAVED_AS = {
    "slurm": each_line(" 0: {line}\n"),
    "slurm with another rank": each_line(" 0: {line}\n10: Model: other {n}\n"),
    "open mpi": each_line("[1,0]<stdout>:{line}\n[1,1]<stdout>:TP Size: 9\n"),
    "prterun": each_line("[prterun-node7-123@1,0]<stdout>: {line}\n"),
    "compose": each_line("bench-1  | {line}\nredis-1  | ready\n"),
    "docker timestamps": each_line("2026-06-02T03:54:40.{n}Z {line}\n"),
    "kubernetes node": each_line("2026-06-02T03:54:40.{n}+00:00 stdout F {line}\n"),
    "kubectl": each_line("[pod/bench-7/main] 2026-06-02T03:54:40.{n}Z {line}\n"),
    "docker json-file": docker_json_file,
    "markdown quote": each_line("> {line}\n"),
    "indented": each_line("    {line}\n"),
    "double spaced": each_line("{line}\n\n"),
    "colours": each_line("\x1b[32;1m{line}\x1b[0m\n"),
    "crlf": each_line("{line}\r\n"),
    "bare carriage returns": lambda text: text.replace("\n", "\r"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "progress bar": lambda text: "\r 50%|██  | 1/2\r" + text,
    "bom": lambda text: "\ufeff" + text,
    "cut character": lambda text: "█".encode()[:2] + b"\n" + text.encode() + "█".encode()[:1],
    "gzip": lambda text: gzip.compress(text.encode()),
    "opens with json": lambda text: '{"job": 7}\n' + text,
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("log", LOGS)
def test_same_run_however_it_was_saved(log, saved_as):
    clean, saved = only_run(LOGS[log]), only_run(SAVED_AS[saved_as](LOGS[log]))
    assert saved.status == "complete"
    assert (saved.dimensions, saved.context, saved.metrics) == (clean.dimensions, clean.context, clean.metrics)
    if clean.time:
        assert saved.text == clean.text


def test_two_containers_that_report_at_once():
    first, second = (
        [f"{name}  | {line}\n" for line in Bench(seconds=seconds).log().split("\n")]
        for name, seconds in (("a-1", 10), ("b-1", 20))
    )
    runs = runs_in("".join(line for pair in zip(first, second, strict=True) for line in pair))
    assert [(run.status, run.metrics["duration_s"]) for run in runs] == [("complete", 10), ("complete", 20)]


def test_another_process_writes_into_the_report():
    noisy = RUN.layout_c().replace(
        "Total Latency", "[1752213796.2] [host:4:0] UCX DIAG busy\nRetries: 3\nTotal Latency"
    )
    assert only_run(noisy).metrics == only_run(RUN.layout_c()).metrics


@pytest.mark.parametrize("log", LOGS)
def test_a_number_cut_short_is_never_read(log):
    text = LOGS[log].encode()
    whole = only_run(text)
    for digit in re.finditer(rb"\d", text):
        for run in runs_in(text[: digit.end()]):
            assert run.metrics.items() <= whole.metrics.items(), text[: digit.end()][-80:]
            assert run.dimensions.items() <= whole.dimensions.items(), text[: digit.end()][-80:]


def test_a_whole_last_line_needs_no_line_end():
    assert only_run("\n".join(RUN.overview())).metrics == only_run("\n".join(RUN.overview()) + "\n").metrics
    assert only_run(session_line().rstrip()).metrics == {"latency_mean_ms": 250.25}


@given(noise=st.lists(st.integers(0, 300_000), min_size=3, max_size=3), chunk=st.integers(1000, 400_000))
@settings(max_examples=25, deadline=None)
def test_chunk_boundaries_change_nothing(noise, chunk):
    text = (RUN.log(noise=noise[0]) + RUN.crash() + RUN.noise(noise[1]) + RUN.log(noise=noise[2])).encode()
    scanner = default_readers().logs
    streamed = list(scanner.runs(text[start : start + chunk] for start in range(0, len(text), chunk)))
    assert [run.status for run in streamed] == ["complete", "failed", "complete"]
    assert streamed == list(scanner.runs([text]))


@given(st.sampled_from(sorted(LOGS.values())), st.data())
@settings(max_examples=200, deadline=None)
def test_damage_never_breaks_a_reader(log, data):
    text = bytearray(log.encode())
    for _ in range(data.draw(st.integers(1, 6))):
        at = data.draw(st.integers(0, len(text)))
        text[at : at + data.draw(st.integers(0, 40))] = data.draw(
            st.binary(max_size=6) | st.sampled_from([b"nan", b"\n"])
        )
    reading = reading_of(bytes(text))
    assert "a reader failed" not in (reading.problem or "")
    for run in reading.runs:
        json.dumps(run.metrics, allow_nan=False)


def test_endless_line_is_refused_and_earlier_runs_are_kept(monkeypatch):
    monkeypatch.setattr(logs, "MAX_LINE_BYTES", 2 << 20)
    reading = reading_of(RUN.log() + "x" * (5 << 20))
    assert [run.status for run in reading.runs] == ["complete"]
    assert reading.problem == "a line is longer than the limit of 2 MB"


def test_gzip_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(gunzip, "RATIO_APPLIES_FROM", 1 << 20)
    assert "gzip expands past the limit" in reading_of(gzip.compress(b"\n" * (16 << 20))).problem


def test_half_written_gzip_is_named():
    assert "damaged gzip file" in reading_of(gzip.compress(RUN.log().encode())[:-200]).problem


def test_deep_json_is_refused():
    assert "nested" in reading_of('{"a":' * 200_000).problem


def test_utf16_is_named():
    assert reading_of(RUN.log().encode("utf-16")).problem == "UTF-16 text: save it as UTF-8"
