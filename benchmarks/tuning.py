"""`benchtrail tuning` beside ONNX Runtime's `offline_tuning`: python -m benchmarks.tuning [embed] [extract] [merge]

The inputs are made up. They take 3 GB in the temporary folder, and ONNX Runtime's tool needs 3 GB of memory.
"""

import filecmp
import json
import multiprocessing
import os
import random
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BENCHTRAIL, Command, Cost, report, side_by_side

OURS = (BENCHTRAIL, "tuning")
PEER = (sys.executable, "-m", "onnxruntime.tools.offline_tuning")
FILES, ENTRIES, OPS = 200, 5000, 8
LAYERS, WIDTH, NODES_A_LAYER = 240, 1024, 20

# Name: (keys that the files draw from, the share of them on which files disagree)
MERGES = {
    "all keys distinct": (None, 0),
    "20,000 keys, no conflicts": (20_000, 0),
    "20,000 keys, a quarter in conflict": (20_000, 0.25),
    "20,000 keys, all in conflict": (20_000, 1),
}


def write_results(folder: Path, files: int, keys: int | None, disputed: float) -> None:
    chance = random.Random(0)
    validators = {"ORT_VERSION": "1.22.1", "ORT_GIT_COMMIT": "", "ORT_BUILD_CONFIG": "", "DEVICE_MODEL": "made up"}
    for file in range(files):
        results: dict[str, dict[str, int]] = {}
        for key in chance.sample(range(keys), ENTRIES) if keys else range(file * ENTRIES, (file + 1) * ENTRIES):
            kernel = key % 1000 + (chance.randrange(3) if key < (keys or 0) * disputed else 0)
            results.setdefault(f"onnxruntime::rocm::GemmTunableOp<{key % OPS}>", {})[f"NN_{key}_4096_4096"] = kernel
        group = {"ep": "ROCMExecutionProvider", "validators": validators, "results": results}
        (folder / f"{file:03}.json").write_text(json.dumps([group]))


def write_model(folder: Path, with_results: bool) -> None:
    import onnx
    from onnx import TensorProto, helper

    write_results(folder, 1, None, 0)
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", WIDTH]) for name in ("x0", "y")]
    model = helper.make_model(helper.make_graph([], "made up", ends[:1], ends[1:]))
    for layer in range(LAYERS):
        weights = os.urandom(WIDTH * WIDTH * 4)
        model.graph.initializer.add(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[WIDTH] * 2, raw_data=weights)
    for node in range(LAYERS * NODES_A_LAYER):
        model.graph.node.append(helper.make_node("MatMul", [f"x{node}", f"w{node % LAYERS}"], [f"x{node + 1}"]))
    model.graph.node[-1].output[0] = "y"
    if with_results:
        model.metadata_props.add(key="tuning_results", value=(folder / "000.json").read_text())
    onnx.save(model, folder / "model.onnx")


def apart(write: Callable[..., None], *arguments: object) -> None:
    """Write inputs in another process, since this one's memory would count toward every command's."""
    process = multiprocessing.Process(target=write, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit("could not write the inputs")
    os.sync()


def compare(job: str, arguments: Callable[[Path], Command], output: Path, **others: Command) -> dict[str, Cost]:
    """Time both tools, each time with no output there, and then hold their outputs against each other."""

    def clear() -> None:
        output.unlink(missing_ok=True)
        os.sync()

    theirs = output.with_stem("theirs")
    commands = {**others, "ours": [*OURS, *arguments(output)], "peer": [*PEER, *arguments(output)]}
    costs = side_by_side(commands, rounds=3, before_each=clear)
    output.rename(theirs)
    side_by_side({"ours": commands["ours"]}, rounds=1)
    if not filecmp.cmp(output, theirs, shallow=False):
        raise SystemExit(f"{job}: the two tools wrote different files")
    report(job, costs["peer"], costs["ours"])
    return costs


def embed(folder: Path) -> None:
    apart(write_model, folder, False)
    model, output = folder / "model.onnx", folder / "out" / "out.onnx"
    output.parent.mkdir()
    job = f"embed {ENTRIES:,} entries in {model.stat().st_size / 1e9:.2f} GB"
    copy = ["sh", "-c", 'cp "$0" "$1" && sync "$1"', model, output]
    costs = compare(job, lambda out: ["embed", out, model, folder / "000.json"], output, copy=copy)
    seconds = costs["copy"].seconds
    print(f"  {costs['ours'].seconds / seconds:.2f}x the time of cp + sync ({seconds:.2f} s)")


def extract(folder: Path) -> None:
    apart(write_model, folder, True)
    compare("extract from 1 GB", lambda out: ["extract", folder / "model.onnx", out], folder / "out.json")


def merge(folder: Path) -> None:
    for number, (name, shape) in enumerate(MERGES.items()):
        (inputs := folder / str(number)).mkdir()
        apart(write_results, inputs, FILES, *shape)
        files = sorted(inputs.iterdir())
        job = f"merge {FILES} x {ENTRIES:,}, {name}"
        compare(job, lambda out, files=files: ["merge", out, *files], folder / "out.json")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (embed, extract, merge)}
    for wanted in sys.argv[1:] or jobs:
        with TemporaryDirectory() as temporary:
            jobs[wanted](Path(temporary))
