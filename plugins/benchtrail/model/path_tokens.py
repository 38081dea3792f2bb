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
_WEEKDAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"  # With a capital: `sun` may be a host.
_DATE = rf"""(?:(?P<airflow>(?:scheduled|manual|backfill|asset_triggered|dataset_triggered)__)|{_WEEKDAY}[-_ ])?
    (?:(?P<ymd>{_YEAR}(?P<a>[-_./]?){_MONTH}(?P=a){_DAY}|year={_YEAR}/month={_MONTH}/day={_DAY})
      |(?P<dmy>{_DAY}(?P<b>[-_.]){_DAY}(?P=b){_YEAR}))
    (?:[-_ ]{_WEEKDAY})?(?:(?P<clock>{_CLOCK})(?P<zone>Z|\+\d\d:?\d\d|-\d\d:\d\d)?)?
    (?(airflow)(?:_[A-Za-z0-9]{{8}}(?=/|$))?)"""
# What setuptools-scm and `git describe` add to a version. A variant after it, such as `.cu128` or `.cpu`, stays.
_VERSION = r"""(?:v?\d+\.\d+(?:\.\d+|(?=\.dev\d))|(?:v\d+\.\d+|b\d+)(?=-\d+-g[0-9a-f]{7}))
    (?:\.?(?:rc|post|dev|a|b)\d+|-(?:rc|alpha|beta|dev)\.?\d+)*
    (?:(?:\+|-\d+-)g(?:it)?(?P<hash>[0-9a-f]{7,40}))?(?:[+.]d20\d{6}|-dirty)?"""
_TOKEN = re.compile(
    # For speed, a match starts at the character before the token, and words such as `serve/` and `tp4` fail early.
    rf"""[^A-Za-z0-9](?=[0-9a-fA-FjmoprstvyJMPRSTW])(?![a-z]+/|[a-z]{{1,2}}\d{{1,3}}(?:[_/]|$))(?:
        (?P<date>{_DATE})
      | (?P<id>[0-9a-fA-F]{{8}}(?:-[0-9a-fA-F]{{4}}){{3}}-[0-9a-fA-F]{{12}}|[0-9a-f]{{32}}
          | 01[0-9A-HJKMNP-TV-Z]{{24}}                                   # a ULID
          | {_YEAR}-?W[0-5]\d|(?<=/){_YEAR}-{_MONTH}(?=/)                # a week, or a folder for a month
          | (?<=wandb/)(?:offline-)?run-\d{{8}}_\d{{6}}-[a-z0-9]{{8}}
          | (?:(?<=/builds/)|(?<=/attempts/))\d+(?=/|$))
      | (?<!\d\.)(?P<version>{_VERSION})(?!\.\d)
      | (?P<counter>(?i:(?:run|rep|repeat|trial|attempt|job|slurm|build)[-_=\#]?
          | (?:run|job|build|pipeline)[-_]?(?:id|number)[-_=]?)\d+)(?!\.\d)
      | (?P<number>(?<!\d\.)(?<!mlruns/)\d{{6,}}                         # MLflow's number is the experiment.
          | (?<=\.)[oe]\d{{5,}}$)                                        # the output of a PBS or Grid Engine job
      | (?P<commit>(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{{7,40}})
      | (?P<build>b(?:1\d|[1-9])\d{{3}})(?!\.\d)                         # of llama.cpp
      | (?P<serial>(?<=/)\d{{3,5}}(?=/|$)|pipeline[-_=]?\d{{3,}}(?!\.\d))
      | (?<=_)(?P<sglang>{_MONTH}{_DAY})(?=_[1-9]\d*_(?:[1-9]\d*_[1-9]\d*(?:_\d+imgs_\w+)?|[-a-z_]+(?:_v\d)?)$)
    )(?![A-Za-z0-9])""",
    re.VERBOSE | re.ASCII,
)
_SERIALS = ("/runs/", "/jobs/", "/pipelines/", "/run/", "/job/", "/pipeline/", "/build/")
_SGLANG_BACKEND = r".*/(?:sglang|vllm|lmdeploy|trt|gserver|truss)(?:-[a-z]+)*_"

_MONTH_NAMES = "January February March April May June July August September October November December"
_MONTHS = {short: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for short in (name, name[:3])}
_MONTH_WORDS = {name.lower().encode(): number for name, number in _MONTHS.items()}
_LETTERS_ONLY = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256)).lower()
_NAME, _ANY_DAY, _THEN = f"(?:{'|'.join(_MONTHS)})", rf"(?:{_DAY}|[1-9])", r"[-_., ]{0,2}"
# The less of a date there is, the more it must look like one: `dec16` is a length, and `may_16` a word and a load.
_SPELLED_DATE = rf"""(?<![A-Za-z0-9])(?:
        (?:{_WEEKDAY}{_THEN})?(?P<whole>(?i:
            {_YEAR}(?P<a>[-_./ ]?){_NAME}(?P=a){_DAY}
          | (?:{_DAY}|(?<![^/])[1-9])(?P<b>[-_. ]?){_NAME}(?P=b){_YEAR}
          | {_NAME}{_THEN}{_ANY_DAY}(?:[_ ]\d\d[-:_]\d\d[-:_]\d\d(?:[_ ][A-Z]{{2,5}}){{0,2}})?[-_., ]{{1,2}}{_YEAR}))
      | {_WEEKDAY}{_THEN}(?:{_NAME}{_THEN}{_ANY_DAY}|{_ANY_DAY}{_THEN}{_NAME})
      | (?P<bare>{_NAME}{_DAY}|{_DAY}{_NAME})
      | (?<![^/])(?:{_NAME}[-_ ]{_DAY}|{_DAY}[-_ ]{_NAME})(?=/)
    )(?P<clock>{_CLOCK})?(?![A-Za-z0-9])"""
# Names such as a100bf16 and b32c128 are hex by chance: GPUs, types, model sizes, batch sizes and concurrencies.
_ROUND = r"(?:[1248]|16|24|32|48|64|96|128|192|256|384|512|768|1024|2048|4096|8192|[125]0{1,3})"
_KNOWN_PIECES = (
    rf"(?:a(?:10|16|30|40|100|800|[456]000)|b[123]00|b?f(?:8|16|32)|[bc]{_ROUND}"
    r"|a?(?:[1-9]|1[2347]|2[027]|3[024]|7[02]|120|235|405|671)b){2,6}"
)
_GAP = "\0"
_KEYS: dict[str | None, str] = {"version": "version", "build": "version", "commit": "commit"}


class PathTokens(Struct, gc=False):
    name: str  # what is left of the path
    context: dict[str, str]
    time: datetime | None


def split_path(path: str) -> PathTokens:
    context: dict[str, str] = {}
    time = None
    if not _MONTH_WORDS.keys().isdisjoint(_words(path)):  # Few paths pay for this pattern, or for compiling it.
        for date in re.finditer(_SPELLED_DATE, path, re.VERBOSE | re.ASCII):
            if not (date["bare"] and re.search(r"(?i)(?:enc|pre|prefill)[-_]?\d", path)):  # `Enc512_Dec16`
                _note(context, "occasion", date[0])
                time = _spelled_date(date) or time
                path = path[: date.start()] + _GAP * len(date[0]) + path[date.end() :]
    kept, position, built_from = [], 0, None
    for token in _TOKEN.finditer(f"/{path}"):
        kind, text = token.lastgroup, token[0][1:]
        if kind == "date":
            time = _date(*token.group("ymd", "dmy", "clock", "zone")) or time
        elif _may_be_setting(token, text):
            continue
        elif kind == "number":
            time = _unix_time(text) or time
        elif kind == "version":
            text, built_from = text.removeprefix("v"), token["hash"] or built_from
        _note(context, _KEYS.get(kind, "occasion"), text)
        kept.append(path[position : token.start()])
        position = token.end() - 1
    if built_from:
        context.setdefault("commit", built_from)
    return PathTokens(_close_gaps(_GAP.join([*kept, path[position:]])) if context else path, context, time)


def _words(text: str) -> list[bytes]:
    """In lower case. A regular expression takes several times as long."""
    return text.encode(errors="replace").translate(_LETTERS_ONLY).split()


def _note(context: dict[str, str], key: str, text: str) -> None:
    context[key] = f"{context[key]} {text}" if key in context else text


def _may_be_setting(token: re.Match[str], text: str) -> bool:
    """In doubt a token stays: a night that stands alone does less harm than two points of a sweep in one series."""
    match token.lastgroup:
        case "number" | "commit":
            return _is_round(text) or (not text.isdigit() and bool(re.fullmatch(_KNOWN_PIECES, text)))
        case "build":
            return _is_size(text)
        case "serial":
            return (text.isdigit() and not token.string.endswith(_SERIALS, 0, token.start() + 1)) or _is_size(text)
        case "sglang":
            return text == "1024" or not re.fullmatch(_SGLANG_BACKEND, token.string[: token.start() + 1])
    return False


@lru_cache(maxsize=4096)
def _close_gaps(path: str) -> str:
    path = re.sub(r"[-_. ]*\0[-_. \0]*(?=/|$)|(?:^|(?<=/))\0[-_. \0]*", "", path)
    path = re.sub(r"[-_. ]*\0[-_. \0]*", lambda gap: gap[0].replace(_GAP, "")[-1:], path)
    return re.sub("/+", "/", path).strip("/")


def _is_round(token: str) -> bool:
    """Lengths and limits are round, as in `c131072` and `200000`; ids and times seldom are."""
    digits = token.lstrip("abcdefo")
    return digits.isdigit() and len(digits) < 9 and (int(digits) % 1000 == 0 or int(digits) % 1024 == 0)


def _is_size(token: str) -> bool:
    """Shorter numbers need less to be a load or a batch size, as in `runs/192`, `b1500` and `b2049`."""
    number = int(re.sub(r"\D", "", token)[-9:])
    return number % 16 == 0 or number % 50 == 0 or number % 512 in (1, 511)


def _unix_time(digits: str) -> datetime | None:
    if len(digits) in (10, 13) and "15" <= digits < "21":
        return datetime.fromtimestamp(int(digits[:10]), UTC)
    return None


@lru_cache(maxsize=4096)  # The files of one night share their date.
def _date(ymd: str, dmy: str, clock: str | None, zone: str | None) -> datetime | None:
    digits = (ymd or dmy).encode().translate(None, b"-_./=yearmonthd").decode()
    if dmy:
        month, day = sorted((digits[:2], digits[2:4]))
        if day <= "12" and month != day:
            return None  # 01-02-2026 is two different days.
        digits = digits[4:] + month + day
    return _moment(digits, clock, zone)


def _spelled_date(date: re.Match[str]) -> datetime | None:
    if not date["whole"]:
        return None  # With no year, the file's own time is the better guess.
    month = next(_MONTH_WORDS[word] for word in _words(date["whole"]) if word in _MONTH_WORDS)
    numbers = re.findall(r"\d+", date["whole"])
    day = next(number for number in numbers if len(number) < 4)
    return _moment(f"{max(numbers, key=len)}{month:02}{day:0>2}", date["clock"], None)


def _moment(yyyymmdd: str, clock: str | None, zone: str | None) -> datetime | None:
    hhmmss = (clock or "").encode().translate(None, b"-_./: T").decode()[:6].ljust(6, "0")
    try:
        return datetime.fromisoformat(f"{yyyymmdd}T{hhmmss}{zone or ''}")
    except ValueError:
        return None
