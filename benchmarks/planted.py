"""Plants a slowdown in a real git repository, and has `bisect` find it with onnx-bench on this machine.

Run: python -m benchmarks.planted [--airflow]
"""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchtrail.airflow.local.servers import running
from benchtrail.airflow.local.workspace import Workspace
from tests.experiments.conftest import Git
from tests.servers import Api, free_port

COMMITS, WIDTH = 32, 256
BENCHTRAIL = str(Path(sys.executable).with_name("benchtrail"))
COMMAND = [BENCHTRAIL, "onnx-bench", "model.onnx", "-b", "64", "--threads", "1", "--repeats", "500", "-f", "ort-json"]
DAG = """
from airflow.sdk import DAG
from benchtrail.airflow.operators import BisectOperator

with DAG("planted"):
    BisectOperator(task_id="bisect", command={command!r}, git={git!r}, good={good!r}, bad="main")
"""


def model(layers):
    weights = numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), "weights")
    nodes = []
    for at in range(layers):
        nodes += [helper.make_node("MatMul", [f"x{at}", "weights"], [f"y{at}"])]
        nodes += [helper.make_node("Relu", [f"y{at}"], [f"x{at + 1}"])]
    first, last = (helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, ["batch", WIDTH]) for at in (0, layers))
    graph = helper.make_graph(nodes, "made-up", [first], [last], [weights])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def by_command(git, good):
    words = ["bisect", "--git", git.path, "--good", good, "--bad", "main", "--json", "--", *COMMAND]
    return json.loads(subprocess.run([BENCHTRAIL, *words], stdout=subprocess.PIPE).stdout)


def by_scheduler(git, good):
    (dags := git.path.parent / "dags").mkdir()
    (dags / "planted.py").write_text(DAG.format(command=COMMAND, git=str(git.path), good=good))
    (workspace := Workspace(dags.parent, dags, dags, free_port())).prepare()
    with running(workspace):
        api = Api(workspace.url, workspace.passwords["admin"])
        api.outcome(run := api.trigger("planted"))
        return api.result(run, "bisect")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--airflow", action="store_true", help="Run BisectOperator under a real scheduler.")
    search = by_scheduler if parser.parse_args().airflow else by_command
    with TemporaryDirectory() as folder:
        git, planted = Git(Path(folder, "repository")), random.randrange(1, COMMITS)
        commits = [git.commit(f"Change {at}", **{"model.onnx": model(8 + (at >= planted))}) for at in range(COMMITS)]
        began = time.monotonic()
        outcome = search(git, commits[0])
    is_right = (outcome["verdict"], outcome["first_bad"]) == ("found", commits[planted])
    facts = {key: outcome[key] for key in ("verdict", "subject", "metric", "size", "confidence", "runs", "reason")}
    print(f"Planted in change {planted}: {'right' if is_right else 'WRONG'} in {time.monotonic() - began:.0f} s", facts)


if __name__ == "__main__":
    main()
