"""`benchtrail warehouse` beside `DataFrame.to_sql`, into a real PostgreSQL: python -m benchmarks.warehouse [RUNS]

benchtrail is timed as a whole process, from the store to the commit, with its check for incidents and its indexes.
pandas is timed on `to_sql` alone, with its frames already built, and makes no index. The runs are made up.
"""

import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.exports import elsewhere, fill
from benchmarks.measure import BENCHTRAIL, cost_of
from tests.servers import postgres

ROUNDS = 3


def peer_seconds(url: str) -> dict[str, float]:
    """Have pandas write the very rows that benchtrail wrote, and then drop both copies."""
    import pandas
    import sqlalchemy

    seconds = {}
    with sqlalchemy.create_engine(url).connect() as connection:
        for name in ("runs", "metrics"):
            frame = pandas.read_sql_table(f"benchtrail_{name}", connection)
            connection.commit()
            began = time.perf_counter()
            frame.to_sql(f"peer_{name}", connection, index=False, chunksize=10_000)
            connection.commit()
            seconds[name] = time.perf_counter() - began
            connection.exec_driver_sql(f"DROP TABLE peer_{name}, benchtrail_{name}")
            connection.commit()
    return seconds


def main(count: int) -> None:
    with TemporaryDirectory() as folder, postgres("made-up") as port:
        elsewhere(fill, store := Path(folder, "store"), "llm", count)
        url = f"postgresql+psycopg://airflow:made-up@127.0.0.1:{port}/airflow"
        first, again, peer = [], [], []
        for _ in range(ROUNDS):
            first.append(cost_of(load := [BENCHTRAIL, "warehouse", url, "--store", store]))
            again.append(cost_of(load))
            peer.append(elsewhere(peer_seconds, url))
            print(first[-1], again[-1], peer[-1], file=sys.stderr, flush=True)
    ours = statistics.median(cost.seconds for cost in first)
    print(f"{count:,} runs: benchtrail {ours:.1f} s, {max(cost.peak_mb for cost in first):.0f} MB")
    print(f"  again, with nothing new: {statistics.median(cost.seconds for cost in again):.1f} s")
    for tables in (["runs", "metrics"], ["runs"]):
        theirs = statistics.median(sum(map(seconds.get, tables)) for seconds in peer)
        print(f"  to_sql of {' and '.join(tables)}: {theirs:.1f} s, so {theirs / ours:.1f}x")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
