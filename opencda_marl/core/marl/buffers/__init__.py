"""Where learners keep their experience."""

import numpy as np

from opencda_marl.config.algorithms import ReplayConfig
from opencda_marl.core.marl.buffers.prioritized import PrioritizedReplayBuffer
from opencda_marl.core.marl.buffers.ring import ReplayBuffer
from opencda_marl.core.marl.buffers.smart import SmartReplayBuffer


def make_buffer(settings: ReplayConfig, rng: np.random.Generator) -> ReplayBuffer:
    if settings.use_per:
        return PrioritizedReplayBuffer(
            settings.memory_size,
            rng,
            alpha=settings.per_alpha,
            beta=settings.per_beta,
            beta_increment=settings.per_beta_increment,
            epsilon=settings.per_epsilon,
            by_reward=settings.per_by_reward,
        )
    return SmartReplayBuffer(
        settings.memory_size, rng, settings.recency_ratio, settings.clear_keep_ratio
    )
