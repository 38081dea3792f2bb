"""Takes hosts and absolute paths out of a report that gets passed around."""

import re
from collections.abc import Iterable
from functools import lru_cache

from benchtrail.readers.core.crashes import CRASH_HOSTS

_HOST_KEY = re.compile(r"(?i)(?:^|[\W_])(?:host|node|machine|ip|addr(?:ess)?|url)(?:[-_]?(?:name|list|id))?s?$")
# A bare number is a count or a rank, and would be found in every figure.
_NO_HOST = re.compile(r"(?i)\d*\.?\d*|true|false|none")
_ABSOLUTE = r"(?:~[\w.-]*/|/|[A-Za-z]:[\\/]|\\\\)"
_REST = r"""[^\s'"`,;()<>\[\]{}|]+"""
# Not those that are more often a file's extension or a Python name, such as `py`, `so`, `pt`, `cu` and `to`.
_COUNTRIES = (
    "ae|ai|ar|at|au|be|bg|br|by|ca|ch|cl|cn|co|cy|cz|de|dk|ee|eg|es|eu|fi|fr|gr|hk|hr|hu|ie|il|in|ir|is|it|jp|ke|kr|kz"
    "|lt|lu|lv|ma|mx|my|ng|nl|no|nz|pe|ph|pk|pl|qa|ro|ru|sa|se|sg|si|sk|th|tr|tw|ua|uk|us|uy|vn|za"
)
_DOMAIN_END = (
    r"(?:(?:com?|ac|edu|org|gov|net)\.[a-z]{2}|com|net|org|io|edu|gov|mil|cloud"
    rf"|internal|intranet|local|localdomain|lan|corp|cluster|svc|{_COUNTRIES})"
)
# Each has a host as its group. The lines that readers take a host from come first: older runs still have it there.
_HOST_IN_LINE = (
    *CRASH_HOSTS,
    r"(?<!\w)\[([A-Za-z][\w.-]*+) *+:\d{3,}\]|\[([A-Za-z][\w.-]*+)\]\[\[\d",  # any message of Open MPI
    r"(?<![\w.-])([A-Za-z][\w.-]*+):\d++:\d++ \[\d++\] ",  # NCCL
    r"error: +(?!\w+: )([A-Za-z][\w.-]*+) \[\d++\] ",  # Slurm's PMIx
    r"(?:RUNNING AT|Node failure on|(?:PID|pid) \d++ on node|nodelist ?[=:]) ?([\w.,\[\]-]*[\w\]])",
    r"\[(?:proxy|mpiexec)[\d:]*+@([\w.-]++)\]",  # MPICH and Intel MPI
    r"\bnodes? ([A-Za-z][\w.-]*+\[[\d,-]++\])",
)
_CACHED_MODEL = r"[\\/](?:models|datasets)--([^\\/]+)(?:[\\/](?:snapshots|blobs)(?:[\\/][^\\/]+)?)?(?=[\\/]|$)"
_PRIVATE = re.compile(
    rf"""(?P<url>\b[a-z][a-z0-9+]*://{_REST})
    | (?P<path>(?<![\w.*/)\]…]){_ABSOLUTE}{_REST})
    | (?P<host>(?<![\w.])\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\w|\.\d)
        | (?<![\w.-])(?:[\w-]+\.)+{_DOMAIN_END}(?![\w(-]|\.\w)
        | (?<![\w./-])[a-z][a-z0-9-]*(?=:\d{{4,5}}\b))
    | (?P<said>(?i:\b(?:host(?:name)?|node)(?:\s?[=:]\s*["']?|\s+["']?(?=[a-z][\w.-]*\d))))[a-zA-Z][\w.-]*""",
    re.VERBOSE,
)


def _tail(path: str) -> str:
    """Keep a path's last part. In Hugging Face's cache that is a hash, and the model's name stands further up."""
    path = path.rstrip("\\/")
    last = re.split(r"[\\/]", path)[-1]
    if cached := re.search(_CACHED_MODEL, path):
        return f"…/{cached[1].replace('--', '/')}" + (f"/{last}" if cached.end() < len(path) else "")
    return f"…/{last}"


def _without_crash_hosts(text: str) -> str:
    """A host that one part of a message gives away is hidden in all of it."""
    matches = (found for pattern in _HOST_IN_LINE for found in re.finditer(pattern, text))
    hosts = {host for found in matches for host in found.groups() if host and "#" not in host}
    for host in sorted(hosts, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(host)}(?!\w)", "…", text)
    return text


class Scrubber:
    """Hosts and paths that the runs state are replaced wherever they occur; those in free text go by their look.

    Each stated host keeps a number of its own, so that a report can still say that the host changed.
    """

    def __init__(self, settings: Iterable[tuple[str, str]]) -> None:
        self._stated: dict[str, str] = {}
        self._versions = set()  # TensorRT's have four parts, as addresses do.
        hosts = 0
        for key, value in sorted(set(settings)):
            if "version" in key:
                self._versions.add(value)
            elif re.fullmatch(rf"{_ABSOLUTE}.+", value):
                self._stated[value.lower()] = _tail(value)
            elif _HOST_KEY.search(key) and not _NO_HOST.fullmatch(value) and value.lower() not in self._stated:
                hosts += 1
                self._stated[value.lower()] = f"host#{hosts}"
        longest_first = "|".join(map(re.escape, sorted(self._stated, key=len, reverse=True))) or "(?!)"
        self._find_stated = re.compile(rf"(?i)(?<![^\W_])(?:{longest_first})(?![^\W_])")
        self.scrub = lru_cache(maxsize=65536)(self._scrub)

    def _scrub(self, text: str) -> str:
        text = self._find_stated.sub(lambda found: self._stated.get(found[0].lower(), "…"), text)
        return _PRIVATE.sub(self._hide, _without_crash_hosts(text))

    def _hide(self, found: re.Match[str]) -> str:
        if found["url"]:
            scheme, _, rest = found[0].partition("://")
            return f"{scheme}://{_tail(rest) if '/' in rest.rstrip('/') else '…'}"
        if found["path"]:
            return _tail(found[0])
        if found[0] in self._versions or found.string.startswith("#", found.end()):
            return found[0]
        return f"{found['said'] or ''}…"
