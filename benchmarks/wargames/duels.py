"""Two policies of a wargame against one another."""

from benchmarks.runs import Runs
from opencda_marl.contracts.progress import Reporter
from opencda_marl.runs.compare.tournament import duel
from opencda_marl.runs.naming import request_to_test
from opencda_marl.runs.testing import Contestant

BATTLES = 1000


def contestant(words: list[str], runs: Runs, seed: int) -> Contestant:
    name, *overrides = words
    settings = [f"evaluation.seed={seed}", *overrides]
    return Contestant(request_to_test(name, settings, runs.out(seed), ()))


def head_to_head(
    one: list[str], other: list[str], battles: int, runs: Runs, seed: int
) -> dict[str, float]:
    """The shares that `one` wins and loses, when it plays each field once from each side."""
    a, b = (contestant(words, runs, seed) for words in (one, other))
    fields = duel(a, b, battles // 2, Reporter()) + duel(b, a, battles // 2, Reporter())[::-1]
    return dict(zip(("won", "lost"), (fields.sum(axis=1) / battles).tolist(), strict=True))
