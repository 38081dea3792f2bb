"""Made-up TensorRT-LLM output in each of its layouts. All figures follow from a few, as they do in a real run."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta

RULE = "=" * 59
SPREAD = {"p50": 0.99, "p90": 1.05, "p95": 1.08, "p99": 1.2, "minimum": 0.8, "maximum": 1.3, "average": 1.0}


def section(title, *rows):
    return "".join(f"{line}\n" for line in (RULE, f"= {title} ", RULE, *rows))


def spread(mean):
    return {stat: mean * factor for stat, factor in SPREAD.items()}


def breakdown(tag, mean):
    rows = (f"[{tag}] {stat.upper():<7}: {value:.4f}" for stat, value in spread(mean).items())
    return ["", f"-- {tag} Breakdown -----------------------", "", *rows]


@dataclass
class Bench:
    """One run of trtllm-bench."""

    seconds: float = 51.234567891
    requests: int = 1000
    isl: float = 512
    osl: float = 128
    concurrency: float = 63.4
    model: str = "made-up/Example-8B"
    version: str = "0.20.0"
    tp: int = 2
    streaming: bool = False
    speculative: bool = False
    energy: bool = False
    gpu: str | None = None
    ended: datetime = datetime(2026, 6, 2, 3, 54, 40)

    def __post_init__(self):
        self.rate = self.requests / self.seconds
        self.output_rate, self.total_rate = self.rate * self.osl, self.rate * (self.isl + self.osl)
        self.latency = 1000 * self.concurrency / self.rate
        self.ttft = self.latency / 10
        self.tpot = (self.latency - self.ttft) / (self.osl - 1)
        self.per_user = 1010 * self.osl / self.latency

    def logged(self, message, seconds_before_end=0.0, level="I"):
        return (
            f"[{self.ended - timedelta(seconds=seconds_before_end):%m/%d/%Y-%H:%M:%S}] [TRT-LLM] [{level}] {message}\n"
        )

    def start(self):
        banner = f"[TensorRT-LLM] TensorRT-LLM version: {self.version}\n"
        return banner + self.logged("Preparing to run throughput benchmark...", 600)

    def noise(self, size):
        lines = (
            "[TensorRT-LLM][INFO] [MemUsageChange] Allocated 1.25 GiB for max tokens in paged KV cache (4096).\n"
            + self.logged("Run generation only CUDA graph warmup for batch size=64", 500)
            + "\rLoading weights:  50%|█████     | 300/600 [00:01<00:01, 290.00it/s]\n"
            + self.logged("Benchmark complete.", 400)
        )
        return lines * (size // len(lines.encode()))

    def log(self, report=None, noise=400):
        """A whole log. Like the real one, it prints the dataset ahead of the run too."""
        before = self.start() + self.logged("", 599) + self.dataset() + self.noise(noise)
        after = self.logged("Thread await_response_thread stopped.")
        return before + self.logged("") + "\n" + (report or self.layout_c()) + "\n" + after

    def crash(self, cause="CUDA out of memory. Tried to allocate 2.00 GiB."):
        error = self.logged(f"Failed to initialize executor on rank 0: {cause}", 300, level="E")
        return self.start() + self.dataset() + self.noise(400) + error + "Traceback (most recent call last):\n"

    def _identity(self, place):
        return (
            f"Model:\t\t\t{self.model}",
            place,
            f"TensorRT-LLM Version:\t{self.version}",
            "Dtype:\t\t\tbfloat16",
            "KV Cache Dtype:\t\tNone",
            "Quantization:\t\tFP8",
        )

    def _engine(self):
        limits = ("Max Input Length:\t1024", "Max Sequence Length:\t4096", "")
        return section("ENGINE DETAILS", *self._identity("Engine Directory:\t/engines/example"), *limits)

    def _world(self, *more, policy="Guaranteed No Evict"):
        return section(
            "WORLD + RUNTIME INFORMATION",
            f"TP Size:                {self.tp}",
            "PP Size:                1",
            *more,
            "Max Runtime Batch Size: 256",
            "Max Runtime Tokens:     8192",
            f"Scheduling Policy:      {policy}",
            "KV Memory Percentage:   90.00%",
            "Issue Rate (req/sec):   1.2345E+15",
            "",
        )

    def _load(self, spec=".4f"):
        return (
            f"Number of requests:             {self.requests}",
            f"Average Input Length (tokens):  {float(self.isl):{spec}}",
            f"Average Output Length (tokens): {float(self.osl):{spec}}",
        )

    def _rates(self, spec):
        return (
            f"Token Throughput (tokens/sec):  {self.output_rate:{spec}}",
            f"Request Throughput (req/sec):   {self.rate:{spec}}",
        )

    def layout_a(self):
        rows = (*self._load(""), *self._rates(""), f"Total Latency (seconds):        {self.seconds}", RULE)
        return self._engine() + self._world() + section("STATISTICS", *rows)

    def layout_b(self):
        rows = (*self._load(), *self._rates(".4f"), f"Total Latency (ms):\t\t{self.seconds * 1000:.4f}", "")
        streaming = section(
            "STREAMING STATISTICS",
            f"Average request latency (ms):\t\t{self.latency:.4f}",
            f"Average time-to-first-token (ms):\t{self.ttft:.4f}",
            f"Average inter-token latency (ms):\t{self.tpot:.4f}",
        )
        return (
            self._engine()
            + self._world()
            + section("PERFORMANCE OVERVIEW", *rows)
            + streaming * self.streaming
            + RULE
            + "\n"
        )

    def layout_l(self):
        generation = spread(self.latency - self.ttft)
        rows = {"MIN": "minimum", "MAX": "maximum", "AVG": "average", "P90": "p50", "P95": "p95", "P99": "p99"}
        return "".join(
            [
                self._engine(),
                self._world(),
                section("GENERAL OVERVIEW", *self._load(), f"Average request latency (ms):\t{self.latency:.4f}", ""),
                section(
                    "THROUGHPUT OVERVIEW",
                    f"Request Throughput (req/sec):\t\t  {self.rate:.4f}",
                    f"Total Token Throughput (tokens/sec):\t  {self.output_rate:.4f}",
                    f"Generation Token Throughput (tokens/sec): {1000 / self.tpot:.4f}",
                ),
                section(
                    "LATENCY OVERVIEW",
                    f"Total Latency (ms):\t\t  {self.seconds * 1000:.4f}",
                    f"Average time-to-first-token (ms): {self.ttft:.4f}",
                    f"Average inter-token latency (ms): {self.tpot:.4f}",
                    "Acceptance Rate (Speculative):\t  2.00",
                ),
                section("GENERATION LATENCY BREAKDOWN", *(f"{r} (ms): {generation[s]:.4f}" for r, s in rows.items())),
                section("ACCEPTANCE BREAKDOWN", *(f"{r}: {2 * SPREAD[s]:.2f}" for r, s in rows.items()), "", RULE),
            ]
        )

    def overview(self):
        return (
            f"Request Throughput (req/sec):                     {self.rate:.4f}",
            f"Total Output Throughput (tokens/sec):             {self.output_rate:.4f}",
            f"Total Token Throughput (tokens/sec):              {self.total_rate:.4f}",
            f"Total Latency (ms):                               {self.seconds * 1000:.4f}",
            f"Average request latency (ms):                     {self.latency:.4f}",
            f"Per User Output Throughput [w/ ctx] (tps/user):   {self.per_user:.4f}",
            f"Per GPU Output Throughput (tps/gpu):              {self.output_rate / self.tp:.4f}",
        )

    def layout_c(self):
        requests, *lengths = self._load()
        streaming = (
            f"Average time-to-first-token [TTFT] (ms):          {self.ttft:.4f}",
            f"Average time-per-output-token [TPOT] (ms):        {self.tpot:.4f}",
            f"Per User Output Speed (tps/user):                 {1010 / self.tpot:.4f}",
            *breakdown("TPOT", self.tpot),
            *breakdown("TTFT", self.ttft),
            *breakdown("GTPS", 1010 / self.tpot),
        )
        energy = (
            "Total Energy (J):                                 64000.0000",
            f"Output Tokens per Second per Watt (tps/W):        {self.requests * self.osl / 64000:.4f}",
            f"Average GPU Power (W):                            {64000 / self.seconds / self.tp:.4f}",
        )
        figures = (
            *self.overview(),
            *streaming * self.streaming,
            *energy * self.energy,
            *breakdown("Latency", self.latency),
            "",
        )
        decoding = section("DECODING STATISTICS (MTP)", *breakdown("DAR", 0.5), *breakdown("AL", 2.5), RULE)
        return "".join(
            [
                section("PYTORCH BACKEND", *self._identity("Model Path:\t\tNone"), ""),
                section("MACHINE DETAILS", f"{self.gpu}, memory 80.00 GB, 2.50 GHz", "") if self.gpu else "",
                section(
                    "REQUEST DETAILS", requests, f"Number of concurrent requests:  {self.concurrency:.4f}", *lengths
                ),
                self._world("EP Size:                None", policy="GUARANTEED_NO_EVICT"),
                section("PERFORMANCE OVERVIEW", *figures),
                decoding * self.speculative,
                self.dataset(),
            ]
        )

    def dataset(self):
        cells = f"{self.isl:10.4f} {self.osl:18.4f} {self.isl + self.osl:18.4f}"
        return section(
            "DATASET DETAILS",
            "Dataset Path:         /data/example.jsonl",
            f"Number of Sequences:  {self.requests}",
            "",
            "-- Percentiles statistics ---------------------------------",
            "",
            "        Input              Output           Seq. Length",
            "-" * 59,
            *(f"{stat}: {cells}" for stat in ("MIN", "MAX", "AVG", "P50", "P90", "P95", "P99")),
            RULE,
        )

    def report(self):
        """What `--report_json` writes, as a dict."""
        report = {
            "engine": {"model": self.model, "model_path": "None", "engine_dir": "None", "version": self.version,
                       "backend": "Pytorch", "dtype": "bfloat16", "kv_cache_dtype": None, "quantization": "FP8"},
            "world_info": {"tp_size": self.tp, "pp_size": 1, "ep_size": None, "world_size": self.tp,
                           "max_batch_size": 256, "max_num_tokens": 8192, "scheduling_policy": "GUARANTEED_NO_EVICT",
                           "kv_cache_percentage": 0.9, "issue_rate": 1.2345e15},
            "request_info": {"num_requests": self.requests, "avg_num_concurrent_requests": self.concurrency,
                             "avg_input_length": self.isl, "avg_output_length": self.osl},
            "performance": {"total_latency_ms": self.seconds * 1000, "avg_request_latency_ms": self.latency,
                            "request_throughput_req_s": self.rate, "system_output_throughput_tok_s": self.output_rate,
                            "system_total_throughput_tok_s": self.total_rate,
                            "output_throughput_per_user_tok_s": self.per_user,
                            "output_throughput_per_gpu_tok_s": self.output_rate / self.tp,
                            "request_latency_percentiles_ms": spread(self.latency)},
            "dataset": {"num_requests": self.requests, "dataset_path": "/data/example.jsonl"},
        }  # fmt: skip
        if self.streaming:
            report["streaming_metrics"] = {
                "token_output_speed_tok_s": 1010 / self.tpot, "avg_ttft_ms": self.ttft, "avg_tpot_ms": self.tpot,
                "tpot_percentiles": spread(self.tpot), "ttft_percentiles": spread(self.ttft),
                "gen_tps_percentiles": spread(1010 / self.tpot),
            }  # fmt: skip
        if self.speculative:
            report["decoding_stats"] = {
                "mode": "MTP", "num_draft_tokens_percentiles": None,
                "draft_acceptance_rate_percentiles": spread(0.5), "acceptance_length_percentiles": spread(2.5),
            }  # fmt: skip
        if self.energy:
            report["energy"] = {
                "total_energy_j": 64000.0, "output_tps_per_w": self.requests * self.osl / 64000,
                "average_gpu_power": 64000 / self.seconds / self.tp,
            }  # fmt: skip
        if self.gpu:
            report["machine"] = {"name": self.gpu, "memory.total": 80.0, "clocks.mem": 2.5}
        return report

    def report_json(self):
        return json.dumps(self.report(), indent=4)


USAGE_ERROR = """\
[TensorRT-LLM] TensorRT-LLM version: 0.16.0
Usage: trtllm-bench [OPTIONS] COMMAND [ARGS]...
Try 'trtllm-bench --help' for help.

Error: No such option: --batch
"""

MANAGER_FIGURES = {
    "num_samples": "200",
    "num_error_samples": "0",
    "total_latency(ms)": "8012.50",
    "seq_throughput(seq/sec)": "24.96",
    "token_throughput(token/sec)": "3195.01",
    "avg_acceptance_rate(tokens/decoding steps)": "1.00",
    "avg_sequence_latency(ms)": "1201.25",
    "p99_sequence_latency(ms)": "1500.75",
    "avg_time_to_first_token(ms)": "40.50",
    "avg_inter_token_latency(ms)": "9.14",
}


def manager_log(**changes):
    first, errors, *rest = (f"[BENCHMARK] {name} {value}\n" for name, value in (MANAGER_FIGURES | changes).items())
    return "".join([first, errors, "\n", first, *rest])


def manager_csv():
    return f"{','.join(MANAGER_FIGURES)}\n{','.join(MANAGER_FIGURES.values())}\n"


def session_line(batch_size=4, latency="250.25"):
    return f"[BENCHMARK] batch_size {batch_size} input_length 60 output_length 20 latency(ms) {latency}\n"


def python_line():
    return (
        "[BENCHMARK] model_name example world_size 2 precision float16 batch_size 8 input_length 60 output_length 20"
        " gpu_peak_mem(gb) 0.0 build_time(s) None tokens_per_sec 1600.0 percentile95(ms) 101.5 percentile99(ms) 103.25"
        " latency(ms) 100.0 compute_cap sm90 generation_time(ms) 95.0 generation_tokens_per_second 1612.345\n"
    )


def serving_block(requests=100, failed=0):
    rows = {
        "Total requests": requests + failed,
        "Successful requests": requests,
        "Failed requests": failed,
        "Benchmark duration (s)": "20.00",
        "Total input tokens": requests * 500,
        "Total generated tokens": requests * 100,
        "Request throughput (req/s)": f"{requests / 20:.2f}",
        "Output token throughput (tok/s)": f"{requests * 5:.2f}",
        "Total Token throughput (tok/s)": f"{requests * 30:.2f}",
        "User throughput (tok/s)": f"{requests * 0.625:.2f}",
        "Mean TPOT (ms)": f"{requests * 0.15:.2f}",
        "Mean ITL (ms)": f"{requests * 0.3:.2f}",
        "P99.9 E2EL (ms)": f"{requests * 19:.2f}",
        "Total GPU Power (W)": f"{requests * 14:.2f}",
    }
    body = "".join(f"{label + ':':<40} {value:<10}\n" for label, value in rows.items())
    return f"{' Serving Benchmark Result ':=^50}\n{body}{'=' * 50}\n"
