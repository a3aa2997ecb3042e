"""Every ```python and ```console block of the manual runs, a page's blocks in order in one empty folder.

In a console block, the lines below a command must occur in what it prints; `...` stands for anything.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.M | re.S)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def output_of(command, run):
    if command.startswith("halfseen ") and not {"|", ">", "<"} & set(command.split()):
        outcome = run(*shlex.split(command, comments=True)[1:])
        return outcome.err + outcome.out
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


@named([page for page in PAGES if BLOCK.search(page.read_text("utf-8"))])
def test_examples_run(page, run, scripts_on_path):
    names = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for entry in re.split(r"^\$ ", code.replace("\\\n", " "), flags=re.M)[1:]:
            command, *expected = entry.splitlines()
            printed = " ".join(output_of(command, run).split())
            for fragment in (part for line in expected for part in line.split("...")):
                assert " ".join(fragment.split()) in printed


@named(PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
