import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial

import pytest

from benchtrail.cli import COMMANDS
from tests.samples.trtllm import Bench
from tests.support import REPOSITORY, make_record, write


def test_parse_prints_records_and_only_records(cli, scratch):
    write(scratch / "2026-06-02/a.log", Bench(seconds=50).log())
    done = cli("parse", scratch, "--label", "gpu=H100")
    record = json.loads(done.stdout)
    assert list(record)[:9] == [
        "schema",
        "id",
        "benchmark",
        "status",
        "time",
        "dimensions",
        "context",
        "metrics",
        "source",
    ]
    assert (record["time"], record["dimensions"]["gpu"]) == ("2026-06-02T03:54:40Z", "H100")
    assert "1 read" in done.stderr


def test_ingest_then_export(cli, scratch, store, tmp_path):
    write(scratch / "a.log", Bench().log() + Bench().crash())
    tallies = [json.loads(cli("ingest", scratch, "--store", store.path, "--json").stdout) for _ in range(2)]
    assert [tally["added"] for tally in tallies] == [2, 0]
    cli("export", "--store", store.path, "--where", "status=failed", "-o", tmp_path / "out.jsonl")
    assert "out of memory" in json.loads((tmp_path / "out.jsonl").read_text())["error"]


def test_dry_run_shows_series_and_stores_nothing(cli, scratch, store):
    for day in (1, 2):
        write(scratch / f"2026-06-0{day}/chat.log", Bench(seconds=day).log())
    _, row = cli("ingest", scratch, "--store", store.path, "--dry-run").stdout.splitlines()
    assert row.split()[:3] == ["2", "trtllm-bench", "chat"]
    assert not store.path.exists()


def test_unreadable_file_is_a_verdict_only_when_strict(cli, scratch, store):
    write(scratch / "torn.json", '{"engine": {')
    assert "torn.json" in cli("ingest", scratch, "--store", store.path).stderr
    cli("ingest", scratch, "--store", store.path, "--strict", code=1)
    cli("parse", scratch / "torn.json", code=2)


def test_mistakes_are_named_and_change_no_file(cli, scratch, tmp_path):
    earlier = write(tmp_path / "out.jsonl", "kept\n")
    torn = write(scratch / "torn.json", '{"engine": {')
    assert "nowhere" in cli("parse", tmp_path / "nowhere", "-o", earlier, code=2).stderr
    assert "torn.json" in cli("parse", torn, "-o", earlier, code=2).stderr
    assert "no store at" in cli("export", "--store", tmp_path / "typo", "-o", earlier, code=2).stderr
    assert "xlml" in cli("parse", scratch, "--format", "yaml", "-o", earlier, code=2).stderr
    assert "KEY=VALUE" in cli("parse", scratch, "--label", "gpu", code=2).stderr
    assert earlier.read_text() == "kept\n"


def test_output_never_takes_the_place_of_an_input(cli, scratch):
    log = write(scratch / "a.log", Bench().log())
    assert "a.log" in cli("parse", log, "-o", log, code=2).stderr
    assert log.read_bytes() == Bench().log().encode()


def test_progress_bar_on_a_terminal(scratch, store):
    write(scratch / "a.log", Bench().log())
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "benchtrail.cli", "ingest", scratch, "--store", store.path]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert b"1/1" in shown
    assert b"Runs: 1 new" in shown


def test_every_command_is_documented():
    manual = (REPOSITORY / "docs" / "commands.md").read_text()
    assert [name for name in COMMANDS if f"`{name}" not in manual] == []


def test_a_closed_pipe_exits_as_the_shell_expects(store):
    store.add(make_record() for _ in range(2000))
    command = [sys.executable, "-m", "benchtrail.cli", "export", "--store", store.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as export:
        export.stdout.close()
        assert (export.stderr.read(), export.wait()) == (b"", 141)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_is_no_verdict_and_leaves_no_temporary_folder(scratch, tmp_path, number):
    write(scratch / "a.log", "".join(Bench(seconds=seconds).layout_c() for seconds in range(1, 400)))
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-m", "benchtrail.cli", "parse", scratch]
    environment = os.environ | {"TMPDIR": str(temporary)}
    default = partial(signal.signal, number, signal.SIG_DFL)  # A shell's background jobs ignore SIGINT.
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, preexec_fn=default) as parse:
        assert parse.stdout.read(1) and list(temporary.iterdir())
        parse.send_signal(number)
        parse.stdout.read()
    assert (parse.returncode, list(temporary.iterdir())) == (128 + number, [])


def test_a_crash_of_the_command_is_no_verdict(store):
    code = "import benchtrail.cli; del benchtrail.Benchmarks.check; benchtrail.cli.main()"
    done = subprocess.run([sys.executable, "-c", code, "check", "--store", store.path], capture_output=True)
    assert (done.returncode, b"AttributeError" in done.stderr) == (2, True)
