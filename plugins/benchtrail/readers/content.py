"""Tells a log, JSON and a table apart by content, and hands each to its readers."""

import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import chain
from typing import IO, Any, cast

import msgspec

from benchtrail.errors import UnreadableError
from benchtrail.model.redaction import redact
from benchtrail.readers.core.documents import CAPTION, MAX_PROBLEMS, Caption, identity, json_values
from benchtrail.readers.core.embedded import embedded_runs
from benchtrail.readers.core.labels import add_labels, labels_in
from benchtrail.readers.core.neighbours import tell_engines_apart, without_excerpts
from benchtrail.readers.core.run import Form, Run, settle
from benchtrail.readers.core.tables import separator_beside, split_table
from benchtrail.readers.registry import Readers

CHUNK_BYTES = 1 << 20
MAX_TABLE_BYTES = 256 << 20

_HEAD_BYTES = 8192
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*["{\]])')
_TRACE = b'{"traceEvents":'  # MLPerf leaves one beside each summary: huge, and not valid JSON.
_DOCKER_JSON_LOG = b'{"log":"'


class Reading(msgspec.Struct, gc=False):
    """The runs of one file. `problem` can stand beside runs: those before the damage are kept."""

    runs: list[Run] = []
    # Of a log with no run: a crash that names no benchmark. Ingest knows whether one was due under this name.
    crash: Run | None = None
    skipped: str | None = None
    problem: str | None = None
    lasting: bool = True  # the same bytes will always give this reading
    may_be_cut: bool = False  # the last run comes from a row with no line end
    bytes_read: int = 0  # of a log, after gunzip
    digest: str = ""  # of those bytes, if a run in them is unfinished or no full report


def read_content(file: IO[bytes], size: int, readers: Readers) -> Reading:
    reading, stored = Reading(), file
    try:
        head = file.read(min(size + 1, CHUNK_BYTES))
        if head.startswith(b"\x1f\x8b"):
            file = _plain(file)
            head = file.read(CHUNK_BYTES)
        _read(file, head, readers, reading)
        if len(reading.runs) > 1:
            tell_engines_apart(reading.runs)
        if reading.crash or any(run.unfinished or not run.full for run in reading.runs):
            reading.digest = digest_of_start(
                io.BytesIO(head) if reading.bytes_read == len(head) else stored, reading.bytes_read
            )
    except (UnreadableError, EOFError, zlib.error) as error:
        reading.problem = str(error) if isinstance(error, UnreadableError) else f"damaged gzip file: {error}"
    except OSError:
        raise
    except Exception as error:  # Any package may add a reader, and one file never stops the others.
        reading.problem = f"a reader failed on this file ({type(error).__name__})"
        reading.lasting = False  # Memory, or a missing package, may be there next time.
    if reading.problem:
        reading.problem = redact(reading.problem)
    if reading.runs or reading.problem:
        reading.skipped = None
    return reading


def digest_of_start(file: IO[bytes], size: int) -> str:
    """Sum up a file's first bytes, after gunzip. If it has only grown since, they give the same again."""
    digest, text = sha256(), _plain(file)
    while size > 0 and (chunk := text.read(min(size, CHUNK_BYTES))):
        digest.update(chunk)
        size -= len(chunk)
    return digest.hexdigest()[:16]


def _plain(file: IO[bytes]) -> IO[bytes]:
    """Return the file from its start, unzipped if it is gzip."""
    file.seek(0)
    is_gzip = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    if not is_gzip:
        return file
    from benchtrail.readers.core.gunzip import BoundedGzip

    return cast(IO[bytes], io.BufferedReader(BoundedGzip(file)))


def _read(file: IO[bytes], head: bytes, readers: Readers, reading: Reading) -> None:
    if not head:
        reading.skipped = "empty file"
    elif b"\0" in head and head.count(0, 0, _HEAD_BYTES) > 3:
        if head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise UnreadableError("UTF-16 text: save it as UTF-8")
        reading.skipped = "binary file"
    elif head.startswith(_TRACE):
        reading.skipped = "a profiler's trace"
    elif head.startswith(_DOCKER_JSON_LOG):
        _read_log(_docker_text(chain([head], _chunks(file, reading, len(head)))), readers, reading)
    elif _JSON_START.match(head):
        _read_json_or_text(file, head, readers, reading)
    else:
        _read_text(file, chain([head], _chunks(file, reading, len(head))), head, readers, reading)
        if not reading.runs and b'":' in head[:_HEAD_BYTES]:
            _read_captioned_json(file, head, readers, reading)


def _read_json_or_text(file: IO[bytes], head: bytes, readers: Readers, reading: Reading) -> None:
    problems, has_text = _read_json(chain([head], _chunks(file, reading, len(head))), readers, reading)
    if (problems or has_text) and not reading.runs:
        file.seek(0)  # It may be a log or a table whose first line only looks like JSON.
        try:
            _read_text(file, _chunks(file, reading), head, readers, reading)
        except UnreadableError:
            if reading.runs or not problems:
                raise
        if reading.runs:
            return
    elif (problems or has_text) and _read_as_log_instead(file, readers, reading):
        return
    reading.skipped = reading.skipped or "JSON that is no benchmark result"
    reading.problem = problems[0] if problems else None


def _read_as_log_instead(file: IO[bytes], readers: Readers, reading: Reading) -> bool:
    """Results in JSON may be followed by their program's last words. Take them as a log if that tells more."""
    file.seek(0)
    log = Reading()
    with suppress(UnreadableError):
        _read_log(_chunks(file, log), readers, log)
    tells_more = {run.text for run in reading.runs} < {run.text for run in log.runs}
    if tells_more:
        reading.runs, reading.bytes_read = log.runs, log.bytes_read
    return tells_more


def _read_captioned_json(file: IO[bytes], head: bytes, readers: Readers, reading: Reading) -> None:
    if re.match(CAPTION, head[:_HEAD_BYTES].decode("utf-8-sig", "replace").lstrip()):
        file.seek(0)
        captioned = Reading()
        problems, _ = _read_json(_chunks(file, captioned), readers, captioned, captions_lead=True)
        if captioned.runs:
            reading.runs, reading.crash, reading.problem = captioned.runs, None, next(iter(problems), None)


def _read_text(file: IO[bytes], chunks: Iterator[bytes], head: bytes, readers: Readers, reading: Reading) -> None:
    _read_log(chunks, readers, reading)
    if not (logged := reading.runs):
        _read_table(file, head, readers, reading)
    elif all(run.status == "failed" for run in logged):  # A program's error may stand among the rows of its table.
        reading.runs = []
        with suppress(UnreadableError):
            _read_table(file, head, readers, reading)
        reading.runs[:0] = logged


def _chunks(file: IO[bytes], reading: Reading, already_read: int = 0) -> Iterator[bytes]:
    reading.bytes_read = already_read
    # Asking for no more than came last spares a small file the cost of a large buffer.
    for chunk in iter(lambda: file.read(min(reading.bytes_read or CHUNK_BYTES, CHUNK_BYTES)), b""):
        reading.bytes_read += len(chunk)
        yield chunk


def _read_log(chunks: Iterator[bytes], readers: Readers, reading: Reading) -> None:
    reading.skipped = "no benchmark result in this text"
    stray = Run("", full=False, line=0)
    reading.runs.extend(map(settle, readers.logs.runs(chunks, stray)))
    if len(reading.runs) > 1:
        reading.runs = without_excerpts(reading.runs)
    if stray.error and not reading.runs:
        stray.line = stray.first_line = 1
        stray.unfinished, reading.crash = True, settle(stray)


def _docker_text(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unwrap what Docker's json-file driver wrote. A torn last line is one that is still being written."""
    pieces: list[str] = []
    for _, entry in json_values(chunks, problems=[]):
        pieces.append(str(entry.get("log", "")) if isinstance(entry, dict) else "")
        if len(pieces) == 4096:
            yield "".join(pieces).encode(errors="replace")
            pieces.clear()
    yield "".join(pieces).encode(errors="replace")


def _read_json(
    chunks: Iterator[bytes], readers: Readers, reading: Reading, captions_lead: bool = False
) -> tuple[list[str], bool]:
    """Add the runs to the reading. Return what was wrong with the rest, and whether there was plain text.

    Only in a file that opens with a caption is it sure that each describes the value after it.
    """
    problems: list[str] = []
    captions, labels = 0, []
    for line, value in json_values(chunks, problems):
        if type(value) is Caption:
            captions += 1
            labels = labels_in(value) if captions_lead else []
            if readers.logs.has_marker(value.encode(), of_crashes=True):
                problems.append(f"line {line} is not valid JSON: it belongs in a log")
            continue
        before = len(reading.runs)
        form: Form = "summary" if type(value) is list else "json"
        for item in value if form == "summary" else (value,):
            for run in _read_object(item, line, readers, problems) if type(item) is dict else ():
                run.line, run.form = line, form
                if labels:
                    add_labels(labels, run.dimensions, run.context, run.metrics)
                reading.runs.append(settle(run))
        if len(reading.runs) == before:
            reading.runs += map(settle, embedded_runs(value, line, readers.logs))
        elif form == "summary" and reading.runs[-1].full:
            reading.runs[-1].first_line = line  # It finishes what was stored while the list was still open.
        if len(problems) > MAX_PROBLEMS or (captions > MAX_PROBLEMS and not reading.runs):
            break
    return problems, captions > 0


def _read_object(item: dict[str, Any], line: int, readers: Readers, problems: list[str]) -> list[Run]:
    keys = item.keys()
    for reader in readers.json:
        if not keys >= reader.keys:
            continue
        try:
            run = reader.read(item)
        except UnreadableError as error:
            problems.append(f"line {line}: {error}")
            return []
        except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
            problems.append(f"line {line}: a result has a field of the wrong kind ({type(error).__name__})")
            return []
        if run and isinstance(run, list):
            return run
        if isinstance(run, Run):
            if not keys.isdisjoint(reader.bulk):
                item = {key: value for key, value in item.items() if key not in reader.bulk}
            run.text = run.text or identity(item)
            return [run]
    return []


def _read_table(file: IO[bytes], head: bytes, readers: Readers, reading: Reading) -> None:
    top = head[: 2 * _HEAD_BYTES].decode("utf-8-sig", "replace")
    for reader in readers.tables:
        spell: Callable[[str], str] = str.lower if reader.any_case else str
        cell = spell(reader.cell)
        if cell not in spell(top[:_HEAD_BYTES]) or reader.sign.encode() not in head:
            continue
        separator = separator_beside(cell, spell(top))
        if not separator:
            continue
        if reading.bytes_read > MAX_TABLE_BYTES:
            raise UnreadableError(f"a table is larger than the limit of {MAX_TABLE_BYTES >> 20} MB")
        file.seek(0)
        content = file.read(reading.bytes_read)
        if table := split_table(content.decode("utf-8-sig", "replace"), separator, cell, spell):
            try:
                for run in reader.read(table):
                    run.form, run.first_line = "csv", run.line
                    reading.runs.append(settle(run))
            except UnreadableError as error:
                if not (crash := reading.runs and _crash_below(reading.runs[-1], content, readers)):
                    raise
                reading.runs.append(crash)
                reading.problem = str(error)
                return
            if reading.runs:
                reading.runs[-1].unfinished = True
                reading.may_be_cut = not content.endswith((b"\n", b"\r", b'"'))
                return


def _crash_below(row: Run, table: bytes, readers: Readers) -> Run | None:
    """What breaks a table may be its program's last words. Those above the last sound row are only cells."""
    below = Reading()
    _read_log(iter([b"\n".join(table.split(b"\n")[row.line :])]), readers, below)
    if crash := below.crash:
        crash.benchmark, crash.time = row.benchmark, row.time
        crash.line = crash.first_line = row.line + 1
    return crash
