"""What a file's path and the user's settings say about its runs."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from benchtrail.errors import BenchtrailError
from benchtrail.ingest.occasions import split_occasion
from benchtrail.redaction import is_secret_key, redact

# Labels with these keys change while a series goes on, so they are context and not dimensions.
CONTEXT_KEYS = frozenset({"version", "commit", "host", "date", "time", "job", "run", "occasion"})
UNNAMED = "(root)"

_EXTENSIONS = re.compile(r"(?i)(?:\.(?:txt|log|out|err|stdout|stderr|md|jsonl?|ndjson|csv|tsv|gz))+$")


class PathFacts(NamedTuple):
    dimensions: dict[str, str]
    context: dict[str, str]
    time: datetime | None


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
        self.dropped_labels = [key for key in labels if is_secret_key(key)]
        self.labels = {key: redact(value) for key, value in labels.items() if not is_secret_key(key)}
        self.has_patterns = bool(self._patterns)

    def facts(self, path: str) -> PathFacts:
        name, occasion, time = split_occasion(_EXTENSIONS.sub("", path))
        labels = {"name": name or UNNAMED, **dict(occasion)}
        for pattern in self._patterns:
            if found := pattern.fullmatch(path) or pattern.fullmatch(path.removesuffix(".gz")):
                labels = {key: value for key, value in found.groupdict().items() if not is_secret_key(key)}
                break
        labels |= self.labels
        context = {key: labels.pop(key) for key in sorted(CONTEXT_KEYS.intersection(labels))}
        return PathFacts(labels, context, time)

    def utc(self, time: datetime) -> datetime:
        return (time if time.tzinfo else time.replace(tzinfo=self.zone)).astimezone(UTC)


def parse_labels(pairs: Iterable[str] | None) -> dict[str, str]:
    labels = {}
    for pair in pairs or ():
        key, _, value = pair.partition("=")
        if not key.strip() or not value.strip():
            raise BenchtrailError(f"the label {redact(pair)!r} is not KEY=VALUE")
        labels[key.strip()] = value.strip()
    return labels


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
