"""Whether a label is a dimension or context, however it arrived: option, form, path, metadata or sidecar.

A dimension says what was run, so another value is another series. Context may change while a series goes on.
The rule is applied whenever the history is read, so stored runs follow it too.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypeAlias

from benchtrail.errors import BenchtrailError
from benchtrail.model.path_tokens import split_path
from benchtrail.model.redaction import redact

Labels: TypeAlias = Mapping[str, object] | Iterable[str] | str | None

# The dimensions that all readers share. No value makes one of these context.
DIMENSIONS = (
    "model", "tp", "pp", "dp", "gpus", "batch_size", "input_length", "output_length", "concurrency",
    "request_rate", "dtype", "quantization", "num_prompts", "dataset", "backend", "framework",
)  # fmt: skip

_SUFFIX = r"(?:_?(?:id|number|name|url|sha|hash|tag|digest|utc|list))?$"
# Context that marks one occasion: it differs from each run to the next, and explains nothing.
_OCCASION = rf"(?:^|_)(?:occasion|date|datetime|time|timestamp|at|uuid|job|run|pipeline_id|attempt){_SUFFIX}"
_CODE = r"(?:^|_)(?:commit|sha|hash|rev|revision)(?:_?(?:id|sha|hash))?$"
_SURROUNDINGS = (
    rf"(?:^|_)(?:version|host|driver|build){_SUFFIX}"
    rf"|^(?:(?:docker|container|base|slurm|k8s)_?)?(?:cuda|cudnn|nccl|rocm|image|container|node|pod|runner){_SUFFIX}"
)


@lru_cache(maxsize=65536)
def is_context(key: str, value: str) -> bool:
    plain = _plain(key)
    if plain in ("name", "gpu", *DIMENSIONS) or plain.startswith("per_") or "_per_" in plain:
        return False
    if plain in ("version", "commit", "host", "date", "time", "job", "run", "occasion"):
        return True
    if value.lower() in ("true", "false"):  # `dry_run` and `use_hash` are switches.
        return False
    if re.search(r"(?:^|_)(?:build|run|job)$", plain):  # `build=4711` is an occasion, `build=debug` what was run.
        return bool(re.search(r"\d", value))
    if re.search(r"_time$|^node$", plain) and re.fullmatch(r"[\d.]{1,5}[a-z]{0,3}", value):  # a duration or a count
        return False
    return bool(re.search(f"{_OCCASION}|{_CODE}|{_SURROUNDINGS}", plain)) or _looks_passing(plain, value)


@lru_cache(maxsize=4096)
def marks_occasion(key: str) -> bool:
    """Whether a context key only says when a run happened, and so can explain no change."""
    return bool(re.search(_OCCASION, _plain(key)))


@lru_cache(maxsize=4096)
def names_commit(key: str) -> bool:
    return bool(re.search(_CODE, _plain(key)))


def place(labels: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the dimensions and the context among some labels."""
    context = {key: value for key, value in labels.items() if is_context(key, value)}
    return {key: value for key, value in labels.items() if key not in context}, context


def parse_labels(pairs: Labels) -> dict[str, str]:
    """Take labels as a mapping, as a list of KEY=VALUE, or as text with one a line."""
    if isinstance(pairs, Mapping):
        return {str(key): str(value) for key, value in pairs.items()}
    labels = {}
    for pair in filter(str.strip, pairs.splitlines() if isinstance(pairs, str) else pairs or ()):
        key, _, value = pair.partition("=")
        if not key.strip() or not value.strip():
            raise BenchtrailError(f"the label {redact(pair)!r} is not KEY=VALUE")
        labels[key.strip()] = value.strip()
    return labels


def _plain(key: str) -> str:
    """`gitSha`, `git-sha` and `GIT_SHA` are one key."""
    return re.sub(r"[-. ]|(?<=[a-z])(?=[A-Z])", "_", key.strip()).lower()


def _looks_passing(key: str, value: str) -> bool:
    """A date, a three-part version or a commit is context under any key. A long number may be a size."""
    tokens = split_path(value)
    if tokens.name or not tokens.context:
        return False
    return not value.isdigit() or key.endswith(("id", "number")) or (len(value) == 8 and tokens.time is not None)
