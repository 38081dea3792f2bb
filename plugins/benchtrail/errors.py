"""Errors that a user can mend. Commands exit 2 on them, and tasks fail without a retry."""

from collections.abc import Mapping


class BenchtrailError(Exception):
    """Bad usage or bad input; the message names the cause."""


class UnreadableError(BenchtrailError):
    """One file cannot be read, which never stops the others."""


class StoreError(BenchtrailError):
    """The store is missing, damaged, or written by a newer release."""


class NothingToCheckError(BenchtrailError):
    """A gate over no series could never fail."""


def refuse_unknown_options(given: Mapping[str, object], known: type) -> None:
    """Python does not hold `**options` against the TypedDict that declares them."""
    if unknown := given.keys() - known.__annotations__:
        raise TypeError(f"unexpected option {min(unknown)!r}")
