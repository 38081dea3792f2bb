import csv
import html
import io
import re

import msgspec
import pytest

from benchtrail.exports import FORMATS
from benchtrail.ingest.pipeline import ingest
from benchtrail.model.record import Source
from benchtrail.scratch import Scratch
from tests.support import make_record, write
from tests.web.made_up import crash, dimensions_of, id_of, names_in, night, text_of


def test_overview_leads_with_the_regression_and_its_cause(page):
    text = text_of(page.get("/"))
    assert "1 open incident chat regression -20.0% output_tokens_per_s 1,000 → 800" in text
    assert "Since 2026-06-15 version 0.20.0 → 0.21.0" in text
    assert "regressed 800 tok/s 25 ms mean" in text


def test_many_regressions_do_not_hide_a_failing_or_a_stale_series(serve, store):
    store.add(night(f"s{s}", n, 1000 if n < 14 else 900 - s) for s in range(8) for n in range(20))
    store.add([crash("broken", 19), *(night("silent", n, 500) for n in range(8))])
    cards = re.findall(r'class="card finding (\w+)', serve(store).get("/").text)
    assert cards == ["failing", "regression", "stale"]


def test_table_sorts_filters_and_sends_one_page(serve, store):
    store.add(night(f"c{number}", 0, 100 + number) for number in range(60))
    store.add([night("no-throughput", 0, 1, metrics={"latency_mean_ms": 5})])
    page = serve(store)
    assert names_in(page.get("/")) == [f"c{number}" for number in range(50)]
    assert names_in(page.get("/?sort=-throughput"))[:2] == ["c59", "c58"]
    assert names_in(page.get("/?sort=-throughput&page=2"))[-2:] == ["c0", "no-throughput"]
    assert names_in(page.get("/?sort=throughput&page=99"))[-2:] == ["c59", "no-throughput"]
    assert names_in(page.get("/", params={"q": "C59 tp=1"})) == ["c59"]
    assert names_in(page.get("/?verdict=failing")) == []


def test_a_crash_is_a_marked_gap_that_leads_to_its_source(page):
    chart = page.get("/series", params={"id": id_of("chat")}).text.split("<figure")[1]
    assert re.search(r'class="line" d="([^"]+)', chart)[1].count("M") == 2
    assert chart.count('class="point complete"') == 19
    assert 'class="change regression"' in chart and ">0.21.0</text>" in chart
    address = html.unescape(re.search(r'href="([^"]+)" class="point failed"', chart)[1])
    text = text_of(page.get(address))
    assert "Counts toward chat" in text and "CUDA out of memory" in text
    assert "file night6/chat.log line 26" in text


def test_a_partial_run_does_not_count_toward_series_with_more_settings(serve, store):
    store.add([night("a", 0, 100), night("a", 1, 100, status="partial", dimensions={"name": "a"})])
    assert "partial" not in text_of(serve(store).get("/series", params={"id": id_of("a")}))


def test_compare_opens_on_the_two_newest_versions(page):
    text = text_of(page.get("/compare"))
    assert "version=0.21.0 against version=0.20.0" in text
    assert re.search(r"chat .* 13 and 6 runs output_tokens_per_s 1,000 800 -20.0% .* worse .* steady", text)
    by_time = page.get("/compare", params={"baseline": "name=chat, until=2026-06-03", "candidate": "since=2026-06-18"})
    assert "3 and 3 runs output_tokens_per_s 1,000 800" in text_of(by_time)
    assert "the baseline selects no runs" in text_of(page.get("/compare?baseline=version=9&candidate=version=0.21.0"))


def test_one_model_is_compared_with_its_crashes(serve, store):
    other = dimensions_of("b", model="other")
    store.add(
        [night("a", 0, 100), crash("a", 15), night("b", 0, 9, dimensions=other), night("b", 15, 9, dimensions=other)]
    )
    query = {"baseline": "version=0.20.0", "candidate": "version=0.21.0", "model": "8b"}
    answer = serve(store).get("/compare", params=query)
    assert set(names_in(answer)) == {"a"} and "baseline failed" in text_of(answer)


def test_a_setting_that_a_crash_never_printed_does_not_hide_it(serve, store):
    store.add([night("a", 0, 100), crash("a", 15), night("b", 0, 9), night("b", 15, 9)])
    query = {"baseline": "version=0.20.0, tp=1", "candidate": "version=0.21.0, tp=1"}
    assert "baseline failed" in text_of(serve(store).get("/compare", params=query))


def test_limits_move_the_best_configuration(serve, store):
    for name, rate, tpot in (("big", 3000, 40), ("small", 900, 8)):
        store.add([night(name, 0, 1, metrics={"output_tokens_per_s": rate, "tpot_mean_ms": tpot})])
    page = serve(store)
    assert "big trtllm-bench · tp=1 best 3,000 25" in text_of(page.get("/pareto"))
    limited = page.get("/pareto", params={"limits": "tpot_mean_ms<=10"})
    assert "small trtllm-bench · tp=1 best 900 125 8" in text_of(limited)
    assert "did you mean" in text_of(page.get("/pareto", params={"limits": "tpot_avg_ms<=10"}))


def test_health_gives_every_cause_and_follows_the_scans(page, store, scratch):
    store.add([crash("chat", 21), crash("chat", 22, "NCCL timeout")])
    merge = {"entries": 40, "conflicts": 2, "merged_files": 3}
    context = {"policy": "first", "conflict_sample": "Gemm: 1 or 2"}
    store.add([make_record(benchmark="tuning-merge", metrics=merge, context=context)])
    text = text_of(page.get("/health"))
    assert re.search(r"failed NCCL timeout .* failed .2 CUDA out of memory night21/chat.log", text)
    assert "40 from 3 files 2 settled by the policy “first” Gemm: 1 or 2" in text
    write(scratch / "notes.txt", "no results here")
    write(scratch / "cut.log.gz", b"\x1f\x8b\x08\x00 not gzip at all")
    ingest(Scratch(scratch), store)
    assert re.search(r"cut.log.gz unreadable .* notes.txt skipped no benchmark", text_of(page.get("/health")))


def test_a_dag_run_shows_what_it_added(page):
    text = text_of(page.get("/added", params={"dag": "benchtrail_ingest", "run": "night+6"}))
    assert "2 runs added" in text and "complete 1 failed 1" in text and "CUDA out of memory" in text
    assert "added no runs" in text_of(page.get("/added", params={"dag": "other", "run": "night+6"}))


def test_downloads_hold_the_runs_of_their_view(page):
    def rows(**query):
        return list(csv.DictReader(io.StringIO(page.get("/download", params=query | {"format": "csv"}).text)))

    assert len(rows()) == 40
    assert [row["path"] for row in rows(q="steady")] == [f"night{number}/steady.log" for number in range(20)]
    assert sorted(row["status"] for row in rows(series=id_of("chat"))) == ["complete"] * 19 + ["failed"]
    assert len(rows(dag="benchtrail_ingest", run="night+3")) == 2
    assert rows(q="nothing like it") == []
    for format in FORMATS:
        answer = page.get("/download", params={"format": format})
        assert answer.headers["content-disposition"].startswith("attachment") and len(answer.content) > 1000


def test_index_gives_back_the_very_records(page, store):
    store.add([night("é 'quoted'\n\\", 1, 1e-7, replaces=("0" * 32,), source=Source("a\nb", 2**40))])
    downloaded = page.get("/download?format=jsonl").text.splitlines()
    assert sorted(downloaded) == sorted(msgspec.json.encode(record).decode() for record in store.records())


def test_text_from_logs_stays_text(serve, store):
    odd = "<i onclick='x'>\"{{ 7*7 }}"
    fields = {"dimensions": {"name": odd, "model": odd, odd: odd}, "source": Source(odd, 1, odd, odd)}
    runs = [
        night("a", n, 1000 if n < 14 else 800, context={"version": odd + str(n // 14)}, **fields) for n in range(20)
    ]
    runs[0].metrics[odd] = 1
    store.add([*runs, night("b", 3, 1, status="failed", error=odd, **fields)])
    store.decide("exclude", [runs[1].id], reason=odd, user=odd)
    page, waiting, seen = serve(store), ["/"], set()
    while waiting:
        answer = page.get(address := waiting.pop())
        assert answer.status_code == 200 and "<i " not in answer.text
        assert odd in text_of(answer), address
        for link in re.findall(r'href="((/(?:series|run|compare|pareto|health|added))[^"]*)', answer.text):
            if link[1] not in seen:
                seen.add(link[1])
                waiting.append(html.unescape(link[0]))
    assert len(seen) == 6


@pytest.mark.parametrize("rate", [0, -5, 1e-300, 1.7e308])
def test_extreme_figures_can_be_drawn(serve, store, rate):
    store.add(night("a", n, 1, metrics={"output_tokens_per_s": rate * (n % 2 or 0.5)}) for n in range(3))
    answer = serve(store).get("/series", params={"id": id_of("a")})
    assert answer.text.count('class="point complete"') == 3
    assert not re.search(r"\b(nan|inf)\b", answer.text)


def test_a_wrong_address_is_explained(page):
    for address, status, said in (
        ("/series?id=nothing", 404, "no such series"),
        (f"/run?series={id_of('chat')}&id=*", 404, "no such run"),
        ("/?sort=colour", 400, "'colour' is no column"),
        ("/?page=two", 400, "page: Input should be a valid integer"),
        ("/download?format=xlsx", 400, "'xlsx' is no format"),
    ):
        answer = page.get(address)
        assert (answer.status_code, said in text_of(answer)) == (status, True), address


def test_the_filter_takes_conditions_as_any_selection_does(serve, store):
    for name, tp, gpu in (("a", "1", "NVIDIA H100 80GB HBM3"), ("b", "16", "NVIDIA L40S")):
        dimensions = dimensions_of(name, tp=tp, model=f"/models/Example-{name}")
        store.add([night(name, 0, 1, dimensions=dimensions, context={"gpu": gpu})])
    page = serve(store)
    for query in (
        "tp=1",
        "tp<2",
        "gpu=H100",
        'gpu="H100 80GB" example',
        "made-up/Example-a",
        "model=made-up/Example-a",
    ):
        assert names_in(page.get("/", params={"q": query})) == ["a"], query
    mistyped = text_of(page.get("/?q=pt=1"))
    assert "no run has a dimension or context 'pt'" in mistyped and "No open incidents" not in mistyped


def test_namesakes_lead_with_what_sets_them_apart_and_loads_sort_as_numbers(serve, store):
    loads = ("128", "16", "2")
    store.add(night(f"c{load}", 0, 1, dimensions=dimensions_of("runs", concurrency=load)) for load in loads)
    assert names_in(serve(store).get("/?sort=series")) == [f"concurrency={load}" for load in loads[::-1]]


def test_a_run_leads_to_the_one_before_and_says_what_differs(page):
    answer = page.get("/run", params={"id": night("chat", 14, 1).id})
    text = text_of(answer)
    assert "The run before 2026-06-14 02:00 The run after 2026-06-16 02:00" in text
    assert f'/run?id={night("chat", 13, 1).id}"' in answer.text
    assert "Differs from the run before: version 0.20.0 → 0.21.0" in text and "801.6 tok/s -19.8%" in text


def test_every_link_leads_to_a_page_whatever_is_stored(serve, store):
    only, lost = night("only", 0, 1), crash("only-crashed", 0)
    merge = make_record(benchmark="tuning-merge", metrics={"entries": 3}, source=Source("m", 1, "r", "d"))
    odd = [night("hung", 0, 1, status="incomplete", metrics={}), night("bare", 0, 1, dimensions={}, metrics={})]
    store.add([only, lost, merge, *odd])
    store.decide("exclude", [only.id, lost.id], reason="wrong", user="tester")
    store.decide("exclude", ["0" * 32], reason="of a run whose file was lost", user="tester")
    page, waiting, seen = serve(store), ["/", f"/series?id={id_of('only')}"], set()
    while waiting:
        answer = page.get(address := waiting.pop())
        assert answer.status_code == 200, address
        links = {html.unescape(link) for link in re.findall(r'href="(/(?!download|\?)[^"#]*)', answer.text)}
        waiting += links - seen
        seen |= links
    assert {f"/run?id={run.id}" for run in (only, lost, merge, *odd)} <= seen
