import random
from datetime import UTC, datetime, timedelta

from benchtrail.model.record import Source
from benchtrail.store import ordered
from tests.support import make_record


def test_piles_merge_by_time_path_and_line_and_every_field_survives(store, monkeypatch):
    monkeypatch.setattr(ordered, "PILE_ROWS", 7)
    runs = [
        make_record(
            time=datetime(2026, 6, 1, tzinfo=UTC) + timedelta(microseconds=microseconds),
            source=Source(path, line, "manual__'1'", "dag"),
            context={"host": 'a"\n\\é'},
            error="line one\nline two" if line == 9 else None,
            replaces=("gone",) if line == 10 else (),
        )
        for microseconds in (0, 500, 1_000_000)
        for path in ("a", "a.log", "b\n\u2028é")
        for line in (9, 10, 100)
    ]
    store.add(random.Random(0).sample(runs, len(runs)))
    assert list(store.records()) == runs
