"""What the history says: statistics, comparisons and changes. Nothing here knows of files."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchtrail.analysis.changes import Change, find_changes

__all__ = ["Change", "find_changes"]


def __getattr__(name: str) -> object:
    # Most of this package needs no numpy, which takes as long to load as a small command takes to run.
    if name in __all__:
        from benchtrail.analysis import changes

        return getattr(changes, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
