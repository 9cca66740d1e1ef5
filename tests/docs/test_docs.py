import re
from pathlib import Path

import pytest

from docs.write_reference import PAGE, reference

ROOT = Path(__file__).parents[2]


def test_the_reference_matches_the_code():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run python docs/write_reference.py"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
