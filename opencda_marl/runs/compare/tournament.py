"""The policies of a contest against one another, on both sides of the same fields."""

from collections.abc import Mapping
from contextlib import closing
from itertools import permutations

import numpy as np

from opencda_marl.contracts.contest import ContestKind
from opencda_marl.contracts.progress import Reporter
from opencda_marl.core.marl.frozen.chain import player_of
from opencda_marl.evaluation.ratings import Tournament
from opencda_marl.runs.testing import Contestant

MOST_FIELDS = 250
MOST_PLAYERS = 12  # the battles grow with its square


def round_robin(contestants: Mapping[str, Contestant], reporter: Reporter) -> Tournament | None:
    """None unless two can meet."""
    able = {
        name: contestant
        for name, contestant in contestants.items()
        if isinstance(kind := contestant.config.kind, ContestKind) and kind.can_swap_sides
    }
    if len(able) < 2:
        return None
    if len(able) > MOST_PLAYERS:
        reporter.note(f"Only the first {MOST_PLAYERS} play one another")
        able = dict(list(able.items())[:MOST_PLAYERS])
    players = list(able.values())
    fields = min(players[0].config.evaluation.episodes, MOST_FIELDS)
    wins = np.zeros((len(able), len(able), fields))
    reporter.note(f"Playing them against one another, on both sides of {fields} fields")
    for blue, red in permutations(range(len(able)), 2):
        won, lost = duel(players[blue], players[red], fields, reporter)
        wins[blue, red] += won
        wins[red, blue] += lost
    return Tournament(list(able), wins)


def duel(blue: Contestant, red: Contestant, fields: int, reporter: Reporter) -> np.ndarray:
    """[2, fields]: where Blue won, and where Red did."""
    ours, theirs = blue.config.kind, red.config.kind
    assert isinstance(ours, ContestKind)
    assert isinstance(theirs, ContestKind)
    with closing(blue.world(fields, **ours.without_opponent)) as world:
        below = player_of(red.below, red.request.trusted_code)
        ours.oppose(world.unwrapped, theirs.player(red.policy_for(world), below))
        played = blue.play(world, blue.policy_for(world), fields, reporter)
    return np.array([[e.totals[key] for e in played.episodes] for key in ("won", "lost")])
