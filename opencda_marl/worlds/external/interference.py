"""Finds out whether copies of an environment in one process are really one simulator."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, nullcontext
from itertools import islice

import numpy as np

from opencda_marl.contracts.drivers import random_policy
from opencda_marl.contracts.world import View
from opencda_marl.errors import RunError
from opencda_marl.support.global_seed import global_seed
from opencda_marl.support.plugins import describe_failure
from opencda_marl.worlds.external.config import OBSERVATION
from opencda_marl.worlds.external.external_world import ExternalWorld

FEWEST_STEPS, MOST_STEPS, EPISODES = 3, 200, 3
TRACE_S = 0.2  # a slow environment's trace is cut short after this long

log = logging.getLogger(__name__)


def copies_may_interfere(open_copy: Callable[[], ExternalWorld]) -> bool:
    """False if a copy repeats itself for a seed, and goes the same way beside a second one."""
    with ExitStack() as stack:
        first = stack.enter_context(closing(open_copy()))
        list(islice(_trace(first), FEWEST_STEPS))  # raises if the environment fails at once
        try:
            alone, pinned = _repeatable_trace(first)
        except RunError:  # the run will meet it too, and can save a checkpoint first
            return False
        try:
            with stack.pop_all(), closing(open_copy()) as second:
                return not alone or not _repeats(alone, _trace(first, pinned, beside=second))
        except Exception as error:  # a simulator that allows only one copy can say so in any way
            log.debug("a second copy failed: %s", describe_failure(error))
            return True


def _repeatable_trace(world: ExternalWorld) -> tuple[list[bytes], bool]:
    """Returns a trace that the world repeats, or an empty one, and whether it was `pinned`.

    An environment that ignores its seed mostly draws from the global random generators. That harms
    no other copy, so the second try seeds those generators before each step.
    """
    for pinned in (False, True):
        trace, deadline = list[bytes](), time.monotonic() + TRACE_S
        for step in _trace(world, pinned):
            trace.append(step)
            if len(trace) >= FEWEST_STEPS and time.monotonic() > deadline:
                break
        if _repeats(trace, _trace(world, pinned)):
            return trace, pinned
    return [], False


def _repeats(trace: list[bytes], again: Iterator[bytes]) -> bool:
    return all(step == next(again, None) for step in trace)


def _trace(
    world: ExternalWorld, pinned: bool = False, beside: ExternalWorld | None = None
) -> Iterator[bytes]:
    """What each step of a few episodes of random play shows."""
    policy, other_policy = (random_policy(world.spec, seed) for seed in range(2))
    with global_seed(0) if pinned else nullcontext():
        view: View = world.reset(0)
    other_view: View | None = None
    episodes = 0
    for place in range(1, MOST_STEPS + 1):
        if beside is not None:
            if other_view is None or place == FEWEST_STEPS:  # a reset alone may disturb the first
                other_view = beside.reset(place)
            other_view = beside.step(other_policy.act(other_view)).view
        with global_seed(place) if pinned else nullcontext():
            step = world.step(policy.act(view))
        view = step.view
        seen = step.reward, step.terminated, step.truncated, view.feature(OBSERVATION)
        yield b"".join(np.asarray(values).tobytes() for values in seen)
        if (episodes := episodes + len(step.episodes)) == EPISODES:
            return
