"""A made-up `mlperf_log_summary.txt`."""

HEADLINES = {
    "Offline": "Samples per second: 12.5\nTokens per second: 1600.25",
    "Server": "Completed samples per second    : 12.5\nCompleted tokens per second: 1600.25",
    "SingleStream": "90.0th percentile latency (ns) : 88000000",
}
EXTRAS = {
    "Offline": "",
    "Server": "Scheduled samples per second : 13.01\n",
    "SingleStream": "QPS w/ loadgen overhead         : 12.50\nQPS w/o loadgen overhead        : 12.75\n",
}


def titled(title):
    return f"{'=' * 48}\n{title}\n{'=' * 48}\n"


def times(label, mean):
    rows = [f"{stat} {label} (ns) : {mean * factor:.0f}\n" for stat, factor in (("Min", 0.5), ("Max", 2), ("Mean", 1))]
    for percent, factor in ((50, 0.99), (90, 1.1), (99, 1.25), (99.9, 1.5)):
        rows.append(f"{percent:.2f} percentile {label.lower()} (ns)   : {mean * factor:.0f}\n")
    return "".join(rows) + "\n"


def summary(scenario="Server", valid=True, mean_ns=80_000_000):
    return (
        f"{titled('MLPerf Results Summary')}SUT name : PySUT\nScenario : {scenario}\nMode     : PerformanceOnly\n"
        f"{HEADLINES[scenario]}\nResult is : {'VALID' if valid else 'INVALID'}\n"
        f"  Min duration satisfied : {'Yes' if valid else 'NO'}\n  Min queries satisfied : Yes\n\n"
        f"{titled('Additional Stats')}{EXTRAS[scenario]}{times('latency', mean_ns)}"
        f"{times('First Token latency', mean_ns / 4)}{times('Time per Output Token', mean_ns / 100)}"
        f"{titled('Test Parameters Used')}samples_per_query : 1\ntarget_qps : 13\nttft_latency (ns): 2000000000\n"
        "performance_sample_count : 5000\n\nNo errors encountered during test.\n"
    )
