"""Made-up summaries of genai-perf and AIPerf."""

import csv
import io
import textwrap

API_KEY = "made-up-key-0123456789"
SPREAD = {"avg": 1.0, "p1": 0.7, "p5": 0.75, "p10": 0.8, "p25": 0.9, "p50": 0.98, "p75": 1.1, "p90": 1.2, "p95": 1.3}
SPREAD |= {"p99": 1.4, "min": 0.6, "max": 1.5, "std": 0.2}


def distribution(mean, unit):
    return {"unit": unit} | {stat: mean * factor for stat, factor in SPREAD.items()}


def genai_perf(latency=1326.554321, unit="ms"):
    scale = {"ms": 1, "ns": 1e6}[unit]
    return {
        "request_throughput": {"unit": "requests/sec", "avg": 8000 / latency},
        "request_latency": distribution(latency * scale, unit),
        "request_count": {"unit": "count", "avg": 96.0},
        "time_to_first_token": distribution(latency / 13 * scale, unit),
        "inter_token_latency": distribution(latency / 210 * scale, unit),
        "output_token_throughput": {"unit": "tokens/sec", "avg": 1_600_000 / latency},
        "output_token_throughput_per_user": distribution(210_000 / latency, "tokens/sec/user"),
        "output_sequence_length": distribution(200.0, "tokens"),
        "input_sequence_length": distribution(550.0, "tokens"),
        "input_config": {
            "model": ["example/llm-8b"],
            "concurrency": 8,
            "request_rate": None,
            "synthetic_input_tokens_mean": 550,
            "output_tokens_mean": -1,
            "header": [f"Authorization: Bearer {API_KEY}"],
        },
    }


def aiperf(latency=1326.554321, **changes):
    endpoint = {"model_names": ["example/llm-8b"], "type": "chat", "streaming": True, "api_key": API_KEY}
    own = {
        "inter_chunk_latency": distribution(latency / 200, "ms"),
        "benchmark_duration": {"unit": "sec", "avg": latency * 0.012},
        "total_osl": {"unit": "tokens", "avg": 19200.0},
        "total_output_tokens": {"unit": "tokens", "avg": 4000.0},
        "min_request_timestamp": {"unit": "ns", "avg": 1.78e18},
        "error_request_count": None,
        "input_config": {
            "endpoint": endpoint,
            "loadgen": {"concurrency": 8},
            "cli_command": f"aiperf profile --api-key {API_KEY}",
        },
        "was_cancelled": False,
        "error_summary": [],
        "start_time": "2026-01-15T06:27:34",
    }
    return genai_perf(latency) | own | changes


def as_csv(summary):
    is_aiperf = "error_summary" in summary
    columns = list(SPREAD) if is_aiperf else ["avg", "min", "max", "p99", "p95", "p90", "p75", "p50", "p25"]
    number = "{:.2f}" if is_aiperf else "{:,.2f}"
    tables = {True: [["Metric", *columns]], False: [["Metric", "Value"]]}
    for key, block in summary.items():
        if isinstance(block, dict) and "unit" in block and "timestamp" not in key:
            label = f"{key.replace('_', ' ').title()} ({block['unit']})"
            tables["p99" in block].append([label, *(number.format(block[stat]) for stat in columns if stat in block)])
    telemetry = [["Metric", "GPU", "avg"], ["GPU Power Usage (W)", "0", "300.50"]]
    csv.writer(text := io.StringIO()).writerows([*tables[True], [], *tables[False], [], *telemetry])
    return text.getvalue()


def table(title, header, *rows, label_width=30):
    """A table as the `rich` package draws it, with long labels wrapped."""
    lines = [title.center(100), "┏━━┳━━┓", f"┃ {' ┃ '.join(header)} ┃", "┡━━╇━━┩"]
    for label, *cells in rows:
        for number, part in enumerate(textwrap.wrap(label, label_width)):
            lines.append(f"│ {part:>{label_width}} │ {' │ '.join(' ' * len(c) if number else c for c in cells)} │")
    return "\n".join([*lines, "└──┴──┘", ""])


def console(summary, title="LLM Metrics", **layout):
    tool, first = ("AIPerf", "Metric") if "error_summary" in summary else ("GenAI-Perf", "Statistic")
    stats = ("avg", "min", "max", "p99", "p90")
    rows = [
        [f"{key.replace('_', ' ').title()} ({block['unit']})"]
        + [f"{block[stat]:,.2f}" if stat in block else "N/A" for stat in stats]
        for key, block in summary.items()
        if isinstance(block, dict) and "unit" in block and "timestamp" not in key
    ]
    return table(f"NVIDIA {tool} | {title}", [first, *stats], *rows, **layout)


def error_table(count):
    header = ["Code", "Type", "Message", "Count"]
    return table("NVIDIA AIPerf | Error Summary", header, ["401", "Unauthorized", API_KEY, str(count)])


AIPERF_START = "03:50:00.123 INFO     Starting AIPerf System (run.py:81)\n"
GENAI_PERF_START = "2026-06-02 03:50 [INFO] genai_perf.wrapper:163 - Running Perf Analyzer : 'perf_analyzer -m llm'\n"
CLOSING_LINES = (
    f"\nCLI Command: aiperf profile -m 'example/llm-8b' --api-key '{API_KEY}' --endpoint-type \n"
    "'chat' --streaming --concurrency\n8\nLog File: aiperf.log\n"
)
