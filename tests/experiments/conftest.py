import json
import subprocess
import sys

import pytest

from tests.support import write

# A made-up benchmark. Its plan maps a revision to the seconds that each of its series takes, or to what goes wrong.
SCRIPT = """
import json, os, random, subprocess, sys, time
from pathlib import Path

folder = Path(sys.argv[1])
revision = os.environ.get("BENCHTRAIL_REVISION", "")
with open(folder / "calls", "a") as calls:
    random.seed(calls.tell())
    print(revision or "-", file=calls)
(folder / "environment").write_text(json.dumps(dict(os.environ)))
plan = json.loads((folder / "plan").read_text())
step = Path("plan").read_text() if plan == "checkout" else json.dumps(plan.get(revision, plan.get("*")))
step = json.loads(step)
if step == "hang" or len((folder / "calls").read_text().split()) == int(os.environ.get("HANG_AT", 0)):
    child = subprocess.Popen(["sleep", "600"])
    (folder / "pids.draft").write_text(f"{os.getpid()} {child.pid}")
    (folder / "pids.draft").rename(folder / "pids")
    time.sleep(600)
if step == "crash":
    raise RuntimeError("made-up trouble")
if step in ("nothing", "unbuildable"):
    print("made-up last words")
    sys.exit(125 if step == "unbuildable" else 0)
for users, seconds in (step if isinstance(step, dict) else {"8": step}).items():
    if seconds == "die":
        sys.exit(9)
    seconds *= random.gauss(1, 0.003)
    result = {
        "backend": "vllm", "model_id": "made-up/Example-8B", "num_prompts": 100, "max_concurrency": int(users),
        "duration": seconds, "completed": 100, "total_input_tokens": 5000, "total_output_tokens": 1000,
        "request_throughput": 100 / seconds, "output_throughput": 1000 / seconds,
    }
    Path(os.environ["BENCHTRAIL_OUT"], f"c{users}.json").write_text(json.dumps(result))
"""


class MadeUp:
    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-S", str(write(folder / "bench.py", SCRIPT)), str(folder)]

    def __call__(self, plan):
        write(self.folder / "plan", json.dumps(plan))
        return self.command

    @property
    def calls(self):
        return (self.folder / "calls").read_text().split()

    @property
    def environment(self):
        return json.loads((self.folder / "environment").read_text())

    @property
    def pids(self):
        """Of a run that hangs, and of its child."""
        file = self.folder / "pids"
        return list(map(int, file.read_text().split())) if file.exists() else []


class Git:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self("init", "-q", "-b", "main")

    def __call__(self, *arguments):
        who = ["-c", "user.name=Nobody", "-c", "user.email=nobody@example.com"]
        return subprocess.check_output(["git", "-C", self.path, *who, *arguments], text=True).strip()

    def commit(self, subject, **files):
        for name, content in files.items():
            write(self.path / name, content)
        self("add", "-A")
        self("commit", "-q", "--allow-empty", "-m", subject)
        return self("rev-parse", "HEAD")


@pytest.fixture
def made_up(tmp_path):
    return MadeUp(tmp_path / "made-up")


@pytest.fixture
def git(tmp_path):
    return Git(tmp_path / "repository")
