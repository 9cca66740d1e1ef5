"""The sections of DQN and Q-learning."""

from typing import Any, Self

from pydantic import Field

from opencda_marl.config.algorithms.base import AlgorithmConfig, ContextConfig
from opencda_marl.config.algorithms.keys import (
    BatchSize,
    BinCount,
    Bins,
    Encoder,
    FinalShare,
    Hidden,
    MemorySize,
    Neighbours,
    NStep,
    Rate,
    Rising,
    TrainFreq,
)
from opencda_marl.config.algorithms.off_policy import ReplayConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.support.settings import (
    Count,
    Number,
    PositiveCount,
    Share,
)


class GreedyConfig(ContextConfig):
    max_neighbours: Neighbours = 0
    speed_actions_mps: Rising = Field(
        (0, 5, 8, 12, 15),
        description="The target speeds that a car chooses from, in m/s and in rising order. A "
        "world with discrete actions ignores this key.",
    )
    speed_changes_mps: Rising | None = Field(
        None,
        description="At the intersection, the amounts by which the target speed may differ from "
        "the car's speed. The car chooses from these, in place of `speed_actions_mps`.",
    )
    epsilon: Share = Field(
        0.3, description="The initial probability of a random action in epsilon-greedy exploration."
    )
    epsilon_decay: Share = Field(
        0.99, description="The factor by which epsilon is multiplied after each finished episode."
    )
    epsilon_min: Share = Field(0.02, description="The value at which epsilon stops decaying.")


class DQNConfig(GreedyConfig, ReplayConfig):
    max_neighbours: Neighbours = 0
    lstm_hidden: Encoder = 32
    hidden_dims: Hidden = (64, 32)
    train_freq: TrainFreq = 128
    learning_rate: Rate = Field(
        1e-3, description="The initial Adam learning rate of the Q-network."
    )
    target_update_freq: PositiveCount = Field(
        100,
        description="The number of updates of the Q-network between changes to the target network.",
    )
    tau: Number = Field(
        1.0,
        gt=0,
        le=1,
        description="The Polyak averaging rate of the target network for each update; 1 makes a "
        "full copy. The averaging is applied in one step, every `target_update_freq` updates.",
    )
    double_q: bool = Field(
        True,
        description="Whether to use double Q-learning, in which the online network picks the next "
        "action and the target network values it.",
    )


class QLearningConfig(GreedyConfig):
    bins: dict[str, Bins] = Field(
        {},
        description="How each named feature is cut into bins: a number of equal bins, or a list "
        "of edges in the feature's unit. The intersection has default edges for the features and "
        "context features that Q-learning uses there by default.",
    )
    default_bins: BinCount = Field(
        6,
        description="The number of equal bins for a feature that has neither an entry in `bins` "
        "nor default edges.",
    )
    learning_rate: Rate = Field(
        0.02,
        description="The initial step size with which one transition moves a table entry. An "
        "entry with few visits takes the larger step of a plain average.",
    )
    final_lr_share: FinalShare = 0.0
    n_step: NStep = 1
    warmup_steps: Count = Field(
        0,
        description="The number of timesteps at the start in which the world's warm-up policy "
        "acts, if the world has one. The table already learns from these timesteps.",
    )
    use_experience_replay: bool = Field(
        False,
        description="Whether each update also replays a minibatch of stored transitions. "
        "Q-learning uses `batch_size` and `memory_size` only if this is true.",
    )
    batch_size: BatchSize = 64
    memory_size: MemorySize = 100_000

    def resolved(self, spec: WorldSpec) -> Self:
        resolved = AlgorithmConfig.resolved(self, spec)
        features, context = resolved.features or (), self.context_features
        if self.max_neighbours:
            context = context or tuple(spec.default_context_bins) or None
        defaults = {**spec.default_bins, **spec.default_context_bins}
        bins = {name: defaults[name] for name in (*features, *(context or ())) if name in defaults}
        return resolved.model_copy(update={"context_features": context, "bins": bins | self.bins})

    def _default_features(self, spec: WorldSpec) -> tuple[str, ...]:
        return tuple(spec.default_bins) or spec.default_features

    def _observer_options(self) -> dict[str, Any]:
        return super()._observer_options() | {"one_hot": False}
