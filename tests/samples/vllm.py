"""Made-up output of vLLM's and SGLang's benchmarks. All figures follow from a few, as they do in a real run."""

import json
from dataclasses import dataclass, field

import pandas

STATISTICS = {"mean": 1.0, "median": 0.95, "std": 0.1, "p99": 1.5}


def row(label, value):
    return f"{label + ':':<40} {value:<10.2f}" if isinstance(value, float) else f"{label + ':':<40} {value!s:<10}"


@dataclass
class Serve:
    duration: float = 40.123456789
    completed: int = 200
    sent: int = 200
    rate: float = 8.0
    date: str = "20260602-035440"
    metadata: dict = field(default_factory=dict)

    def means(self):
        scale = self.duration / 40 if self.completed else 0.0
        return {"ttft": 50 * scale, "tpot": 10 * scale, "itl": 11 * scale, "e2el": 1320 * scale}

    def figures(self):
        return {
            "duration": self.duration,
            "completed": self.completed,
            "total_input_tokens": 512 * self.completed,
            "total_output_tokens": 128 * self.completed,
            "request_throughput": self.completed / self.duration,
            "output_throughput": 128 * self.completed / self.duration,
            "total_token_throughput": 640 * self.completed / self.duration,
        }

    def statistics(self):
        return {
            f"{stat}_{family}_ms": mean * factor
            for family, mean in self.means().items()
            for stat, factor in STATISTICS.items()
        }

    def result(self, **extra):
        header = {"date": self.date, "endpoint_type": "openai", "backend": "openai", "label": None}
        header |= {"model_id": "example/llm-8b", "tokenizer_id": "example/llm-8b", "num_prompts": self.sent}
        load = {"request_rate": self.rate, "burstiness": 1.0, "max_concurrency": 16}
        rest = {"request_goodput": None, "max_output_tokens_per_s": 700.0, "max_concurrent_requests": 19, "rtfx": 0.0}
        return header | self.metadata | load | self.figures() | rest | self.statistics() | extra

    def detailed(self):
        gaps = [self.duration / (4000 + number) for number in range(127)]
        return self.result(
            input_lens=[512] * self.sent,
            output_lens=[128] * self.sent,
            ttfts=[self.duration / 800] * self.sent,
            itls=[gaps] * self.sent,
            generated_texts=["made-up words " * 40] * self.sent,
            errors=[""] * self.sent,
        )

    def sglang(self, **extra):
        figures = self.figures() | {key.replace("e2el", "e2e_latency"): ms for key, ms in self.statistics().items()}
        figures["total_throughput"] = figures.pop("total_token_throughput")
        header = {"tag": None, "backend": "sglang", "dataset_name": "random", "request_rate": float("inf")}
        header |= {"max_concurrency": 16, "sharegpt_output_len": None, "random_input_len": 512}
        header |= {"random_output_len": 128, "random_range_ratio": 0.0, "server_info": None}
        return header | figures | {"total_output_tokens_retokenized": 25000, "concurrency": 15.5} | extra

    def arguments(self):
        pairs = [f"{key}={value}" for key, value in self.metadata.items()] or None
        return (
            "Namespace(backend='openai', header=['Authorization=Bearer made-up-key'], dataset_name='random', "
            f"max_concurrency=16, model='example/llm-8b', num_prompts={self.sent}, request_rate={self.rate}, "
            f"burstiness=1.0, metadata={pairs}, sonnet_input_len=550, random_input_len=512, random_output_len=128)\n"
            f"Starting main benchmark run...\nTraffic request rate: {self.rate}\n"
            "Burstiness factor: 1.0 (Poisson process)\nMaximum request concurrency: 16\n"
            f"\r  0%|          | 0/{self.sent}\r100%|##########| {self.sent}/{self.sent}\n"
        )

    def block(self, first_rows=(), last_rows=(), latency="E2EL"):
        figures = self.figures()
        lines = ["Serving Benchmark Result".center(26).center(50, "="), *first_rows]
        for label, key in {
            "Successful requests": "completed",
            "Benchmark duration (s)": "duration",
            "Total input tokens": "total_input_tokens",
            "Total generated tokens": "total_output_tokens",
            "Request throughput (req/s)": "request_throughput",
            "Output token throughput (tok/s)": "output_throughput",
            "Total token throughput (tok/s)": "total_token_throughput",
        }.items():
            lines.append(row(label, figures[key]))
        for family, mean in self.means().items():
            title = latency if family == "e2el" else family.upper()
            lines.append(title.center(50, "-"))
            lines += [
                row(f"{stat.title()} {title} (ms)", mean * STATISTICS[stat]) for stat in ("mean", "median", "p99")
            ]
        return "\n".join([*lines, *last_rows, "=" * 50, ""])

    def log(self):
        return self.arguments() + self.block([row("Request rate configured (RPS)", self.rate)])

    def sglang_log(self):
        arguments = (
            "Namespace(backend='sglang', dataset_name='random', model={}, num_prompts=200, random_input_len=512, "
            "random_output_len=128, request_rate=inf, max_concurrency=16, disable_ignore_eos=False)\n"
        )
        settings = [row("Backend", "sglang"), row("Traffic request rate", "inf"), row("Max request concurrency", 16)]
        block = self.block(settings, [row("Concurrency", 15.5)], latency="E2E Latency")
        return f"benchmark_args={arguments.format(None)}{arguments.format(repr('example/llm-8b'))}{block}"


def sweep_files(runs):
    """The files of `vllm bench sweep serve`, by path, for {max_num_seqs: [Serve, ...]}."""
    files, everything = {}, []
    for limit, repeats in runs.items():
        results = [run.result(run_number=number, max_num_seqs=limit) for number, run in enumerate(repeats)]
        for number, result in enumerate(results):
            files[f"SERVE--max_num_seqs={limit}/run={number}.json"] = json.dumps(result, indent=4)
        files[f"SERVE--max_num_seqs={limit}/summary.json"] = json.dumps(results, indent=4)
        everything += results
    return files | {"summary.csv": pandas.DataFrame.from_records(everything).to_csv()}


ENGINE = (
    "(EngineCore pid=77) INFO 06-02 03:50:00 [core.py:109] Initializing a V1 LLM engine (v0.11.0) with config: "
    "model='example/llm-8b', speculative_config=SpeculativeConfig(model='example/draft'), dtype=torch.bfloat16, "
    "max_seq_len=4096, tensor_parallel_size=2, pipeline_parallel_size=1, quantization=None, enforce_eager=False\n"
)


def latency_result(mean=1.5123456789012):
    percentiles = {str(percent): mean * (0.9 + percent / 500) for percent in (10, 25, 50, 75, 90, 99)}
    return {"avg_latency": mean, "latencies": [mean + step / 7001 for step in range(30)], "percentiles": percentiles}


def latency_log(mean=1.5123456789012):
    rows = [f"{key}% percentile latency: {s} seconds\n" for key, s in latency_result(mean)["percentiles"].items()]
    return f"{ENGINE}Warming up...\nAvg latency: {mean} seconds\n{''.join(rows)}"


def throughput_result(seconds=50.123456789):
    rates = {"requests_per_second": 1000 / seconds, "tokens_per_second": 640_000 / seconds}
    return {"elapsed_time": seconds, "num_requests": 1000, "total_num_tokens": 640_000} | rates


def throughput_log(seconds=50.123456789):
    return (
        f"{ENGINE}Throughput: {1000 / seconds:.2f} requests/s, {640_000 / seconds:.2f} total tokens/s, "
        f"{128_000 / seconds:.2f} output tokens/s\nTotal num prompt tokens:  512000\nTotal num output tokens:  128000\n"
    )
