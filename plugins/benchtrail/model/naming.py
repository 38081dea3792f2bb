"""What a file's path and the user's settings say about its runs."""

import re
from collections.abc import Iterable, Sequence
from copy import copy
from datetime import UTC, datetime, tzinfo
from typing import Self

from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.model.labels import Labels, parse_labels, place
from benchtrail.model.path_tokens import split_path
from benchtrail.model.redaction import is_secret_label

UNNAMED = "(root)"
SIDECAR = "benchtrail-run.json"

_EXTENSIONS = {"txt", "log", "out", "err", "stdout", "stderr", "md", "json", "jsonl", "ndjson", "csv", "tsv", "gz"}
_ROTATED = re.compile(r"\.(log|out|err|txt|jsonl?|csv)(?:\.\d{1,3}|([-.]20\d\d-?\d\d-?\d\d[-\d]*))(?:\.gz)?$")


class PathFacts(Struct, gc=False):
    dimensions: dict[str, str]
    context: dict[str, str]
    time: datetime | None
    path_labels: tuple[str, ...]


class Naming:
    """:param context: Labels that are context, whatever the rule for labels says of their keys."""

    def __init__(
        self,
        path_patterns: Iterable[str] = (),
        labels: Labels = None,
        timezone: str = "UTC",
        context: Labels = None,
    ) -> None:
        self._patterns = {pattern: _compile(pattern) for pattern in path_patterns}
        self.has_patterns = bool(self._patterns)
        self.zone = _zone(timezone)
        self.fallback: dict[str, str] = {}  # context for keys that nothing else states
        self._set_labels(parse_labels(labels), parse_labels(context))

    def over(self, labels: dict[str, str], context: dict[str, str], fallback: dict[str, str]) -> Self:
        """Return a naming that also gives a sidecar's labels, wherever this one has no such key."""
        (both := copy(self)).fallback = fallback
        forced = {key: value for key, value in context.items() if key not in self.keys}
        both._set_labels(labels | self._dimensions | self._context, forced | self.context)
        return both

    def _set_labels(self, given: dict[str, str], forced: dict[str, str]) -> None:
        self.dropped_labels = [key for key, value in (given | forced).items() if is_secret_label(key, value)]
        kept = {key: value for key, value in (given | forced).items() if key not in self.dropped_labels}
        self.keys = tuple(kept)
        self.context = {key: value for key, value in kept.items() if key in forced}
        self._dimensions, self._context = place({key: value for key, value in kept.items() if key not in forced})
        self._context |= self.context

    def warnings(self) -> list[str]:
        return [f"Dropped the label {key!r}: it looks like a secret." for key in self.dropped_labels]

    def unmatched(self, paths: Sequence[str]) -> list[str]:
        """Return a hint for each path pattern that fits none of these."""
        return [
            f"The path pattern {text!r} matches no file that was read: it must fit a whole path, such as {paths[-1]!r}."
            for text, pattern in self._patterns.items()
            if paths and not any(_match(pattern, path) for path in paths)
        ]

    def facts(self, path: str) -> PathFacts:
        is_sidecar = path.rpartition("/")[2] == SIDECAR
        occasion = split_path(path.rpartition("/")[0] if is_sidecar else without_extensions(_unrotated(path)))
        dimensions, context = {"name": occasion.name or UNNAMED}, occasion.context
        for pattern in self._patterns.values():
            if found := _match(pattern, path):
                dimensions, context = place({k: v for k, v in found.groupdict().items() if not is_secret_label(k, v)})
                break
        keys = tuple([key for key in (*dimensions, *context) if key not in self.keys])
        return PathFacts(dimensions | self._dimensions, context | self._context, occasion.time, keys)

    def utc(self, time: datetime) -> datetime:
        return (time if time.tzinfo else time.replace(tzinfo=self.zone)).astimezone(UTC)


def without_extensions(path: str) -> str:
    stem, _, extension = path.rpartition(".")
    return without_extensions(stem) if stem and extension.lower() in _EXTENSIONS else path


def _unrotated(path: str) -> str:
    """logrotate turns chat.log into chat.log.1 or chat.log-20260602."""
    found = _ROTATED.search(path)
    return f"{path[: found.start()]}{found[2] or ''}.{found[1]}" if found else path


def _match(pattern: re.Pattern[str], path: str) -> re.Match[str] | None:
    return pattern.fullmatch(path) or pattern.fullmatch(path.removesuffix(".gz"))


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
