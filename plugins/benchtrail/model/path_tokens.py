"""Finds the tokens of a path that mark one occasion, such as a date or a job id, and not what was run."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from msgspec import Struct

_YEAR, _MONTH, _DAY = r"20[123]\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_HOUR, _SIXTY = r"(?:[01]\d|2[0-3])", r"[0-5]\d"
# After a date, four digits are a time unless they look like a length: 1024, 1500, 2048.
_CLOCK = (
    rf"(?:T{_HOUR}[-:_]?{_SIXTY}(?:[-:_]?{_SIXTY})?|[-_ ./]?{_HOUR}(?P<mark>[-:_.]?){_SIXTY}(?P=mark){_SIXTY}"
    rf"|[-_ ](?!1024|1152|1536|2048|[12]\d00){_HOUR}:?{_SIXTY})(?:\.\d{{3,9}})?"
)
_TOKEN = re.compile(
    rf"""(?<![A-Za-z0-9])(?=[0-9a-fA-F]|[msrtjvMSRTJV])(?:
        (?P<date>(?P<airflow>(?:scheduled|manual|backfill|asset_triggered|dataset_triggered)__)?
            (?:(?P<ymd>{_YEAR}(?P<a>[-_./]?){_MONTH}(?P=a){_DAY})|(?P<dmy>{_DAY}(?P<b>[-_.]){_DAY}(?P=b){_YEAR}))
            (?:(?P<clock>{_CLOCK})(?P<zone>Z|\+\d\d:?\d\d|-\d\d:\d\d)?)?(?(airflow)(?:_[A-Za-z0-9]{{8}}(?=/|$))?))
      | (?P<uuid>[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}})
      | (?<!\d\.)(?P<version>v?\d+\.\d+\.\d+(?:\.?(?:rc|post|dev|a|b)\d+)*)(?!\.\d)
      | (?P<counter>(?i:run|rep|repeat|trial|attempt|job|slurm|build)[-_=]?\d+)(?!\.\d)
      | (?<!\d\.)(?P<number>\d{{6,}})
      | (?P<commit>(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{{7,40}})
    )(?![A-Za-z0-9])""",
    re.VERBOSE | re.ASCII,
)
# Names such as a100bf16 and b32c128 are hex by chance: GPUs, types, model sizes, batch sizes and concurrencies.
_ROUND = r"(?:[1248]|16|24|32|48|64|96|128|192|256|384|512|768|1024|2048|4096|8192|[125]0{1,3})"
_KNOWN_PIECES = (
    rf"(?:a(?:10|16|30|40|100|800|[456]000)|b[123]00|b?f(?:8|16|32)|[bc]{_ROUND}"
    r"|a?(?:[1-9]|1[2347]|2[027]|3[024]|7[02]|120|235|405|671)b){2,6}"
)
_GAP = "\0"


class PathTokens(Struct, gc=False):
    name: str  # what is left of the path
    context: dict[str, str]
    time: datetime | None


def split_path(path: str) -> PathTokens:
    context: dict[str, str] = {}
    time = None
    kept, position = [], 0
    for token in _TOKEN.finditer(path):
        kind, text = token.lastgroup, token[0]
        if kind in ("number", "commit") and (_is_round(text) or re.fullmatch(_KNOWN_PIECES, text)):
            continue
        time = (_date(token) if kind == "date" else _unix_time(text) if kind == "number" else None) or time
        key = kind if kind in ("version", "commit") else "occasion"
        context[key] = f"{context[key]} {text}" if key in context else text.removeprefix("v")
        kept.append(path[position : token.start()])
        position = token.end()
    return PathTokens(_close_gaps(_GAP.join([*kept, path[position:]])) if kept else path, context, time)


@lru_cache(maxsize=4096)
def _close_gaps(path: str) -> str:
    path = re.sub(r"[-_. ]*\0[-_. \0]*(?=/|$)|(?:^|(?<=/))\0[-_. \0]*", "", path)
    path = re.sub(r"[-_. ]*\0[-_. \0]*", lambda gap: gap[0].replace(_GAP, "")[-1:], path)
    return re.sub("/+", "/", path).strip("/")


def _is_round(token: str) -> bool:
    """Lengths and limits are round, as in `c131072` and `200000`; ids and times seldom are."""
    digits = token.lstrip("abcdef")
    return digits.isdigit() and len(digits) < 9 and (int(digits) % 1000 == 0 or int(digits) % 1024 == 0)


def _unix_time(digits: str) -> datetime | None:
    if len(digits) in (10, 13) and "15" <= digits < "21":
        return datetime.fromtimestamp(int(digits[:10]), UTC)
    return None


def _date(token: re.Match[str]) -> datetime | None:
    ymd, dmy, clock, zone = token.group("ymd", "dmy", "clock", "zone")
    digits = (ymd or dmy).encode().translate(None, b"-_./").decode()
    if dmy:
        month, day = sorted((digits[:2], digits[2:4]))
        if day <= "12" and month != day:
            return None  # 01-02-2026 is two different days.
        digits = digits[4:] + month + day
    hhmmss = (clock or "").encode().translate(None, b"-_./: T").decode()[:6].ljust(6, "0")
    try:
        return datetime.fromisoformat(f"{digits}T{hhmmss}{zone or ''}")
    except ValueError:
        return None
