"""The tables' places in the docs, and the commit and hardware that each one names."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import ROOT
from benchmarks.tables import Table

CODE = "opencda_marl", "configs", "constraints.txt"  # what a figure can depend on
_BLOCK = re.compile(r"<!-- table (\w+), commit (\w+) -->\n.*?<!-- end of table -->", re.DOTALL)


class Published(NamedTuple):
    page: Path
    commit: str


def published(root: Path = ROOT) -> dict[str, Published]:
    return {
        name: Published(page, commit)
        for page in (root / "README.md", *sorted(root.glob("docs/*.md")))
        for name, commit in _BLOCK.findall(page.read_text(encoding="utf-8"))
    }


def write(name: str, table: Table, commit: str, root: Path = ROOT) -> None:
    caption = f"`python benchmarks/measure.py {name}`, at commit {commit}, on {hardware()}."
    caption += "".join(f" Goal missed: {goal}." for goal in table.missed)
    parts = f"<!-- table {name}, commit {commit} -->", table.markdown(), f"<sub>{caption}</sub>"
    block = "\n\n".join([*parts, "<!-- end of table -->"])
    for file, content in table.pictures.items():
        (root / "docs" / "pictures" / file).write_bytes(content)
    page = published(root)[name].page
    text = _BLOCK.sub(lambda old: block if old[1] == name else old[0], page.read_text("utf-8"))
    page.write_text(text, encoding="utf-8")


def code_commit() -> str:
    """The latest that changed the code, so that writing a table does not outdate the others."""
    return _git("log", "-1", "--format=%H")[:7]


def code_is_edited() -> bool:
    return bool(_git("status", "--porcelain"))


def hardware() -> str:
    from opencda_marl.core.marl.hardware import describe_platform

    platform = describe_platform()
    cpu = re.sub(r"\((R|TM)\)", "", str(platform["cpu"]))
    return f"{len(os.sched_getaffinity(0))} cores ({cpu}) with torch {platform['torch']}"


def _git(*words: str) -> str:
    return subprocess.check_output(["git", *words, "--", *CODE], cwd=ROOT, text=True)
