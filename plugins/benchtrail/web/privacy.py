"""Takes hosts and absolute paths out of a report that gets passed around."""

import re
from collections.abc import Iterable
from functools import lru_cache

_HOST_KEY = re.compile(r"(?i)(?:^|[\W_])(?:host|node|machine|ip|addr(?:ess)?|url)(?:[-_]?(?:name|list|id))?s?$")
# A bare number is a count or a rank, and would be found in every figure.
_NO_HOST = re.compile(r"(?i)\d*\.?\d*|true|false|none")
_ABSOLUTE = r"(?:~[\w.-]*/|/|[A-Za-z]:[\\/]|\\\\)"
_REST = r"""[^\s'"`,;()<>\[\]{}|]+"""
_PRIVATE = re.compile(
    rf"""(?P<url>\b[a-z][a-z0-9+]*://{_REST})
    | (?P<path>(?<![\w.*/)\]…]){_ABSOLUTE}{_REST})
    | (?P<host>(?<![\w.])\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!\w|\.\d)
        | (?<![\w.-])(?:[\w-]+\.)+(?:com|net|org|io|edu|gov|cloud|internal|local|lan|corp|cluster|svc)(?![\w-]|\.\w)
        | (?<![\w./-])[a-z][a-z0-9-]*(?=:\d{{4,5}}\b))
    | (?P<said>(?i:\b(?:host(?:name)?|node)(?:\s?[=:]\s*["']?|\s+["']?(?=[a-z][\w.-]*\d))))[a-zA-Z][\w.-]*""",
    re.VERBOSE,
)


def _tail(path: str) -> str:
    return "…/" + re.split(r"[\\/]", path.rstrip("\\/"))[-1]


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
        return _PRIVATE.sub(
            self._hide, self._find_stated.sub(lambda found: self._stated.get(found[0].lower(), "…"), text)
        )

    def _hide(self, found: re.Match[str]) -> str:
        if found["url"]:
            scheme, _, rest = found[0].partition("://")
            return f"{scheme}://{_tail(rest) if '/' in rest.rstrip('/') else '…'}"
        if found["path"]:
            return _tail(found[0])
        if found[0] in self._versions or found.string.startswith("#", found.end()):
            return found[0]
        return f"{found['said'] or ''}…"
