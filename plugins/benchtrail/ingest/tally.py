"""The account of a scan: what became of every file and every run."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

_NAMED_PROBLEMS, _NAMED_SKIPS, _PRINTED_SKIPS = 20, 1000, 3
_COUNTS = ("read", "unchanged", "skipped", "unreadable", "added", "known", "revised", "bytes_read")
_OWN_DATA = (
    r"(?is)(?!.*(?:tuning|tunableop)).*\.(?:json|jsonl|ndjson|csv|tsv)(?:\.gz)?"  # Tuning files have their own DAG.
)


class Tally(msgspec.Struct):
    read: int = 0
    unchanged: int = 0
    skipped: int = 0
    unreadable: int = 0
    added: int = 0  # new runs, each counted once however many forms it was saved in
    known: int = 0  # runs that the store had already, in this form or another
    revised: int = 0
    added_by_status: dict[str, int] = {}
    skipped_by_reason: dict[str, int] = {}
    skipped_files: dict[str, list[str]] = {}  # by reason: the first thousand of each
    problems: dict[str, str] = {}  # the first few unreadable files, with their reasons
    hints: list[str] = []
    bytes_read: int = 0
    started: float = 0  # Unix time
    seconds: float = 0

    @property
    def files(self) -> int:
        return self.read + self.unchanged + self.skipped + self.unreadable

    def count_file(self, path: str, outcome: str, reason: str | None) -> None:
        setattr(self, outcome, getattr(self, outcome) + 1)
        if reason and outcome == "skipped":
            self.skipped_by_reason[reason] = count = self.skipped_by_reason.get(reason, 0) + 1
            if count <= _NAMED_SKIPS:
                self.skipped_files.setdefault(reason, []).append(path)
        elif reason and len(self.problems) < _NAMED_PROBLEMS:
            self.problems[path] = reason

    def count_runs(self, status: str, count: int = 1) -> None:
        self.added += count
        self.added_by_status[status] = self.added_by_status.get(status, 0) + count

    def suggest(self, readers_changed: bool, is_named: bool) -> None:
        unknown = (paths for reason, paths in self.skipped_files.items() if "no benchmark result" in reason)
        if data := next((p for paths in unknown for p in paths if re.fullmatch(_OWN_DATA, p)), None):
            self.hints.append(f"If {data!r} holds results of your own, describe them in a file for --mapping.")
        if self.unchanged and readers_changed:
            self.hints.append("The readers or mappings have changed: --reread applies them to the unchanged files.")
        elif self.unchanged and is_named and not self.read:
            self.hints.append("Labels and path patterns apply to new runs: --reread applies them to unchanged files.")

    def brief(self) -> dict[str, Any]:
        """Return it as JSON that is small enough for XCom."""
        few = {reason: paths[:_PRINTED_SKIPS] for reason, paths in self.skipped_files.items()}
        return dict(msgspec.to_builtins(msgspec.structs.replace(self, skipped_files=few)))

    def lines(self) -> list[str]:
        if not self.files:
            return self.file_lines()
        statuses = ", ".join(f"{count:,} {status}" for status, count in sorted(self.added_by_status.items()) if count)
        runs = [f"{self.added:,} new ({statuses})" if statuses else "0 new"]
        runs += [
            f"{count:,} {what}" for what, count in (("seen before", self.known), ("revised", self.revised)) if count
        ]
        return [*self.file_lines(), f"Runs: {', '.join(runs)}", *self.hints]

    def file_lines(self) -> list[str]:
        if not self.files:
            return ["No files found."]
        outcomes = ("read", "unchanged", "skipped", "unreadable")
        lines = ["Files: " + ", ".join(f"{getattr(self, name):,} {name}" for name in outcomes if getattr(self, name))]
        for reason, count in sorted(self.skipped_by_reason.items()):
            names = [*map(repr, self.skipped_files.get(reason, [])[:_PRINTED_SKIPS]), "..."][
                : min(count, _PRINTED_SKIPS + 1)
            ]
            lines.append(f"  skipped {count:,}: {reason} ({', '.join(names)})")
        lines += (f"  unreadable {path!r}: {reason}" for path, reason in self.problems.items())
        if unlisted := self.unreadable - len(self.problems):
            lines.append(f"  and {unlisted:,} more unreadable")
        return lines

    def totals(self) -> dict[str, Any]:
        """Return the counts, with rates over the wall clock, which are None if no time passed."""
        totals = {name: getattr(self, name) for name in ("files", *_COUNTS, "added_by_status", "seconds")}
        rates = {"files_per_s": self.files, "added_per_s": self.added, "bytes_per_s": self.bytes_read}
        return totals | {name: count / self.seconds if self.seconds else None for name, count in rates.items()}

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        """Add up scans, which may have run side by side: the time is from the first start to the last end."""
        total, parts = cls(), list(tallies)
        for part in parts:
            for name in _COUNTS:
                setattr(total, name, getattr(total, name) + getattr(part, name))
            total.added_by_status = dict(Counter(total.added_by_status) + Counter(part.added_by_status))
            total.skipped_by_reason = dict(Counter(total.skipped_by_reason) + Counter(part.skipped_by_reason))
            for reason, paths in part.skipped_files.items():
                total.skipped_files.setdefault(reason, []).extend(paths)
            total.problems |= part.problems
            total.hints += [hint for hint in part.hints if hint not in total.hints]
        total.started = min((part.started for part in parts), default=0)
        total.seconds = max((part.started - total.started + part.seconds for part in parts), default=0)
        return total
