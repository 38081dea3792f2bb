from datetime import UTC, datetime, timedelta

import pytest

from tests.support import make_record


@pytest.fixture
def nights(store):
    """Store a run a night from `first` days after `start`: a throughput, or None for a crash."""

    def add(levels, first=0, start=datetime(2025, 3, 1, tzinfo=UTC), **fields):
        records = [
            make_record(
                time=start + timedelta(days=first + night),
                **{"metrics": {"output_tokens_per_s": level * (1 + 0.002 * (night * 7 % 5 - 2))}} | fields
                if level
                else {"status": "failed", "error": "CUDA out of memory", "metrics": {}} | fields,
            )
            for night, level in enumerate(levels)
        ]
        store.add(records)
        return records

    return add
