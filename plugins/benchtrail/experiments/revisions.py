"""The revisions of an experiment: names from a list, or the commits of a git repository."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from benchtrail.errors import BenchtrailError

# Enough for commits, image tags and versions. It cannot pass for an option, or mean anything to a remote shell.
_REVISION = re.compile(r"\w[\w.+:@/~^=-]{0,254}", re.ASCII)
# A git hook sets these, and they would turn any git command on the user's own checkout.
GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def checked_revision(name: str) -> str:
    if not _REVISION.fullmatch(name):
        raise BenchtrailError(f"{name[:100]!r} is no revision: give a commit, an image tag or a version")
    return name


def listed_revisions(lines: Iterable[str]) -> list[str]:
    names = [checked_revision(name) for line in lines if (name := line.strip()) and not name.startswith("#")]
    if len(set(names)) < max(len(names), 2):
        raise BenchtrailError("give two or more revisions, oldest first, and each only once")
    return names


class Repository:
    """It is only read: revisions are checked out in a clone."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()

    def find(self, name: str) -> str | None:
        """Return the commit of a name, if this is a repository and has one."""
        try:
            return self.commit(name)
        except (BenchtrailError, FileNotFoundError):  # The latter is a machine without git.
            return None

    def commit(self, name: str) -> str:
        self._git("rev-parse", "--git-dir")
        if not (found := self._git("rev-parse", "--revs-only", f"{checked_revision(name)}^{{commit}}")):
            raise BenchtrailError(f"{self.path} has no revision {name!r}")
        return found

    def between(self, good: str, bad: str) -> list[str]:
        """Return the two and the commits between them, oldest first. A merged branch counts as one commit."""
        start, end = self.commit(good), self.commit(bad)
        later = self._git("rev-list", "--first-parent", "--reverse", f"{start}..{end}").split()
        if not later or self.find(f"{later[0]}^") != start:
            raise BenchtrailError(f"{good} is not among the first parents of {bad}: the good revision comes first")
        return [start, *later]

    def subject(self, commit: str) -> str:
        return self._git("log", "-1", "--no-show-signature", "--format=%s", commit, "--")

    def clone(self, folder: Path) -> "Repository":
        """A shared clone copies no objects, and unlike a worktree leaves no trace in the original."""
        source = self._git("rev-parse", "--path-format=absolute", "--git-common-dir")
        self._git("clone", "--quiet", "--shared", "--no-checkout", source, str(folder))
        return Repository(folder)

    def check_out(self, commit: str) -> None:
        self._git("checkout", "--quiet", "--force", "--detach", commit)

    def _git(self, *arguments: str) -> str:
        done = subprocess.run(
            ["git", "-C", self.path, *arguments],
            env={key: value for key, value in os.environ.items() if key not in GIT_PLACES},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise BenchtrailError(f"git cannot use {self.path}: {done.stderr.strip()}")
        return done.stdout.strip()
