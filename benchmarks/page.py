"""The page's views in a real API server, beside `pandas.read_json` loading the same store.

python -m benchmarks.page [--series 2000] [--nights 500] [--keep FOLDER] [--parts cold warm]

The store is made up: 20 models, a new version every 14 nights, 20 metrics a run, one crash in 200 runs, and a
step of 15% in every tenth series. pandas needs several gigabytes for the default size.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.measure import cost_of
from benchtrail import Store
from benchtrail.airflow.local.servers import stop
from benchtrail.airflow.local.workspace import Workspace
from tests.servers import free_port
from tests.support import make_record

MODELS = 20
LATENCIES = [f"{family}_{stat}_ms" for family in ("latency", "ttft", "tpot", "itl") for stat in ("mean", "p50", "p99")]

# It reads each file and keeps them all; joining them is left out.
PANDAS = """
import pathlib, sys, pandas
frames = [pandas.read_json(file, lines=True) for file in pathlib.Path(sys.argv[1]).glob("*.jsonl")]
"""


def write_store(path: Path, count: int, nights: int) -> None:
    import numpy as np

    from benchtrail.model.record import Source

    chance, store = np.random.default_rng(0), Store(path)
    levels = chance.uniform(20, 400, (count, len(LATENCIES)))
    first = datetime.now(UTC) - timedelta(days=nights - 1)
    for night in range(nights):
        date, records = first + timedelta(days=night), []
        slowdown = 1 + 0.01 * chance.standard_normal((count, 1))
        slowdown[::10] *= 1.15 if night >= 0.9 * nights else 1
        table = (levels * slowdown * (1 + 0.003 * chance.standard_normal(levels.shape))).round(3).tolist()
        for number, crashed in enumerate((chance.random(count) < 0.005).tolist()):
            name, load = f"nightly/s{number}", 2 ** (number // MODELS % 10)
            rate = round(load**0.8 * 1000 / table[number][6], 3)
            settings = {"model": f"made-up/M{number % MODELS}", "tp": str(2 ** (number // 200 % 4)), "backend": "vllm"}
            figures = dict(zip(LATENCIES, table[number], strict=True)) | {
                "output_tokens_per_s": rate,
                "total_tokens_per_s": round(5 * rate, 3),
                "requests_per_s": round(rate / 128, 4),
                "duration_s": round(128_000 / rate, 3),
                "requests": 1000.0,
                "input_tokens_mean": 512.0,
                "output_tokens_mean": 128.0,
                "concurrency_mean": float(load),
            }
            records.append(
                make_record(
                    benchmark="vllm-serve",
                    time=date,
                    status="failed" if crashed else "complete",
                    error="CUDA out of memory" if crashed else None,
                    dimensions={"name": name} | ({} if crashed else settings | {"concurrency": str(load)}),
                    context={"version": f"0.{night // 14}.0", "occasion": f"{date:%F}"},
                    metrics={} if crashed else figures,
                    source=Source(f"{date:%F}/{name}.log", 1, f"night-{night}", "benchtrail_ingest"),
                )
            )
        store.add(records)
    with store.history():  # An ingest would have left the snapshot.
        pass


def address_of(store: Path) -> dict[str, str]:
    """The first series, which has a step, and its newest run."""
    from benchtrail.model.series import series_id

    for file in sorted((store / "records").iterdir(), reverse=True):
        with file.open() as lines:
            run = json.loads(next(lines))
        if run["status"] == "complete":
            return {"series": series_id(run["benchmark"], run["dimensions"]), "id": run["id"], **run["source"]}
    raise SystemExit(f"{store} has no complete run")


@contextmanager
def api_server(workspace: Workspace) -> Iterator[tuple[httpx.Client, "Memory"]]:
    process = workspace.start("api-server", own_session=True)
    try:
        with httpx.Client(base_url=workspace.url, timeout=600, trust_env=False) as client:
            while True:
                if process.poll() is not None:
                    raise SystemExit(f"the API server has stopped: see {workspace.log_of('api-server')}")
                with suppress(httpx.ConnectError):
                    login = client.post(
                        "/auth/token", json={"username": "admin", "password": workspace.passwords["admin"]}
                    )
                    break
                time.sleep(0.3)
            client.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
            client.get("/api/v2/dags").raise_for_status()
            yield client, Memory(process.pid)
    finally:
        stop([process])


class Memory:
    """By how much the API server and its workers have grown at their peak, as Linux counts it."""

    def __init__(self, pid: int) -> None:
        self._family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        self._before = self._total("VmRSS")

    def _total(self, field: str) -> float:
        statuses = (Path(f"/proc/{member.pid}/status").read_text() for member in self._family)
        return sum(int(re.search(rf"{field}:\s+(\d+)", status)[1]) for status in statuses) / 1024

    def __str__(self) -> str:
        return f"peak +{self._total('VmHWM') - self._before:.0f} MB"


def timed(client: httpx.Client, address: str) -> tuple[float, str]:
    """Until the answer is current, asking again as the page does."""
    began = time.perf_counter()
    while (answer := client.get(f"/benchtrail/{address}").raise_for_status()).status_code == 202:
        time.sleep(0.2)
    return time.perf_counter() - began, answer.text


def measure(workspace: Workspace, parts: list[str]) -> None:
    run = address_of(workspace.store)
    views = {
        "overview": "",
        "overview, filtered and sorted": "?q=tp%3D2&sort=-throughput&page=2",
        "series": f"series?id={run['series']}",
        "run": f"run?id={run['id']}",
        "DAG-run tab": f"added?dag={run['dag']}&run={run['ingest']}",
        "compare (one model, as it opens)": "compare",
        "Pareto (one model, as it opens)": "pareto?limits=ttft_p99_ms%3C%3D200",
        "ingest health": "health",
    }
    if "cold" in parts:
        shutil.rmtree(workspace.store / "index", ignore_errors=True)
        with api_server(workspace) as (client, memory):
            print(f"no index, so the server builds one: {timed(client, '')[0]:.1f} s, {memory}")
            for address in views.values():
                timed(client, address)
            print(f"and then every view: {memory}", flush=True)
            fields = {"series": run["series"], "id": run["id"], "reason": "to time a new index"}
            assert client.post("/benchtrail/exclude", data=fields).is_redirect
            print(f"current again after a decision: {timed(client, '')[0]:.1f} s, {memory}", flush=True)
            Store(workspace.store).add([make_record(time=datetime.now(UTC))])
            print(f"current again after a new run: {timed(client, '')[0]:.1f} s, {memory}", flush=True)
    if "warm" in parts:
        peer = cost_of([sys.executable, "-c", PANDAS, workspace.store / "records"])
        print(f"pandas.read_json: {peer.seconds:.1f} s, {peer.peak_mb:,.0f} MB")
        with api_server(workspace) as (client, memory):
            views = {"first request of a server, index in the store": ""} | views
            for name, address in (views | {"compare, all models": "compare?model=*"}).items():
                seconds, page = timed(client, address)  # Once: a second time could only be quicker.
                rows = page.count("<tr") - page.count("<thead")
                size = f"{rows} rows, {len(page) / 1000:.0f} kB"
                print(f"{name}: {peer.seconds / seconds:.0f}x ({seconds:.2f} s, {size}, {memory})", flush=True)
            seconds, text = timed(client, "download?format=csv")
            print(f"every run as CSV: {seconds:.1f} s, {len(text) / 1e6:.0f} MB, {memory}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--nights", type=int, default=500)
    parser.add_argument("--keep", type=Path, help="keep the store in this folder, or use the one that is there")
    parser.add_argument("--parts", nargs="+", choices=["cold", "warm"], default=["cold", "warm"])
    arguments = parser.parse_args()
    with TemporaryDirectory() as temporary:
        workspace = Workspace(arguments.keep or Path(temporary), Path(temporary), Path(temporary), free_port())
        if not workspace.store.exists():
            # In a child, since no process that this one starts can show less memory than it has used.
            call = f"write_store(Path({str(workspace.store)!r}), {arguments.series}, {arguments.nights})"
            subprocess.run([sys.executable, "-c", f"from benchmarks.page import *; {call}"], check=True)
        if not workspace.home.exists():
            workspace.prepare()
        measure(workspace, arguments.parts)


if __name__ == "__main__":
    main()
