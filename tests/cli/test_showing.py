"""All runs are made up."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchtrail import Benchmarks, BenchtrailError
from benchtrail.model.text import table
from tests.web.made_up import crash, id_of, night, nights


@pytest.fixture
def benchmarks(store):
    store.add(nights())
    return Benchmarks(store)


def in_a_terminal(columns, *arguments):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "benchtrail.cli", *map(str, arguments)]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"COLUMNS": str(columns)}):
        os.close(theirs)
        printed = b""
        with suppress(OSError):  # which is how a terminal says that the command has ended
            while chunk := os.read(ours, 65536):
                printed += chunk
    os.close(ours)
    return printed.decode().splitlines()


def test_series_says_once_what_they_share(cli, benchmarks):
    lines = cli("series", "--store", benchmarks.store.path).stdout.splitlines()
    assert lines[0] == "All: trtllm-bench model=made-up/8B tp=1"
    assert lines[2].split() == [id_of("chat"), "regressed", "19", "2026-06-20", "chat"]


def test_a_crash_is_shown_with_its_cause_and_series(cli, benchmarks):
    id_ = crash("chat", 6).id
    benchmarks.exclude([id_], reason="the node was broken")
    text = cli("show", id_[:-2], "--store", benchmarks.store.path).stdout
    assert "CUDA out of memory" in text and "the node was broken" in text and f"Series {id_of('chat')}" in text


def test_a_series_leads_to_its_incident_and_runs(cli, benchmarks):
    series = benchmarks.show(id_of("chat")[:6])
    (incident,) = benchmarks.check().incidents
    assert (series.verdict.verdict, series.incidents, len(series.newest)) == ("regressed", [incident.id], 10)
    assert benchmarks.show(incident.id) == incident
    assert benchmarks.show(series.newest[0].id).run == night("chat", 19, 800)
    store = ("--store", benchmarks.store.path)
    assert json.loads(cli("show", series.id, *store, "--json").stdout) == json.loads(msgspec.json.encode(series))
    assert incident.title.split(",")[0] in cli("show", incident.id, *store).stdout


@pytest.mark.parametrize(
    ("id_", "cause"),
    [("abc", "at least"), ("abcdef*", "is no id"), ("000000", "no run, series"), ("twin00", "several")],
)
def test_an_id_must_name_one_thing(benchmarks, id_, cause):
    benchmarks.store.add(night("other", number, 1, id=f"twin00{number}") for number in (1, 2))
    with pytest.raises(BenchtrailError, match=cause):
        benchmarks.show(id_)


def test_tables_fit_the_terminal(store):
    settings = {f"a_long_setting_{number}": f"value{number}" for number in range(12)}
    store.add([night("plain", 0, 100), night("wide", 0, 200, dimensions={"name": "wide"} | settings)])
    for command in ("series", "summary"):
        lines = in_a_terminal(60, command, "--store", store.path)
        assert max(map(len, lines)) <= 60 and any("a_long_setting_11=value11" in line for line in lines)


@given(st.lists(st.lists(st.text("ab 1", max_size=90), min_size=6, max_size=6), max_size=4), st.integers(70, 200))
def test_a_fitted_table_loses_nothing(rows, width):
    lines = table(list("UVWXYZ"), [["K", *row[1:]] for row in rows], width)
    assert max(map(len, lines)) <= width
    assert [sum(line.count(sign) for line in lines) for sign in "ab1"] == [
        sum(cell.count(sign) for row in rows for cell in row[1:]) for sign in "ab1"
    ]
