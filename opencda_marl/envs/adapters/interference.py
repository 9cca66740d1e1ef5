"""Finds out whether copies of an environment in one process are really one simulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opencda_marl.contracts.drivers import random_policy
from opencda_marl.contracts.world import View
from opencda_marl.envs.adapters.config import OBSERVATION
from opencda_marl.envs.adapters.external_world import ExternalWorld

STEPS = 3


def copies_interfere(envs: Sequence[Any], world: ExternalWorld) -> bool:
    """Whether one copy, which repeats itself alone, goes another way beside a second."""
    first, second = (ExternalWorld([env], world.config) for env in envs[:2])
    alone = _trace(first)
    return alone == _trace(first) and alone != _trace(first, beside=second)


def _trace(world: ExternalWorld, beside: ExternalWorld | None = None) -> list[bytes]:
    policy, other_policy = (random_policy(world.spec, seed) for seed in range(2))
    view: View = world.reset(0)
    other_view: View | None = beside.reset(1) if beside else None
    trace = []
    for _ in range(STEPS):
        if beside and other_view:
            other_view = beside.step(other_policy.act(other_view)).view
        step = world.step(policy.act(view))
        view = step.view
        seen = step.reward, step.terminated, step.truncated, view.feature(OBSERVATION)
        trace += [np.asarray(values).tobytes() for values in seen]
    return trace
