"""Publishes a copy of a model that holds tuning results, with its external data beside it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import zip_longest
from pathlib import Path

from benchtrail.errors import BenchtrailError, UnreadableError
from benchtrail.files import AnyPath, address_of, publishing, safe_join
from benchtrail.tuning import ort_json
from benchtrail.tuning.groups import TUNABLEOP
from benchtrail.tuning.merging import Merge
from benchtrail.tuning.model import CHUNK_BYTES, Model, files_of, open_input, open_model
from benchtrail.tuning.results import is_among, read_groups

EXISTING = ("error", "merge", "replace")

# onnx and onnxruntime choose a format by the name.
_OTHER_FORMATS = (".ort", ".json", ".onnxjson", ".textproto", ".txtpb", ".prototxt", ".pbtxt", ".onnxtxt", ".onnxtext")


def embed(
    source: AnyPath,
    target: AnyPath,
    inputs: Sequence[AnyPath],
    *,
    existing: str = "error",
    policy: str | None = None,
    replace_data: bool = False,
    on_invalid: Callable[[str], object] | None = None,
) -> Merge:
    """A refusal changes no file. The target may be the source.

    :param existing: What to do if the source holds results. Under `merge` they count as the first input.
    :param replace_data: Whether external data may take the place of different files of the same name.
    :param on_invalid: Gets what `onnx.checker` finds in the output, before that is published. None skips the check.
    """
    from benchtrail.tuning.checking import fault_in

    if existing not in EXISTING:
        raise BenchtrailError(f"existing is {existing!r}: choose from {', '.join(EXISTING)}")
    with open_model(source) as model:
        merge = _merged(model, inputs, existing, policy)
        pieces = model.spliced(ort_json.write(merge.groups))
        data = model.data_files()
        _check_target(target, [folder / name for folder in (source.parent, target.parent) for name in data])
        copies = _data_to_copy(source, target, data)
        replaced = [copy for copy, original in copies.items() if copy.exists() and not is_among(copy, [original])]
        if replaced and not replace_data:
            raise BenchtrailError(
                f"{replaced[0]} exists, and is not the external data of {source}: write the model to another folder"
            )
        # Drafts are published in reverse, so the model appears only once its data is there.
        with ExitStack() as drafts:
            # In a model cache, a link leads to a blob that other snapshots share and that is named by its hash.
            _write(draft := drafts.enter_context(publishing(target, replace_link=True)), pieces)
            if on_invalid and draft.is_file() and (fault := fault_in(draft)):
                on_invalid(f"onnx.checker rejects {source} with these results: {fault}")
            for copy, original in copies.items():
                _write(drafts.enter_context(publishing(copy, replace_link=True)), _chunks(original))
            if replaced:
                target.unlink(missing_ok=True)  # The earlier graph must never meet the new weights.
    return merge


def refuse_invalid(fault: str) -> None:
    raise BenchtrailError(
        f"{fault}. If it is for onnxruntime alone, give --load-on PROVIDER to let that judge, or --no-check"
    )


def copy_model(source: AnyPath, folder: Path) -> Path:
    for name in files_of(source):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _write(folder / name, _chunks(source.parent / name))
    return folder / source.name


def _merged(model: Model, inputs: Sequence[AnyPath], existing: str, policy: str | None) -> Merge:
    groups = read_groups(inputs)
    for group in groups:
        if group.ep == TUNABLEOP:
            raise BenchtrailError(
                f"{group.source} is a PyTorch TunableOp file, which cannot be embedded: it names its kernels,"
                " ONNX Runtime numbers its own, and a model that held the names would not load"
            )
    if model.has_results and existing == "error":
        raise BenchtrailError(
            f"{model.path} already holds tuning results: choose to merge with them (--merge) or replace them (--force)"
        )
    held = ort_json.read(model.results_text(), str(model.path)) if model.has_results and existing == "merge" else []
    return Merge([*held, *groups], policy)


def _check_target(target: AnyPath, data: list[AnyPath]) -> None:
    if target.suffix.lower() in (*_OTHER_FORMATS, ".csv"):
        raise BenchtrailError(f"{target}: a model named *{target.suffix} would not load; name it *.onnx")
    if is_among(target, data):
        raise BenchtrailError(f"{target} is the model's external data: name another output")
    if target.suffix.lower() != ".onnx" and target.is_file() and target.stat().st_size:
        try:
            with open_model(target):
                pass
        except UnreadableError:
            raise BenchtrailError(f"{target} exists and is no model: are the arguments in order?") from None


def _data_to_copy(source: AnyPath, target: AnyPath, names: list[str]) -> dict[AnyPath, AnyPath]:
    """Map each copy to make to its original. Links would be cheaper, but onnx refuses to load through them."""
    copies = {}
    for name in names:
        original = source.parent / name
        if not original.is_file():
            raise UnreadableError(f"{source}: its external data {original} is missing, so the output would not load")
        if address_of(source.parent) != address_of(target.parent):
            copy = safe_join(target.parent, name)
            if not copy.is_file() or not _same_content(original, copy):
                copies[copy] = original
        elif not address_of(original).startswith(f"{address_of(source.parent).rstrip('/')}/"):
            copies[original] = original  # The output is no link, so the runtime would not follow this one.
    return copies


def _same_content(one: AnyPath, other: AnyPath) -> bool:
    if one.stat().st_size != other.stat().st_size:
        return False
    return all(ours == theirs for ours, theirs in zip_longest(_chunks(one), _chunks(other)))


def _chunks(path: AnyPath) -> Iterator[bytes]:
    with open_input(path) as file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)
