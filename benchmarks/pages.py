"""Writes the published tables and pictures into the docs."""

import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks.bench import SEEDS, core_count
from benchmarks.commands import ROOT
from benchmarks.tables import Table

_BLOCK = re.compile(r"<!-- table (\w+) -->\n.*?<!-- end of table -->", re.DOTALL)


def places(root: Path = ROOT) -> dict[str, Path]:
    """The page that holds each table."""
    return {
        name: page
        for page in (root / "README.md", *sorted(root.glob("docs/*.md")))
        for name in _BLOCK.findall(page.read_text(encoding="utf-8"))
    }


def write_table(name: str, table: Table, root: Path = ROOT, seeds: Sequence[int] = SEEDS) -> None:
    options = "" if tuple(seeds) == SEEDS else f" --seeds {' '.join(map(str, seeds))} --write"
    caption = f"<sub>`python benchmarks/measure.py {name}{options}`, on {_hardware()}.</sub>"
    parts = f"<!-- table {name} -->", table.markdown(), caption, "<!-- end of table -->"
    page, block = places(root)[name], "\n\n".join(parts)
    text = _BLOCK.sub(lambda old: block if old[1] == name else old[0], page.read_text("utf-8"))
    page.write_text(text, encoding="utf-8")


def write_picture(file: str, content: bytes) -> None:
    (ROOT / "docs" / "pictures" / file).write_bytes(content)


def _hardware() -> str:
    import torch

    cpu = re.sub(r"\((R|TM)\)", "", torch.cpu.get_capabilities()["cpu_name"])
    cores = "1 core" if core_count() == 1 else f"{core_count()} cores"
    return f"{cores} ({cpu}) with torch {torch.__version__}"
