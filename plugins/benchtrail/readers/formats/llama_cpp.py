"""What llama.cpp's two benchmarks share: their settings, their Markdown tables, and JSON among log lines."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from benchtrail.readers.core.documents import identity
from benchtrail.readers.core.kinds import Start, Tests
from benchtrail.readers.core.labels import spell, spell_cell
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import Spot

# Each setting with its defaults. Those are left out, so that a build which adds or drops a field splits no series.
DEFAULTS: dict[str, tuple[str, ...]] = {
    "n_depth": ("0",),
    "n_batch": ("2048",),
    "n_ubatch": ("512",),
    "n_threads": (),
    "n_threads_batch": (),
    "n_kv_max": (),
    "n_gpu_layers": ("99", "-1"),
    "n_cpu_moe": ("0",),
    "type_k": ("f16",),
    "type_v": ("f16",),
    "cpu_mask": ("0x0",),
    "poll": ("50",),
    "split_mode": ("layer",),
    "main_gpu": ("0",),
    "devices": ("auto",),
    "tensor_split": ("0", "0.00"),
    "tensor_buft_overrides": ("none",),
    "defrag_thold": ("-1",),
    "load_mode": ("auto",),
    "lazy_mode": ("auto",),
    "fit_target": ("0",),
    "fit_min_ctx": ("0",),
    "use_mmap": ("true",),
}
_OFF_BY_DEFAULT = (
    "flash_attn", "cpu_strict", "no_kv_offload", "no_op_offload", "no_host", "embeddings", "use_direct_io",
    "is_pp_shared", "is_tg_separate",
)  # fmt: skip
DEFAULTS |= dict.fromkeys(_OFF_BY_DEFAULT, ("false",))
_SWITCHES = {"use_mmap", *_OFF_BY_DEFAULT}
_POSITIONS = {"0": "false", "1": "true", "-1": "auto"}


def chosen_settings(fields: dict[str, Any]) -> dict[str, str]:
    """Spell the settings that are not at their default, alike from JSON, CSV and Markdown."""
    chosen = {}
    for key, defaults in DEFAULTS.items():
        text = spell_cell(spell(fields.get(key)))
        if key in _SWITCHES:
            text = _POSITIONS.get(text, text)
        if text and text not in defaults:
            chosen[key] = text
    return chosen


def cells(line: str) -> list[str]:
    """Split a line of a Markdown table. Tensor patterns hold bars too, but with no space beside them."""
    line = line.strip()
    if not line.startswith("|") or not line.endswith("|"):
        return []
    return [cell.strip() for cell in re.split(r"(?<=\s)\||\|(?=\s)", line[1:-1])]


def lines_below(spot: Spot, prefix: str) -> Iterator[tuple[int, str]]:
    """Yield the lines after a table's header, which is line 1."""
    return islice(enumerate(map(str.strip, spot.lines(prefix, whole=r"[|)]$")), 1), 1, None)


def tests_to_come(benchmark: str, is_sure: bool = False) -> Start:
    """Most forms have no end, or lose it when they are pasted. There only a crash shows that more was to come."""
    return Start(Run(benchmark), is_tentative=not is_sure, is_implied=True, program=benchmark)


def object_in_log(spot: Spot, read: Callable[[dict[str, Any]], Run]) -> Tests | None:
    """Read the flat object whose first key is the marker: stderr stands before it, or a crash left its list open."""
    text = ""
    lines = spot.lines(spot.prefix.removesuffix("{"), whole=r"[}\]]")
    for line in lines:
        text += line
        if line.lstrip().startswith("}") or line.rstrip().endswith("}"):
            break
    try:
        text = "{" + text.lstrip().removeprefix("{")
        result, end = json.JSONDecoder().raw_decode(text)
        run = read(result)
    except (ValueError, TypeError, KeyError):  # It is still being written, or some other program's.
        return None
    run.text, run.form = identity(result), "json"
    # In a list each object's brace has a line of its own, below the bracket or the comma.
    listed = re.search(rb"([\[,])\r?\n[^\n]*\{\r?\n\Z", spot.before[-400:])
    if not listed:
        return Tests(run, tests_to_come(run.benchmark))
    below = (line.strip() for line in chain([text[end:]], lines))
    is_closed = next((line for line in below if re.match(r"\]|[\[{]$", line)), "").startswith("]")
    rest = None if is_closed else tests_to_come(run.benchmark, is_sure=True)
    return Tests(run, rest, resumes=listed[1] == b",", lines_up=2)
