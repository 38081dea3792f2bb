"""The hint for a layout whose names change every night."""

from datetime import datetime

from tests.samples.trtllm import Bench
from tests.support import write


def log(day, seconds=50):
    return Bench(seconds=seconds + day / 100, ended=datetime(2026, 6, day)).log()


def test_names_that_change_nightly_are_shown_and_the_remedy_works(scratch, store, scan):
    hints = []
    for day, codename in enumerate(("elm", "ash", "oak", "fir"), 1):
        write(scratch / f"{codename}/chat.log", log(day))
        write(scratch / f"{codename}/code.log", log(day, 60))
        hints.append(scan().hints)
    assert hints[:3] == [[], [], []]
    (hint,) = hints[3]
    assert "8 runs each start a new series, as their names differ: 'oak/code', 'fir/code'" in hint
    assert "--path-pattern" in hint
    write(scratch / "yew/chat.log", log(5))
    assert not scan(patterns=["*/{name}.log"], reread=True).hints
    assert {run.dimensions["name"] for run in store.records()} == {"chat", "code"}


def test_a_sound_nightly_with_equal_settings_neither_hides_the_hint_nor_repeats_it(scratch, scan):
    for day in range(1, 21):
        write(scratch / f"2026-06-{day:02}/chat.log", log(day))
    for day in range(17, 21):
        write(scratch / f"night{day}/code.log", log(day, 60))
    assert "'night19/code', 'night20/code'" in scan().hints[0]
    write(scratch / "2026-06-21/chat.log", log(21))
    assert not scan().hints


def test_a_sweep_is_no_splintered_nightly(scratch, scan):
    for point in range(12):
        write(scratch / f"sweep/chunk{point}.log", log(1 + point // 4, 50 + point))
    assert not scan().hints


def test_a_path_pattern_that_matches_nothing_is_named(scratch, scan):
    write(scratch / "h100/chat.log", log(1))
    (hint,) = scan(patterns=["{gpu}/{name}.log", "{name}.log"]).hints
    assert "'{name}.log' matches no file" in hint
    write(scratch / "other.log", log(2))
    assert not scan(patterns=["{gpu}/{name}.log"]).hints
