"""Files of tuning results, of either runtime: reading, merging into, and extracting into them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack

import msgspec

from benchtrail.errors import BenchtrailError, UnreadableError
from benchtrail.files import AnyPath, address_of, publishing
from benchtrail.model.record import make_id
from benchtrail.tuning import ort_json, tunableop
from benchtrail.tuning.groups import Group
from benchtrail.tuning.merging import Merge
from benchtrail.tuning.model import open_input, open_model

MAX_TEXT_BYTES = 1 << 30

_MODEL_SUFFIXES = (".onnx", ".ort")
_MODEL_START = b"\x08"  # the tag of `ir_version`


def read_text(path: AnyPath) -> str:
    """Return the results in a file of them, or in a model."""
    with open_input(path) as file:
        head = file.read(1)
        if head == _MODEL_START or path.suffix.lower() in _MODEL_SUFFIXES:
            with open_model(path) as model:
                return model.results_text()
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UnreadableError(f"{path} is larger than the limit of {MAX_TEXT_BYTES >> 30} GiB for tuning results")
        try:
            return (head + file.read()).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UnreadableError(f"{path}: byte {error.start} is not UTF-8: save the file as UTF-8 text") from None


def parse(text: str, source: str) -> list[Group]:
    start = text.lstrip()[:1]
    if not start:
        raise UnreadableError(f"{source} is empty")
    if start not in "[{" and (tunableop.recognise(text) or source.lower().endswith(".csv")):
        return tunableop.read(text, source)
    return ort_json.read(text, source)


def read_groups(paths: Iterable[AnyPath]) -> list[Group]:
    return [group for path in distinct(paths) for group in parse(read_text(path), str(path))]


def distinct(paths: Iterable[AnyPath]) -> list[AnyPath]:
    """A file that two patterns match is still one file, with one vote."""
    first: dict[str, AnyPath] = {}
    for path in paths:
        first.setdefault(address_of(path), path)
    return list(first.values())


def write_merged(
    merge: Merge, target: AnyPath, inputs: Sequence[AnyPath] = (), *, overwrite: bool = False, split: bool = False
) -> dict[AnyPath, list[Group]]:
    """Publish a merge, and return what went to which file. PyTorch takes one set of validators a file."""
    if target.suffix.lower() == (".json" if merge.is_tunableop else ".csv"):
        raise BenchtrailError(f"{target}: these results merge into {'CSV' if merge.is_tunableop else 'JSON'}")
    if merge.is_tunableop:
        first, *others = merge.groups
        if others and not split:
            raise BenchtrailError(
                f"the inputs have {len(merge.groups)} sets of validators, and PyTorch takes one a file: merge the files"
                " of one set, or give --split for a file for each." + "".join(f"\n  {line}" for line in merge.sets())
            )
        files = {target: [first]} | {_file_for(group, target): [group] for group in others}
    else:
        files = {target: merge.groups}
    for path, groups in files.items():
        refuse_model(path)
        if not overwrite and _would_lose(path, groups) and not is_among(path, inputs):
            raise BenchtrailError(
                f"{path} exists, and holds something that this merge lacks. The output comes first: was it left"
                " out? Name it among the inputs too to add to it, or give --force to replace it"
            )
    write = (lambda groups: tunableop.write(groups[0])) if merge.is_tunableop else ort_json.write
    _publish({path: write(groups) for path, groups in files.items()})
    return files


def is_among(target: AnyPath, inputs: Iterable[AnyPath]) -> bool:
    return address_of(target) in map(address_of, inputs)


def extract(source: AnyPath, target: AnyPath, warn: Callable[[str], object], *, overwrite: bool = False) -> list[Group]:
    """Publish the results of a model as they stand in it. Bad ones too: that is how they get mended."""
    with open_model(source) as model:
        text = model.results_text()
    try:
        groups = ort_json.read(text, f"the tuning results in {source}")
    except UnreadableError as error:
        warn(f"Mend {error}")
        groups = []
    refuse_model(target)
    if not overwrite and groups_in(target) is None:
        raise BenchtrailError(f"{target} exists and is no file of tuning results: give --force to replace it")
    _publish({target: text.encode()})
    return groups


def _file_for(group: Group, target: AnyPath) -> AnyPath:
    return target.with_name(f"{target.stem}-{make_id(msgspec.json.encode(group.environment))[:8]}{target.suffix}")


def refuse_model(target: AnyPath) -> None:
    is_model = target.suffix.lower() in _MODEL_SUFFIXES
    if not is_model and target.is_file():
        with target.open("rb") as file:
            is_model = file.read(1) == _MODEL_START
    if is_model:
        raise BenchtrailError(f"{target} names a model, and this output is text: are the arguments in order?")


def refuse_valuable(target: AnyPath, in_use: Iterable[AnyPath], report: str) -> None:
    """A report must replace no model, no results, and no file that the same call reads or writes."""
    refuse_model(target)
    if is_among(target, in_use) or groups_in(target):
        raise BenchtrailError(f"{target} is a file of tuning results: give {report} a file of their own")


def groups_in(path: AnyPath) -> list[Group] | None:
    """Return what writing to a path would replace, or None if that is something other than tuning results."""
    try:
        return read_groups([path]) if path.is_file() and path.stat().st_size else []
    except BenchtrailError:
        return None


def _would_lose(path: AnyPath, groups: list[Group]) -> bool:
    held = groups_in(path)
    new = {group.environment: group.results for group in groups}
    return held is None or any(
        not kernels.items() <= new.get(group.environment, {}).get(op, {}).items()
        for group in held
        for op, kernels in group.results.items()
    )


def _publish(contents: Mapping[AnyPath, bytes]) -> None:
    with ExitStack() as drafts:
        for path, content in contents.items():
            drafts.enter_context(publishing(path)).write_bytes(content)
