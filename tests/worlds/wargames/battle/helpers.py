"""Rigged battles, and their twins in the reference."""

import math

import numpy as np

from opencda_marl.worlds.wargames.battle.engine.dispatcher import thresholds_past
from opencda_marl.worlds.wargames.common.engine.combat import ROUT, roll
from tests.worlds.wargames.battle.reference import Battle, Unit

EAST, NORTH, WEST = 0.0, math.pi / 2, math.pi
ADVANCE, DEFEND, LEFT, RIGHT, WITHDRAW, CONCENTRATE = range(6)


def rigged(env, *units, seed=0):
    """The env, reset, with each unit at (x, y, heading) and optionally strength and morale."""
    env.reset(seed=seed)
    env.field.terrain[:] = 0
    for record, (x, y, heading, *rest) in zip(env.field.units[0], units, strict=True):
        strength, morale = (*rest, 1.0, 1.0)[:2]
        record["x"], record["y"], record["strength"], record["morale"] = x, y, strength, morale
        record["cos"], record["sin"] = math.cos(heading), math.sin(heading)
        record["past"] = thresholds_past(float(strength), float(morale))
    return env


def twin(field):
    records = field.units[0].copy()
    units = [
        Unit(
            "blue" if slot < field.n_blue else "red", r["x"], r["y"], math.atan2(r["sin"], r["cos"])
        )
        for slot, r in enumerate(records)
    ]
    ground = field.terrain[0].copy()

    def luck(slot, tick):
        return roll(records[slot], tick, ROUT)

    return Battle(units, ground["elevation"], ground["cover"], luck, field.rules.max_steps)


def play_out(env, choose, seed):
    """Every step of a commander's battle."""
    steps, observation = [], env.reset(seed=seed)[0]
    while not steps or "winner" not in steps[-1][4]:
        steps.append(env.step(choose(observation)))
        observation = steps[-1][0]
    return steps


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)
