"""Two policies of a wargame against one another."""

from pathlib import Path

from opencda_marl.contracts.progress import Reporter
from opencda_marl.runs.compare.tournament import duel
from opencda_marl.runs.naming import request_to_test
from opencda_marl.runs.testing import Contestant

BATTLES = 1000


def contestant(words: list[str], runs: Path, seed: int) -> Contestant:
    name, *overrides = words
    settings = [f"evaluation.seed={seed}", *overrides]
    return Contestant(request_to_test(name, settings, runs / str(seed), ()))


def head_to_head(
    one: list[str], other: list[str], battles: int, runs: Path, seed: int
) -> dict[str, float]:
    """The first one's shares, over both sides of the same fields."""
    a, b = (contestant(words, runs, seed) for words in (one, other))
    fields = duel(a, b, battles // 2, Reporter()) + duel(b, a, battles // 2, Reporter())[::-1]
    return dict(zip(("won", "lost"), (fields.sum(axis=1) / battles).tolist(), strict=True))
