"""The `[benchtrail]` section of Airflow's configuration. It is read when a task runs, never at import."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, cast

from airflow.sdk import ObjectStoragePath, conf

from benchtrail.errors import BenchtrailError
from benchtrail.files import AnyPath, as_path
from benchtrail.model.labels import Labels, parse_labels

if TYPE_CHECKING:
    from benchtrail.scratch import Scratch, Span
    from benchtrail.store import Store


def setting(option: str) -> str | None:
    return conf.get("benchtrail", option, fallback=None) or None


def location(
    option: Literal["scratch", "store", "output"], given: str | None = None, conn_id: str | None = None
) -> AnyPath:
    """Return the path that an operator was given, or else the configured one."""
    path = str(given or setting(option) or "")
    if not path:
        raise BenchtrailError(f"no {option} location is set: configure [benchtrail] {option}, or give the operator one")
    if "://" not in path or path.startswith("file://"):
        return as_path(path)
    return cast(AnyPath, ObjectStoragePath(path, conn_id=conn_id or setting(f"{option}_conn_id")))


def store_of(given: str | None = None, conn_id: str | None = None) -> "Store":
    from benchtrail.store import Store

    return Store(location("store", given, conn_id), setting("memory_mb"))


def labels_of(option: Literal["labels", "context"], own: Labels) -> dict[str, str]:
    """An operator's labels are added to the configured ones."""
    return parse_labels(setting(option)) | parse_labels(own)


def scratch_of(
    root: str | None, conn_id: str | None, subfolder: str | None, pattern: str | None, span: "Span" = (None, None)
) -> "Scratch":
    from benchtrail.scratch import Scratch

    own = [location(option) for option in ("store", "output") if setting(option)]
    return Scratch(location("scratch", root, conn_id), subfolder, pattern, own, span)


def as_list(value: str | Iterable[str] | None) -> list[str]:
    """Configuration and templates can give only text, so a list may come as one item a line."""
    items = value.splitlines() if isinstance(value, str) else value or ()
    return [item.strip() for item in items if item.strip()]


def as_bool(value: bool | str) -> bool:
    """A rendered template is the text `False`, which Python would take for true."""
    text = str(value).strip().lower()
    if text not in ("true", "false", "none", ""):
        raise BenchtrailError(f"{value!r} is neither true nor false")
    return text == "true"
