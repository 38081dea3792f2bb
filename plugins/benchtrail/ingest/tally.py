"""The account of one scan: what became of every file and every run."""

from msgspec import Struct

_PROBLEMS_KEPT = 20


class Tally(Struct):
    read: int = 0
    unchanged: int = 0
    skipped: int = 0
    unreadable: int = 0
    added: int = 0  # new runs, each counted once however many forms it was saved in
    known: int = 0  # runs that the store had already, in this form or another
    revised: int = 0
    added_by_status: dict[str, int] = {}
    skipped_by_reason: dict[str, int] = {}
    problems: dict[str, str] = {}  # the first few unreadable files, with their reasons
    bytes_read: int = 0
    seconds: float = 0

    @property
    def files(self) -> int:
        return self.read + self.unchanged + self.skipped + self.unreadable

    def count_file(self, path: str, outcome: str, reason: str | None) -> None:
        setattr(self, outcome, getattr(self, outcome) + 1)
        if reason and outcome == "skipped":
            self.skipped_by_reason[reason] = self.skipped_by_reason.get(reason, 0) + 1
        elif reason and len(self.problems) < _PROBLEMS_KEPT:
            self.problems[path] = reason

    def count_runs(self, status: str, count: int = 1) -> None:
        self.added += count
        self.added_by_status[status] = self.added_by_status.get(status, 0) + count

    def lines(self) -> list[str]:
        statuses = ", ".join(f"{count:,} {status}" for status, count in sorted(self.added_by_status.items()) if count)
        runs = f"Runs: {self.added:,} new" + f" ({statuses})" * bool(statuses)
        runs += f", {self.known:,} seen before" * bool(self.known) + f", {self.revised:,} revised" * bool(self.revised)
        return self.file_lines() + [runs] * bool(self.files)

    def file_lines(self) -> list[str]:
        if not self.files:
            return ["No files found."]
        outcomes = ("read", "unchanged", "skipped", "unreadable")
        unlisted = self.unreadable - len(self.problems)
        return [
            "Files: " + ", ".join(f"{getattr(self, name):,} {name}" for name in outcomes if getattr(self, name)),
            *(f"  skipped {count:,}: {reason}" for reason, count in sorted(self.skipped_by_reason.items())),
            *(f"  unreadable {path!r}: {reason}" for path, reason in self.problems.items()),
            *([f"  and {unlisted:,} more unreadable"] if unlisted else []),
        ]
