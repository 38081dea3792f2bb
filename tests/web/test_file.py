import re

import pytest

from benchtrail.errors import BenchtrailError
from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from benchtrail.store import Selection
from benchtrail.web.offline import write_report
from benchtrail.web.privacy import Scrubber
from tests.browser import browser_tab
from tests.support import CORPUS, write
from tests.web.made_up import crash, dimensions_of, night, nights, text_of


@pytest.fixture
def report(store, tmp_path):
    def written(*where, **contents):
        write_report(store, tmp_path / "report.html", Selection.parse(where), **contents)
        return (tmp_path / "report.html").read_text()

    return written


def views_in(html):
    return set(re.findall(r'<section class="view" id="([a-z]+)', html))


def test_command_writes_every_view_and_no_link_leads_out(cli, store, tmp_path):
    store.add(nights())
    done = cli("report", "--store", store.path, "-o", tmp_path / "r.html")
    assert "40 runs in 2 series" in done.stderr
    html = (tmp_path / "r.html").read_text()
    assert views_in(html) == {"overview", "incident", "series", "run", "compare", "pareto", "health"}
    assert "-20.0% output_tokens_per_s 1,000 → 800" in text_of(html)
    anchors = {f"#{id_}" for id_ in re.findall(r' id="([^"]+)', html)}
    assert set(re.findall(r'(?:href|src|action)="([^"]*)', html)) - anchors == {"data:,"}


def test_a_scratch_directory_with_no_result_still_gets_a_report(report, store, scratch):
    write(scratch / "notes.txt", "no results here")
    ingest(Scratch(scratch), store)
    assert re.search(r"No series yet .* notes.txt skipped", text_of(report()))


def test_a_report_can_hold_one_comparison_only(report, store):
    store.add(nights())
    html = report(baseline=["version=0.21.0"], candidate=["version=0.20.0"], comparison_only=True)
    assert views_in(html) == {"compare"} and "800 1,000 +25.0%" in text_of(html)


def test_a_selection_leaves_no_trace_of_other_runs(report, store):
    store.add(nights())
    store.decide("exclude", [night("chat", 1, 1).id], reason="chat was noisy", user="tester")
    assert "chat" not in text_of(report("name=steady"))


@pytest.mark.parametrize(
    ("where", "contents", "said"),
    [
        (["name=none"], {}, "no run matches"),
        ([], {"baseline": ["version=0.20.0"]}, "both a baseline and a candidate"),
        ([], {"baseline": ["version=9"], "candidate": ["version=0.21.0"]}, "baseline selects no runs"),
        ([], {"limits": ["fast"]}, "is no limit"),
    ],
)
def test_a_mistake_writes_nothing(report, store, tmp_path, where, contents, said):
    store.add(nights())
    with pytest.raises(BenchtrailError, match=said):
        report(*where, **contents)
    assert not (tmp_path / "report.html").exists()


def test_hosts_and_absolute_paths_are_left_out(report, store):
    dimensions = dimensions_of("a", model="/home/someone/my models/llama")
    for number in range(20):
        context = {"host": "falcon" if number < 14 else "osprey", "engine_dir": "/mnt/private/engine"}
        store.add([night("a", number, 1000 if number < 14 else 800, dimensions=dimensions, context=context)])
    store.add([crash("a", 20, "OSPREY: cannot open /srv/secret/x.bin from 10.1.2.3:8000")])
    html = report()
    assert not re.findall(r"(?i)falcon|osprey|someone|my models|private|secret|10\.1\.2", html)
    assert "host host#1 → host#2" in text_of(html) and "…/llama" in html


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("error (/workspace/cpp/buffers.h:98)", "error (…/buffers.h:98)"),
        (r"open 'C:\Users\someone\model.onnx' or ~/x/y", "open '…/model.onnx' or …/y"),
        ("POST http://gateway:8000/v1/completions, s3://bucket", "POST http://…/completions, s3://…"),
        ("rank 0 on node dgx-17 exited; host=falcon", "rank 0 on node … exited; host=…"),
        ("reach gpu1.example.com or trainer:29500 or 10.0.0.1.", "reach … or …:29500 or …."),
        ("*** JOB 12 ON heron CANCELLED AT noon ***", "*** JOB 12 ON … CANCELLED AT noon ***"),
        ("slurmstepd-heron: error: heron is down", "slurmstepd-…: error: … is down"),
        ("slurmstepd: error: heron [0] pmixp_utils.c:5", "slurmstepd: error: … [0] pmixp_utils.c:5"),
        ("srun: error: gpu-[01-04,09]: tasks 0-7: Killed", "srun: error: …: tasks 0-7: Killed"),
        ("srun: error: Node failure on heron", "srun: error: Node failure on …"),
        ("[heron:4021 :0:4021] Caught signal 11", "[…:4021 :0:4021] Caught signal 11"),
        ("[heron:402118] [ 3] libc.so.6", "[…:402118] [ 3] libc.so.6"),
        ("rank 1 with PID 0 on node heron exited on signal 9", "rank 1 with PID 0 on node … exited on signal 9"),
        ("[proxy:0:1@heron] PID 77 RUNNING AT egret", "[proxy:0:1@…] PID 77 RUNNING AT …"),
        ("heron:812:907 [3] NCCL WARN Cuda failure", "…:812:907 [3] NCCL WARN Cuda failure"),
        ("reach login.made-up.de, gpu.made-up.ac.uk or hub.made-up.com.pt", "reach …, … or …"),
        ("/home/ann/hub/models--made-up--Example-8B/snapshots/0a1b2c/", "…/made-up/Example-8B"),
        ("no /hub/models--made-up--Example-8B/snapshots/0a1b2c/q4.gguf", "no …/made-up/Example-8B/q4.gguf"),
        ("run.py, model.pt, gemm.cu, libcuda.so, torch.nn, x.to, x.at(3), [rank0]: x[start:128]", None),
        ("version 10.8.0.43 of meta-llama/Llama-3.1-8B in tok/s", None),
        ("tokens / latency; night6/chat.log; the host's time; ./model.plan; name=*/chat", None),
    ],
)
def test_free_text_is_scrubbed_by_its_look(text, scrubbed):
    assert Scrubber([("version", "10.8.0.43"), ("nodes", "8")]).scrub(text) == (scrubbed or text)


@pytest.mark.full
@pytest.mark.skipif(not CORPUS.is_dir(), reason="no corpus")
def test_report_of_the_corpus_has_no_absolute_path(report, store):
    ingest(Scratch(CORPUS), store)
    assert any(value.startswith("/") for run in store.records() for value in run.context.values())
    assert not re.findall(r"[\s=(>\"]/\w+/\S*", report().partition("</head>")[2])


@pytest.mark.full
def test_file_works_in_a_browser_by_keyboard(report, store, tmp_path):
    store.add(nights())
    report()
    address = (tmp_path / "report.html").as_uri()
    with browser_tab(address) as tab:
        tab.goto(address)
        names = tab.locator("#series-table .name:visible")
        tab.get_by_role("button", name="Throughput").press("Enter")
        tab.get_by_role("button", name="Throughput").press("Enter")
        assert names.all_inner_texts() == ["steady", "chat"]
        tab.get_by_label("Filter series").fill("model=made-up/8")
        assert names.count() == 0
        tab.get_by_label("Filter series").fill("CHAT tp=1")
        assert names.all_inner_texts() == ["chat"]
        names.press("Enter")
        tab.locator(".point[tabindex='0']:visible").first.focus()
        tab.keyboard.press("ArrowLeft")
        assert tab.locator(".reading").inner_text() == "2026-06-19 02:00 · 798.4 · 0.21.0 · night18/chat.log:26"
        tab.keyboard.press("Enter")
        tab.get_by_role("heading", name="Run of 2026-06-19 02:00").wait_for()
        assert tab.locator(".view:visible").count() == 1


def test_a_report_of_one_model_has_its_crashes_and_no_others(report, store):
    store.add(nights())
    store.add(night("big", number, 50, dimensions=dimensions_of("big", model="other/70B")) for number in range(20))
    store.add([crash("big", 20, "NCCL timeout"), crash("never-ran", 20, "no such file")])
    text = text_of(report("model=made-up/8B"))
    assert "CUDA out of memory" in text and not re.findall("NCCL|no such file|never-ran|70B", text)
