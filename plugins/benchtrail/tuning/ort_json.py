"""ONNX Runtime's tuning results. Reading is strict, since one bad value makes a whole model unloadable."""

import json
from collections.abc import Iterable
from typing import Annotated, Any, cast

import msgspec

from benchtrail.errors import UnreadableError
from benchtrail.tuning.groups import Group

_MAX_ID = 2**31 - 1
_KernelId = Annotated[int, msgspec.Meta(ge=0, le=_MAX_ID)]


class _Group(msgspec.Struct, gc=False):
    ep: str
    validators: dict[str, str]
    results: dict[str, dict[str, _KernelId]]


_decode = msgspec.json.Decoder(list[_Group] | _Group).decode


def read(text: str, source: str) -> list[Group]:
    try:
        found = _decode(text)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise UnreadableError(f"{source}: {_fault_in(text) or error}") from None
    groups = found if isinstance(found, list) else [found]
    return [Group(group.ep, group.validators, cast(Any, group.results), source) for group in groups]


def write(groups: Iterable[Group]) -> bytes:
    """Spaced as ONNX Runtime's own tool does it, so that the two give equal files."""
    listed = [_Group(group.ep, group.validators, cast(Any, group.results)) for group in groups]
    return msgspec.json.format(msgspec.json.encode(listed), indent=0)


def _fault_in(text: str) -> str | None:
    """Find the line or the key at fault, neither of which msgspec's own message names."""
    try:
        found = json.loads(text)
    except json.JSONDecodeError as error:
        return f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})"
    except (ValueError, RecursionError):
        return None
    if not isinstance(found, list | dict):
        return f"it holds {_shown(found)}, not a list of groups"
    for number, group in enumerate(found if isinstance(found, list) else [found], 1):
        if fault := _fault_in_group(group):
            return f"group {number}: {fault}"
    return None


def _fault_in_group(group: Any) -> str | None:
    if not isinstance(group, dict):
        return f"{_shown(group)} is not an object"
    for key, kind, wanted in (
        ("ep", str, "a string"),
        ("validators", dict, "an object"),
        ("results", dict, "an object"),
    ):
        if not isinstance(group.get(key), kind):
            return f'"{key}" is {_shown(group[key])}, not {wanted}' if key in group else f'"{key}" is missing'
    for name, value in group["validators"].items():
        if not isinstance(value, str):
            return f"the validator {name!r} is {_shown(value)}, not a string"
    for op, kernels in group["results"].items():
        if not isinstance(kernels, dict):
            return f"{op!r} holds {_shown(kernels)}, not an object"
        for params, kernel in kernels.items():
            if type(kernel) is not int or not 0 <= kernel <= _MAX_ID:
                return f"{op!r}, {params!r}: the kernel id {_shown(kernel)} is not a whole number from 0 to {_MAX_ID}"
    return None


def _shown(value: object) -> str:
    return json.dumps(value)[:40]
