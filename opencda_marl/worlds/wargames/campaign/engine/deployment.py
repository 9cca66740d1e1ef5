"""The start of a campaign: new terrain, new objectives, and both armies in their places."""

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.chance import subkey, uniform
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE, NO_ORDER, RED
from opencda_marl.worlds.wargames.common.engine.geometry import ground_under
from opencda_marl.worlds.wargames.common.engine.records import Record, Rules
from opencda_marl.worlds.wargames.common.engine.terrain import shape_terrain

_TERRAIN, _OBJECTIVES, _BLUE, _RED, _SCRIPT, _LUCK = range(6)


@kernel
def deploy(
    units: np.ndarray,
    battles: np.ndarray,
    objectives: np.ndarray,
    terrain: np.ndarray,
    rules: Rules,
    worlds: np.ndarray,
    seed: int,
    scripts: np.ndarray,
) -> None:
    """Set up these worlds, whose records must be zero except for `episode`."""
    for world in worlds:
        battle, army = battles[world], units[world]
        key = subkey(seed, battle.episode)
        battle.script = scripts[subkey(key, _SCRIPT) % len(scripts)]
        battle.luck = subkey(key, _LUCK)
        if rules.randomize_terrain:
            shape_terrain(terrain[world], subkey(key, _TERRAIN))
        battle.points = _lay_out(objectives[world], subkey(key, _OBJECTIVES))
        _form_up(army[: rules.n_blue], BLUE, subkey(key, _BLUE))
        _form_up(army[rules.n_blue :], RED, subkey(key, _RED))
        for unit in army:
            unit.cover = ground_under(unit, terrain[world], rules).cover


@inlined
def _lay_out(objectives: np.ndarray, key: int) -> int:
    """Place the objectives, and return the sum of their points."""
    centre = objectives[0]
    centre.x, centre.y = c.FIELD_M / 2, c.FIELD_M / 2
    total = centre.points = 1 + subkey(key, 0) % c.MOST_POINTS
    for pair in range(2):
        near, far, own = objectives[1 + pair], objectives[3 + pair], subkey(key, 1 + pair)
        near.x = c.FIELD_M * uniform(own, 0, *c.NEAR_X)
        near.y = c.FIELD_M * uniform(own, 1, *c.NEAR_Y[pair])
        far.x, far.y = c.FIELD_M - near.x, c.FIELD_M - near.y
        near.points = far.points = 1 + subkey(own, 2) % c.MOST_POINTS
        total += 2 * near.points
    for objective in objectives:
        objective.worth = objective.points / total
    return total


@kernel
def _form_up(army: np.ndarray, side: int, key: int) -> None:
    """Place an army from its right wing to its left, so that a brigade is a run of slots."""
    places = np.empty(len(army))
    for slot in range(len(army)):
        places[slot] = uniform(subkey(key, slot), 0, *c.START_Y)
    for drawn in range(len(army)):
        slot = 0
        for other in range(len(army)):
            slot += (places[other], other) < (places[drawn], drawn)
        _place(army[slot], side, places[drawn], subkey(key, drawn))


@inlined
def _place(unit: Record, side: int, y: float, key: int) -> None:
    unit.x, unit.y = _on_field(uniform(key, 1, *c.START_X), side), _on_field(y, side)
    unit.alive, unit.luck = 1, subkey(key, 2)
    unit.cos, unit.strength, unit.morale = side, 1.0, 1.0
    unit.order = unit.command = NO_ORDER
    # The enemy knows only the middle of the zone in which it starts.
    unit.seen_x, unit.seen_y = _on_field((c.START_X[0] + c.START_X[1]) / 2, side), c.FIELD_M / 2
    unit.seen_cos, unit.seen_strength = side, 1.0


@inlined
def _on_field(share: float, side: int) -> float:
    return c.FIELD_M * (0.5 + side * (share - 0.5))
