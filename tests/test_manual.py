"""The manual's examples are run, page by page, in a folder that has the checkout's examples and DAGs.

A `console` block holds commands and what they print, where `...` stands for any text. Output that depends on chance
follows a comment `<!-- varies: TEXT -->`, and must then only have that text. `pycon` blocks are doctests, and `python`
blocks must run.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import REPOSITORY, copy_of_examples, write

PAGES = sorted([REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *(REPOSITORY / "docs").rglob("*.md")])
GUIDES = REPOSITORY / "docs/guides"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONUNBUFFERED": "1",
    "BENCHTRAIL_USER": "you",
}
RUN = [
    page
    for page in PAGES
    if page.parent == GUIDES or page.name == "python.md" or re.search("```(console|pycon)", page.read_text())
]


def blocks(page, language):
    return re.findall(rf"(?:<!-- varies: (.*) -->\n)?```{language}\n((?s:.*?))```", page.read_text())


def commands_of(page):
    """Yield each command, what the page shows below it, and the part of that which is certain."""
    for certain, block in blocks(page, "console"):
        found = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
        varying = max(found, key=lambda one: len(one[1]))
        yield from ((*one, certain if one is varying else None) for one in found)


def outputs_of(commands, folder):
    script = "".join(f"{command}\nstatus=$?; printf '\\0'; (exit $status)\n" for command, *_ in commands)
    done = subprocess.run(
        ["bash", "-c", script], cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    return done.stdout.split("\0")[:-1]


def prepared(folder):
    copy_of_examples(folder / "examples/scratch")
    (folder / "dags").symlink_to(REPOSITORY / "dags")
    return folder


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.stem)
def test_examples_do_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(prepared(tmp_path))
    commands = list(commands_of(page))
    for (command, shown, certain), printed in zip(commands, outputs_of(commands, tmp_path), strict=True):
        if certain:
            assert certain in shown
            assert certain in printed, command
        else:
            assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"$ {command}\n{printed}"
    if programs := "\n".join(block for _, block in blocks(page, "python")):
        subprocess.run([sys.executable, write(tmp_path / "example.py", programs)], check=True)
    session = "\n".join(block for _, block in blocks(page, "pycon"))
    failed, tried = doctest.DocTestRunner(optionflags=FLAGS).run(
        doctest.DocTestParser().get_doctest(session, {}, page.name, None, 0)
    )
    assert not failed
    assert commands or programs or tried


@pytest.mark.parametrize(("version", "status", "verdict"), [("0.20.1", 0, "pass"), ("0.21.0", 1, "fail")])
def test_the_workflow_judges_a_pull_request(tmp_path, version, status, verdict):
    ((_, workflow),) = blocks(GUIDES / "check-a-pull-request.md", "yaml")
    step = yaml.safe_load(workflow)["jobs"]["benchmark"]["steps"][-1]
    repository = tmp_path / "repository"
    for revision in ("0.20.0", version):
        script = f"#!/bin/sh\nBENCHTRAIL_REVISION={revision} python {REPOSITORY}/dags/made_up_benchmark.py\n"
        write(repository / "bench.sh", script).chmod(0o755)
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm next"
        subprocess.run(commit, shell=True, cwd=repository, check=True)
    environment = ENVIRONMENT | {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    assert subprocess.run(["bash", "-ec", step["run"]], cwd=repository, env=environment).returncode == status
    assert verdict in (tmp_path / "summary.md").read_text().splitlines()[0].lower()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], path
