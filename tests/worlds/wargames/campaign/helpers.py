"""Campaigns that are rigged, or played by scripts."""

import math

import numpy as np

from opencda_marl.envs import CampaignEnv
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig

STAND, FORWARD, FIRE = np.array([(0, 0, 0), (1, 0, 0), (0, 0, 1)], np.float32)
# The centre, the two on Blue's side and the two on Red's. Their worths are 1, 2, 3, 2 and 3 of 11.
PLACES = (1000, 1000), (600, 400), (700, 1600), (1400, 1600), (1300, 400)
POINTS = np.array([1, 2, 3, 2, 3])


def rigged(blue, red, **keys):
    """On flat ground, with each battalion at (x, y, heading)."""
    env = CampaignEnv(len(blue), len(red), randomize_terrain=False, **keys)
    env.reset(seed=0)
    objectives, units = env.field.objectives[0], env.field.units[0]
    objectives["x"], objectives["y"] = zip(*PLACES, strict=True)
    objectives["points"], objectives["worth"] = POINTS, POINTS / 11
    env.field.battles["points"] = 11
    for unit, (x, y, heading) in zip(units, [*blue, *red], strict=True):
        unit["x"], unit["y"], unit["cos"], unit["sin"] = x, y, math.cos(heading), math.sin(heading)
    return env


def play(env, ticks, **actions):
    """Battalions that are not named stand still. Gives the last step."""
    for _ in range(ticks):
        step = env.step({agent: actions.get(agent, STAND) for agent in env.agents})
    return step


def world_of(training=False, **keys):
    return make_world(CampaignConfig(**{"num_worlds": 1} | keys), training=training)


def scripted(blue, red, episodes, seed=0, training=False, **keys):
    world = world_of(training, num_worlds=episodes, echelon="brigade", red=red, **keys)
    return evaluate(world, make_driver(blue, world.config), episodes, seed)
