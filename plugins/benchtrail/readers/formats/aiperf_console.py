"""The tables that genai-perf and AIPerf print, and AIPerf saves as `profile_export_console.txt`."""

import re
from itertools import islice
from typing import Any

from benchtrail.readers.core.documents import identity
from benchtrail.readers.core.kinds import Finding, LogReader, Note, Start, Withdrawal
from benchtrail.readers.core.labels import spell_cell
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.formats.aiperf import add_figures, key_and_unit, summary_run

_ERRORS, _INCOMPLETE = "Error Summary", "INCOMPLETE RESULTS"  # AIPerf prints these ahead of the metrics.
_TITLE = r"NVIDIA (?:AIPerf|GenAI-Perf) \| (.+)|(LLM Metrics)"
_MAIN_TITLE = r"(?!Internal|Experimental|Real)[\w -]+ Metrics"  # not `LLM Metrics: Active`, which counts otherwise
_NUMBER = r"\d{1,3}(?:,\d{3})*(?:\.\d+)?|\d+(?:\.\d+)?"  # A narrow terminal cuts cells short, as in `1,2…`.
_WHOLE_LINE = r"[┘+]$|^[\w ]+ (?:File|Export|Duration):(?! *[\d,.]*$)|cancelled early"
_MOST_LINES = 600
# Flag: dimension, as the JSON summary has it.
_FLAGS = {
    **dict.fromkeys(("-m", "--model", "--model-names"), "model"),
    "--endpoint-type": "endpoint_type",
    "--concurrency": "concurrency",
    "--request-rate": "request_rate",
    **dict.fromkeys(("--input-file", "--public-dataset"), "dataset"),
    **dict.fromkeys(("--isl", "--synthetic-input-tokens-mean", "--prompt-input-tokens-mean"), "input_length"),
    **dict.fromkeys(("--osl", "--output-tokens-mean", "--prompt-output-tokens-mean"), "output_length"),
}

Rows = list[list[str]]


def _read(spot: Spot) -> Finding | None:
    # AIPerf's own `logs/aiperf.log` never has the tables. It has this line too, but with a dash after the level.
    if spot.rest.startswith("Perf System") and re.search(r"INFO +Starting AI$", spot.prefix[-40:]):
        return Start(Run("aiperf"))
    if spot.rest.startswith("Perf Analyzer : ") and spot.prefix.endswith("Running "):
        return Note(opens="genai-perf")  # Not every subcommand goes on to print a table.
    return _read_report(spot)


def _read_report(spot: Spot) -> Run | Withdrawal | None:
    prefix = re.sub(r" *(?:NVIDIA (?:AI|GenAI-))?$", "", spot.prefix[-300:])
    if not _role(f"{spot.prefix[len(prefix) :]}{spot.rest}".strip()):
        return None
    tables, after = _sections(spot, prefix)
    header, *rows = tables.get("metrics") or [[]]
    blocks = _blocks(header, rows)
    for line in after[:3]:  # The first genai-perf printed its rates under the table.
        if rate := re.fullmatch(rf"([\w ]+ throughput \(per sec\)): ({_NUMBER})", line):
            blocks |= _blocks(["", "avg"], [[rate[1], rate[2]]])
    metrics: dict[str, float] = {}
    for key, block in blocks.items():
        add_figures(key, block, metrics)
    errors = [row for row in tables.get(_ERRORS, ()) if re.fullmatch(r"[\d,]+", row[-1])]
    if errors:
        metrics["failed_requests"] = sum(float(row[-1].replace(",", "")) for row in errors)
    if sent := blocks.get("completed_requests_success_error", {}).get("avg"):
        metrics["total_requests"] = sent
    if "requests_per_s" not in metrics and (not errors or "request_latency" in blocks):
        return Withdrawal() if header else None  # The table is too narrow to read, or cut short.
    run = summary_run(metrics, is_aiperf=header[:1] != ["Statistic"])
    run.text = identity([blocks, errors])  # The same at any width of the terminal.
    run.form = "summary"  # The JSON beside it has more digits and knows of a cancellation, so that stands for the run.
    _add_closing_lines(run, "\n".join(after))
    if _INCOMPLETE in tables:
        run.status, run.error = "incomplete", "AIPerf says that its results are incomplete"
    return run


def _role(line: str) -> str | None:
    """Return what the table under a title is to us, if anything."""
    found = re.fullmatch(_TITLE, line)
    title = (found[1] or found[2]) if found else ""
    return title if title in (_ERRORS, _INCOMPLETE) else "metrics" if re.fullmatch(_MAIN_TITLE, title) else None


def _sections(spot: Spot, prefix: str) -> tuple[dict[str, Rows], list[str]]:
    """Return one run's tables by role, and the lines after the last of them."""
    tables: dict[str, Rows] = {}
    after: list[str] = []
    rows: Rows = []
    open_role = None
    for number, line in enumerate(map(str.strip, islice(spot.lines(prefix, whole=_WHOLE_LINE), _MOST_LINES)), 1):
        if role := _role(line):
            if role in tables or "metrics" in tables or any(text.startswith("CLI Command:") for text in after):
                break  # the next run's
            tables[role], open_role, rows, spot.taken = [], role, [], number
        elif "Starting AIPerf System" in line:
            break
        elif open_role and re.match(r"[│┃|](?!-)", line):
            rows.append([cell.strip() for cell in re.split(r"[│┃|]", line)[1:-1]] or [""])
        elif open_role and rows and line.startswith(("└", "+-")):
            tables[open_role], open_role, after, spot.taken = rows, None, [], number
        elif line:
            after.append(line)
    return tables, after


def _blocks(header: list[str], rows: Rows) -> dict[str, dict[str, Any]]:
    """Return a table in the shape of the JSON summary. A long label goes on in rows with no figures."""
    joined: Rows = []
    for row in rows:
        if len(row) == len(header) and any(row[1:]):
            joined.append(row.copy())
        elif len(row) == len(header) and joined:
            joined[-1][0] += f" {row[0]}"
    blocks = {}
    for label, *cells in joined:
        key, unit = key_and_unit(label.strip())
        figures = {
            stat: float(cell.replace(",", ""))
            for stat, cell in zip(header[1:], cells, strict=True)
            if re.fullmatch(_NUMBER, cell)
        }
        if figures and "…" not in label:
            blocks[key] = {"unit": unit, **figures}
    return blocks


def _add_closing_lines(run: Run, text: str) -> None:
    """AIPerf ends with its command, wrapped anywhere, which alone gives the settings."""
    command = re.search(r"(?s)CLI Command:(.*?)\n[A-Z][\w ]+:", text)
    for flag, quoted, bare in re.findall(r"\s(--?[\w-]+)[\s=]+(?:'([^']*)'|(\w\S*))", command[1] if command else ""):
        if flag in _FLAGS and (value := spell_cell(quoted.replace("\n", "") or bare)):
            run.dimensions[_FLAGS[flag]] = value
    if command and re.search(r"\s--streaming\b", command[1]):
        run.dimensions["streaming"] = "true"
    if "dataset" in run.dimensions:
        run.dimensions.pop("input_length", None)
    if duration := re.search(rf"Benchmark Duration: ({_NUMBER}) sec", text):
        run.metrics["duration_s"] = float(duration[1].replace(",", ""))
    if "run was cancelled early" in text:
        run.status, run.error = "incomplete", "the run was cancelled"


READERS = (LogReader((b"Perf ", b"LLM Metrics"), _read),)
