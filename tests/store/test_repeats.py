from concurrent.futures import ThreadPoolExecutor

from benchtrail import Benchmarks
from tests.support import make_record


def test_a_decision_made_many_times_at_once_is_one_and_can_be_made_again_after_an_undo(store):
    store.add([run := make_record()])
    for _ in range(2):
        with ThreadPoolExecutor(4) as pool:
            made = set(pool.map(lambda user: store.decide("exclude", [run.id], reason="noisy", user=user).id, "abcd"))
        assert [decision.id for decision in store.decisions()] == list(made)
        assert not list(store.records())
        for _ in range(2):
            Benchmarks(store).undo(list(made))
        assert list(store.records()) == [run]
