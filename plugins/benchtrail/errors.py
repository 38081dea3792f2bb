"""Errors that a user can mend. Commands exit 2 on them, and tasks fail without a retry."""


class BenchtrailError(Exception):
    """Bad usage or bad input; the message names the cause."""


class UnreadableError(BenchtrailError):
    """One file cannot be read, which never stops the others."""


class StoreError(BenchtrailError):
    """The store is missing, damaged, or written by a newer release."""
