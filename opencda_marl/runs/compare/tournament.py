"""The policies of a contest against one another, on both sides of the same fields."""

from collections.abc import Mapping
from contextlib import closing
from itertools import permutations
from typing import cast

import numpy as np

from opencda_marl.contracts.contest import ContestKind, ContestWorld, Player
from opencda_marl.contracts.progress import Reporter
from opencda_marl.evaluation.ratings import Tournament
from opencda_marl.runs.testing import Contestant

MOST_FIELDS = 250
MOST_PLAYERS = 12  # the number of battles grows with the square of this


def round_robin(contestants: Mapping[str, Contestant], reporter: Reporter) -> Tournament | None:
    """Returns None unless at least two of the contestants can play both sides."""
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
    """[2, fields]: whether Blue won on each field, and whether Red did."""
    from opencda_marl.core.marl.frozen.chain import load_player

    scripted_red = cast(ContestKind, blue.config.kind).without_opponent
    with closing(blue.world(fields, **scripted_red)) as world:
        below = (
            load_player(red.subordinates, red.request.trusted_code) if red.subordinates else None
        )
        opponent = Player(red.config.env, red.policy_for(world), below)
        cast(ContestWorld, world.unwrapped).set_opponent(opponent)
        played = blue.play(world, blue.policy_for(world), fields, reporter)
    return np.array([[e.totals[key] for e in played.episodes] for key in ("won", "lost")])
