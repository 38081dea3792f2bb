"""A made-up log of trtexec."""

COMMAND = "TensorRT.trtexec [TensorRT v100300] # trtexec --onnx=net.onnx --fp16 --shapes=x:4x3x224x224 --useCudaGraph"


def logged(*lines, level="I"):
    return "".join(f"[06/02/2026-03:54:40] [{level}] {line}\n" for line in lines)


def timings(label, mean):
    spread = {"min": 0.9, "max": 2, "mean": 1, "median": 0.99, "percentile(90%)": 1.1, "percentile(99%)": 1.25}
    return f"{label}: " + ", ".join(f"{stat} = {mean * factor:g} ms" for stat, factor in spread.items())


def start():
    return f"&&&& RUNNING {COMMAND}\n" + logged("Selected Device: Example GPU", "Selected Device ID: 0")


def log(latency=1.6, trace_lines=3):
    return (
        start()
        + logged("Timing trace has 2000 queries over 3.00041 s")
        + logged(f"Average on 10 runs - GPU latency: {latency:g} ms - Host latency: {latency:g} ms") * trace_lines
        + logged(
            "=== Performance summary ===",
            f"Throughput: {1000 / latency:g} qps",
            timings("Latency", latency),
            timings("Enqueue Time", 0.04),
            timings("H2D Latency", 0),
            timings("GPU Compute Time", latency * 0.75),
            "Total Host Walltime: 3.00041 s",
            "Total GPU Compute Time: 2.95617 s",
            "Explanations of the performance metrics are printed in the verbose logs.",
        )
        + logged("Latency: words about it", level="V")
        + f"&&&& PASSED {COMMAND}\n"
    )
