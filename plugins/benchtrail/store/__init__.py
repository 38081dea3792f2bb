"""The store: JSONL files that are published whole and never changed, folded into one history."""

from benchtrail.model.selection import Selection
from benchtrail.store.lines import Decision
from benchtrail.store.store import Store

__all__ = ["Decision", "Selection", "Store"]
