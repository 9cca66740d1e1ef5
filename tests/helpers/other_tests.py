"""Checks a claim that another test covers some config keys."""

import re
from functools import cache
from pathlib import Path

# A test's decorators, its first line and its body, up to the next statement of its module.
TEST = re.compile(r"^(?:@.*\n(?:[ )].*\n)*)*def (test_\w+).*\n(?:[ )].*\n|\n)*", re.MULTILINE)


@cache
def _sources():
    return [file.read_text("utf-8") for file in Path(__file__).parents[1].rglob("test_*.py")]


def keys_missing_from(name, keys):
    """The keys that neither that test nor its file's constants and helpers spell out."""
    files = [source for source in _sources() if f"\ndef {name}(" in source]
    assert len(files) == 1, f"{len(files)} test files define {name}"
    text = TEST.sub(lambda test: test[0] if test[1] == name else "", files[0])
    return [key for key in keys if not re.search(rf"\b{key.split('.')[-1]}\b", text)]
