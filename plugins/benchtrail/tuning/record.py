"""The record of a merge."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice

from benchtrail.files import AnyPath
from benchtrail.model.naming import Naming
from benchtrail.model.record import SCHEMA, TUNING_MERGE, Record, Source
from benchtrail.tuning.merging import Merge

_SAMPLE_CONFLICTS = 3
_SAMPLE_CHARACTERS = 400


def merge_record(merge: Merge, inputs: Sequence[AnyPath], name: str, naming: Naming, source: Source) -> Record:
    facts = naming.facts(name)
    context = {"policy": merge.policy, **facts.context}
    if merge.conflict_count:
        folder = next((str(up) for up in inputs[0].parents if all(up in path.parents for path in inputs)), "")
        sample = (str(conflict) for conflict in islice(merge.conflicts(), _SAMPLE_CONFLICTS))
        context["conflict_sample"] = "\n".join(line.replace(f" {folder}/", " ")[:_SAMPLE_CHARACTERS] for line in sample)
    return Record(
        schema=SCHEMA,
        id="",  # Whoever stores it knows what a retry is.
        benchmark=TUNING_MERGE,
        status="complete",
        time=datetime.now(UTC),
        dimensions={"runtime": "pytorch" if merge.is_tunableop else "onnxruntime", **facts.dimensions},
        context=context,
        metrics={
            "entries": merge.entries,
            "conflicts": merge.conflict_count,
            "merged_files": len(inputs),
            "validator_sets": len(merge.groups),
        },
        source=source,
    )
