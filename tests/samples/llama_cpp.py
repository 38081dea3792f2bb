"""Made-up results in the layouts of llama-bench and llama-batched-bench."""

import csv
import io
import json

LOAD_FAILURE = "main: error: failed to load model 'made-up.gguf'\n"


def result(prompt=512, generated=0, rate=2048.126, **changes):
    return {
        "build_commit": "abc1234",
        "build_number": 7000,
        "cpu_info": "Made-up CPU, 8 cores",
        "gpu_info": "Made-up GPU",
        "backends": "CUDA",
        "model_filename": "models/example-q8.gguf",
        "model_type": "example 8B Q8_0",
        "n_batch": 2048,
        "n_threads": 8,
        "n_gpu_layers": 99,
        "flash_attn": False,
        "tensor_split": "0.00",
        "use_mmap": True,
        "n_prompt": prompt,
        "n_gen": generated,
        "n_depth": 0,
        "test_time": "2026-06-02T03:54:40Z",
        "avg_ns": 250_500_000,
        "stddev_ns": 1_500_000,
        "avg_ts": rate,
        "stddev_ts": 12.5,
    } | changes


def open_list(*results):
    """As far as llama-bench has written its list when the next test begins."""
    return json.dumps(results, indent=2).removesuffix("\n]")


def json_lines(*results):
    return "".join(json.dumps(one) + "\n" for one in results)


def as_csv(*results):
    text = io.StringIO()
    text.write(",".join(results[0]) + "\n")
    rows = [[int(cell) if type(cell) is bool else cell for cell in one.values()] for one in results]
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return text.getvalue()


def markdown(*results, between="", **columns):
    def row(*cells):
        return f"| {' | '.join(cells)} |\n"

    text = row("model   ", "size", "params", "backend", "ngl", *columns, "test", "t/s") + row(*["---"] * 7)
    for one in results:
        test = "+".join(f"{kind}{one[key]}" for kind, key in (("pp", "n_prompt"), ("tg", "n_gen")) if one[key])
        test += f" @ d{one['n_depth']}" if one["n_depth"] else ""
        rate = f"{one['avg_ts']:.2f} ± {one['stddev_ts']:.2f}"
        text += row(one["model_type"], "7.95 GiB", "8.03 B", "CUDA", "99", *columns.values(), test, rate) + between
    return text + "\nbuild: abc1234 (7000)\n"


def batch(sequences=4, **changes):
    return {
        "n_kv_max": 8192,
        "n_batch": 2048,
        "flash_attn": 1,
        "is_pp_shared": 0,
        "n_threads": 8,
        "pp": 128,
        "tg": 32,
        "pl": sequences,
        "n_kv": 160 * sequences,
        "t_pp": 0.25,
        "speed_pp": 512.0 * sequences,
        "t_tg": 1.0,
        "speed_tg": 32.0 * sequences,
        "t": 1.25,
        "speed": 128.0 * sequences,
    } | changes


def batched_table(*batches):
    stated = ", ".join(f"{key} = {value}" for key, value in list(batches[0].items())[:5])
    rows = ["| " + " | ".join(f"{value:>6}" for value in list(one.values())[5:]) + " |\n" for one in batches]
    header = "|    PP |     TG |    B |   N_KV |   T_PP s | S_PP t/s |   T_TG s | S_TG t/s |      T s |    S t/s |"
    return f"main: {stated}\n\n{header}\n{'|-----' * 10}|\n{''.join(rows)}"
