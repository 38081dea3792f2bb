"""What a file's path and the user's settings say about its runs."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, tzinfo

from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.model.labels import place
from benchtrail.model.path_tokens import split_path
from benchtrail.model.redaction import is_secret_label, redact

UNNAMED = "(root)"

_EXTENSIONS = {"txt", "log", "out", "err", "stdout", "stderr", "md", "json", "jsonl", "ndjson", "csv", "tsv", "gz"}


class PathFacts(Struct, gc=False):
    dimensions: dict[str, str]
    context: dict[str, str]
    time: datetime | None
    path_labels: tuple[str, ...]


class Naming:
    def __init__(
        self,
        path_patterns: Iterable[str] = (),
        labels: Mapping[str, str] | None = None,
        timezone: str = "UTC",
    ) -> None:
        self._patterns = [_compile(pattern) for pattern in path_patterns]
        self.zone = _zone(timezone)
        labels = {str(key): str(value) for key, value in (labels or {}).items()}
        self.dropped_labels = [key for key in labels if is_secret_label(key, labels[key])]
        self.labels = {key: redact(value) for key, value in labels.items() if not is_secret_label(key, value)}
        self._dimensions, self._context = place(self.labels)
        self.has_patterns = bool(self._patterns)

    def facts(self, path: str) -> PathFacts:
        occasion = split_path(_without_extensions(path))
        dimensions, context = {"name": occasion.name or UNNAMED}, occasion.context
        for pattern in self._patterns:
            if found := pattern.fullmatch(path) or pattern.fullmatch(path.removesuffix(".gz")):
                dimensions, context = place({k: v for k, v in found.groupdict().items() if not is_secret_label(k, v)})
                break
        keys = tuple([key for key in (*dimensions, *context) if key not in self.labels])
        return PathFacts(dimensions | self._dimensions, context | self._context, occasion.time, keys)

    def utc(self, time: datetime) -> datetime:
        return (time if time.tzinfo else time.replace(tzinfo=self.zone)).astimezone(UTC)


def _without_extensions(path: str) -> str:
    stem, _, extension = path.rpartition(".")
    return _without_extensions(stem) if stem and extension.lower() in _EXTENSIONS else path


def _compile(pattern: str) -> re.Pattern[str]:
    pieces, seen = [], set()
    for piece in re.split(r"(\{\w+\}|\*\*/|\*)", pattern):
        if piece.startswith("{") and piece.endswith("}"):
            key = piece[1:-1]
            pieces.append(f"(?P={key})" if key in seen else f"(?P<{key}>[^/]+?)")
            seen.add(key)
        elif "{" in piece or "}" in piece:
            raise BenchtrailError(f"the path pattern {pattern!r} has a field that is not {{letters_and_digits}}")
        else:
            pieces.append({"*": "[^/]*", "**/": "(?:.*/)?"}.get(piece) or re.escape(piece))
    try:
        return re.compile("".join(pieces))
    except re.error as error:
        raise BenchtrailError(f"the path pattern {pattern!r} is not valid: {error.msg}") from error


def _zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise BenchtrailError(f"{name!r} is no time zone: give a name such as Europe/Berlin") from error
