"""`training.device: auto`: the CPU, unless a short trial on a GPU works and is faster.

Small networks often learn faster on a CPU, and torch may have no kernels for an old card.
"""

import logging
import time
import warnings
from collections.abc import Callable

import numpy as np
import torch

from opencda_marl.config import Config
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.algorithms.brief import with_short_warmup
from opencda_marl.core.marl.networks.seeding import seeded_torch
from opencda_marl.support.global_seed import global_seed
from opencda_marl.support.notices import notice
from opencda_marl.support.plugins import describe_failure

TRIAL_S = 0.5  # on each device, after one update to warm up
MOST_TIMESTEPS = 20_000  # between two updates
LEAST_SPEED_UP = 1.25  # with a smaller margin, noise would pick the device and change results

log = logging.getLogger(__name__)


def gpu_is_faster(config: Config, build: Callable[[Config], BaseAlgorithm]) -> bool:
    """The trial's learners are thrown away, and every generator is left as it was."""
    if not torch.cuda.is_available():
        return False
    seconds = {}
    for device in ("cuda", "cpu"):
        trial = with_short_warmup(config.with_training(device=device))
        try:
            with (
                warnings.catch_warnings(action="ignore"),  # about a card that will not be used
                global_seed(0),
                seeded_torch(0, torch.device(device)),
            ):
                seconds[device] = seconds_per_timestep(build(trial))
        except Exception as error:  # a driver or a card can fail in any way
            cause = describe_failure(error).splitlines()[0]
            notice(f"training stays on the CPU, as a trial of the GPU failed: {cause}")
            return False
    log.debug("seconds for each timestep in the trial: %s", seconds)
    return seconds["cpu"] > LEAST_SPEED_UP * seconds["cuda"]


def seconds_per_timestep(learner: BaseAlgorithm) -> float:
    """Of acting and learning, on made-up observations."""
    layout, rows = learner.layout, learner.config.env.num_worlds
    seen = np.random.default_rng(0).uniform(-1, 1, (rows, layout.size)).astype(np.float32)
    seen[:, layout.size - layout.mask_size :] = 0
    if layout.max_neighbours:
        seen[:, layout.ego_size] = np.arange(rows) % layout.max_neighbours + 1
    _play_until_an_update(learner, seen)
    before, start = learner.timesteps, time.perf_counter()
    while (seconds := time.perf_counter() - start) < TRIAL_S or learner.timesteps == before:
        _play_until_an_update(learner, seen)
    return seconds / (learner.timesteps - before)


def _play_until_an_update(learner: BaseAlgorithm, seen: np.ndarray) -> None:
    ones, last = np.ones(len(seen), np.int64), learner.timesteps + MOST_TIMESTEPS
    while not (due := learner.updates_due()):
        if learner.timesteps > last:
            raise TimeoutError(f"no update was due within {MOST_TIMESTEPS:,} timesteps")
        transitions = Transitions.build(
            agent_id=np.arange(len(seen)),
            observation=seen,
            action=learner.act(seen, explore=True),
            reward=seen[:, 0],
            next_observation=seen,
            terminated=ones == 0,
            truncated=ones == 0,
            ticks=ones,
            gamma=learner.gamma,
        )
        learner.observe(transitions)
    for _ in range(due):
        learner.update()
