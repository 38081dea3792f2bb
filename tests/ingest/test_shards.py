import pytest

from benchtrail.ingest.pipeline import ingest
from benchtrail.ingest.shards import plan_shards
from benchtrail.scratch import Scratch
from tests.samples.trtllm import Bench
from tests.support import write

PATHS = ["a.log", "a/1.log", "a/b/1.log", "a/b/2.log", "a0.log", "b-c/1.log", "b/1.log", "b/2.log"]


@pytest.mark.parametrize(("files_per_shard", "sizes"), [(100, [8]), (8, [8]), (3, [3, 2, 3]), (1, [1] * 8)])
def test_shards_hold_every_file_once(scratch, store, files_per_shard, sizes):
    for number, path in enumerate(PATHS):
        write(scratch / path, Bench(seconds=number + 1).layout_b())
    spans = plan_shards(Scratch(scratch), store, files_per_shard=files_per_shard)
    assert [ingest(Scratch(scratch, span=span), store).read for span in spans] == sizes
    assert sorted(record.source.path for record in store.records()) == PATHS
    assert plan_shards(Scratch(scratch), store, files_per_shard=1) == [(None, None)]
