"""The tab of a DAG run. tests/airflow/test_page.py has it follow a real one."""

import pytest

from benchtrail.model.record import Source
from benchtrail.web.views.added import DagRunState
from tests.support import make_record
from tests.web.made_up import dimensions_of, night, text_of

ENDED = DagRunState(is_under_way=False, failed_tasks=[], can_store=True)


@pytest.mark.parametrize(
    ("state", "said"),
    [
        (ENDED._replace(is_under_way=True), "is under way"),
        (ENDED._replace(failed_tasks=["plan"]), "failed, and added no runs The log of the task plan"),
        (ENDED, "found nothing new"),
        (ENDED._replace(can_store=False), "stores no runs"),
    ],
)
def test_it_says_why_nothing_was_added_and_waits_only_for_a_run_under_way(serve, store, state, said):
    answer = serve(store, dag_run=state).get("/added?dag=d&run=r")
    assert said in text_of(answer)
    assert bool(answer.headers["Benchtrail-Awaits"]) == state.is_under_way


def test_it_shows_the_labels(serve, store):
    store.add(night(name, 0, 1, dimensions=dimensions_of(name, site="eu"), context={"commit": "3f2a"}) for name in "ab")
    text = text_of(serve(store).get("/added", params={"dag": "benchtrail_ingest", "run": "night+0"}))
    assert "site eu" in text and "commit 3f2a" in text


def test_a_tuning_run_with_nothing_to_do_shows_the_last_model_its_conflicts_and_its_latency(serve, store):
    source, context = Source("m", 1, "first", "tuning"), {"policy": "last", "output": "/out/tuning/m/merged.json"}
    merge = make_record(
        benchmark="tuning-merge", metrics={"entries": 3, "conflicts": 1}, context=context, source=source
    )
    store.add([merge, make_record(benchmark="onnx-bench", metrics={"latency_p50_ms": 4.5}, source=source)])
    text = text_of(serve(store, dag_run=ENDED).get("/added?dag=tuning&run=second"))
    for part in ("nothing new", "by first", "Conflicts: 1 settled by the policy “last”", "in /out/tuning/m ", "4.5"):
        assert part in text
