"""What the serving clients of vLLM, SGLang and TensorRT-LLM print: their load, and the block of results."""

import re
from collections.abc import Iterator

from benchtrail.model.metrics import name_from_label
from benchtrail.readers.core.kinds import Note
from benchtrail.readers.core.labels import spell_cell
from benchtrail.readers.core.progress import last_bar
from benchtrail.readers.core.run import Run, to_ms
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.formats.serving import VLLM, serving_run
from benchtrail.readers.formats.serving_labels import row_meaning
from benchtrail.readers.formats.serving_settings import spell_slos

BANNER = b"Serving Benchmark Result"
MULTI_TURN_BANNER = b"Multi-Turn Benchmark Result"
FIRST_ROW = b"Successful requests:"  # vLLM 0.3 has no banner, and people cut it off.
TRAFFIC = b"Traffic request rate:"

_TRAILING_UNITS = {"s": " (s)", "ms": " (ms)", "requests/s": " (req/s)", "tokens/s": " (tok/s)"}


def read_block(spot: Spot) -> Run | None:
    rows: dict[str, str] = {}
    metrics: dict[str, float] = {}
    is_multi_turn = spot.marker == MULTI_TURN_BANNER
    dimensions = {"mode": "multi_turn"} if is_multi_turn else {}
    has_banner, is_oldest, is_closed, taken, strays, identity = spot.marker != FIRST_ROW, False, False, 1, 0, ""
    lines = spot.lines(spot.prefix.rstrip("= "), whole=r"^=+$|\.\d\d(?: m?s)?$")
    for number, line in enumerate(_without_single_turns(lines, spot) if is_multi_turn else lines, 1):
        label, _, value = line.rpartition(":")
        label, value = label.strip(), value.strip()
        if not label:
            if number > 1 and value.startswith("====="):
                if is_closed := "!" not in value:
                    break
                # TensorRT-LLM's `!FAILED REQUESTS!` stands inside the block. The rows above it are the run's id.
                identity = identity or repr(rows)
            else:
                strays += number > 1 and value[:1] not in ("", "-")
            continue
        figure, _, unit = value.partition(" ")
        if unit in _TRAILING_UNITS:
            label, value, is_oldest = label + _TRAILING_UNITS[unit], figure, is_oldest or not has_banner
        name, is_setting = row_meaning(label)
        if is_multi_turn and name == "concurrency_mean":
            name, is_setting = "concurrency", True
        if label in rows or strays > 20 or (is_setting and "duration_s" in metrics):
            break  # The block has no closing line, and this belongs to what follows.
        if is_setting:
            dimensions |= {name: text} if (text := spell_cell(value)) else {}
        elif label.startswith("SLOs"):
            dimensions["slo_ms"] = spell_slos(re.findall(r"(\w+):(\d+(?:\.\d+)?(?:e[+-]\d+)?)", line))
        elif is_multi_turn and (counts := re.fullmatch(r"(\d+)/(\d+)", value)):
            metrics["conversations_completed"], dimensions["num_conversations"] = float(counts[1]), counts[2]
        elif strays and name == name_from_label(label):
            continue  # Another process wrote here, so unknown labels may be its own.
        else:
            try:
                metrics[name] = float(value)
            except ValueError:
                strays += bool(value) and value != "N/A"
                continue
        rows[label], taken = value, number
    if "requests" not in metrics or not (has_banner or "ttft_mean_ms" in metrics):
        return None  # Home-made tools borrow the banner, and SGLang's offline benchmark the rows.
    spot.taken = max(spot.taken, taken)
    if "failed_requests" not in metrics and (sent := _sent_by_bar(spot, metrics)):
        metrics.setdefault("total_requests", float(sent))
    is_sglang = "backend" in dimensions or "retokenized_output_tokens" in metrics
    is_whole = is_closed or "latency_mean_ms" in metrics
    run = serving_run(metrics, dimensions, {}, is_sglang=is_sglang, is_oldest=is_oldest, is_whole=is_whole)
    run.text = (identity or repr(rows)).encode()
    return run


def _without_single_turns(lines: Iterator[str], spot: Spot) -> Iterator[str]:
    """Blank the sections that repeat the rows for one turn, and take them so that they are no runs of their own."""
    in_turn = False
    for number, line in enumerate(lines, 1):
        if section := re.match(r"\s*(?:-+ ?(Turn \d|Speculative)|=====)", line):
            in_turn = (section[1] or "").startswith("Turn")
        if in_turn:
            spot.taken = number
        yield "" if in_turn else line


def _sent_by_bar(spot: Spot, metrics: dict[str, float]) -> int:
    """A bar is the client's own if it ran as long as the run, or has no title and follows the client's start."""
    since_last_block = spot.before.rpartition(b"Benchmark Result")[2]
    if not (bar := last_bar(since_last_block)) or bar.total < metrics["requests"]:
        return 0
    if bar.seconds is not None and abs(bar.seconds - metrics.get("duration_s", -10)) <= 2:
        return bar.total
    after_start = re.search(rb"(?s)(?:%s|main benchmark run).*%%\|" % TRAFFIC, since_last_block)
    return bar.total if after_start and not bar.has_title else 0


def read_first_block(spot: Spot) -> Run | None:
    """Up to vLLM 0.3.0 the client printed five lines, in seconds."""
    rate = re.fullmatch(r"Throughput: (\d+\.\d+) requests/s\s*", spot.rest)
    duration = rate and re.search(rb"Total time: (\d+\.\d+) s\s*$", spot.before)
    if not rate or not duration:
        return None
    metrics = {"duration_s": float(duration[1]), "requests_per_s": float(rate[1])}
    for per, seconds in spot.rows(r"Average latency( per token| per output token|): (\d+\.\d+) s", whole=" s$"):
        metrics[f"latency{per.replace(' ', '_')}_mean_ms"] = to_ms(float(seconds), "s")
    return Run(VLLM, metrics=metrics, full=False) if "latency_mean_ms" in metrics else None


def read_traffic(spot: Spot) -> Note:
    """The load, which older blocks do not repeat and newer ones round."""
    # The row of the same name in SGLang's blocks is padded.
    note = Note(opens="" if re.match(r"Traffic request rate: \S", spot.rest) else None)
    for _, line in zip(range(3), spot.lines(spot.prefix, whole="$^"), strict=False):
        label, _, value = line.partition(":")
        name, is_setting = row_meaning(label)
        if is_setting and (text := spell_cell(value.strip().removesuffix(" RPS."))):
            note.dimensions[name] = text
    return note
