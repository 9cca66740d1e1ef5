"""The keys of replay, and the sections of TD3 and SAC."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from opencda_marl.config.algorithms.base import NetworkConfig
from opencda_marl.config.algorithms.keys import (
    ActorRate,
    BatchSize,
    CriticHidden,
    CriticRate,
    Encoder,
    Hidden,
    MemorySize,
    NStep,
    Rate,
    Rising,
    TrainFreq,
)
from opencda_marl.support.settings import (
    Count,
    Number,
    PositiveCount,
    Share,
)


class ReplayConfig(NetworkConfig):
    batch_size: BatchSize = 256
    memory_size: MemorySize = 100_000
    warmup_steps: Count = Field(
        1000,
        description="The number of timesteps that are collected before the first update. "
        "Meanwhile the world's warm-up policy acts (the `vanilla` driver at the "
        "intersection), or actions are random if the world has none.",
    )
    train_freq: TrainFreq = 256
    n_step: NStep = 3
    normalize_rewards: bool = Field(
        False,
        description="Whether updates divide rewards by the root mean square of all rewards seen "
        "so far.",
    )
    recency_ratio: Share = Field(
        0.5,
        description="The share of each minibatch that is drawn from the newest fifth of the "
        "replay buffer. The rest is drawn from the whole buffer. It has no effect with "
        "`use_per`.",
    )
    clear_keep_ratio: Number = Field(
        0.8,
        gt=0,
        lt=1,
        description="The share of stored transitions that is kept when the replay buffer drops "
        "its oldest ones. The default buffer does so whenever it is 90% full.",
    )
    clear_episodes: Count = Field(
        0,
        description="The number of finished episodes between extra trims of the replay buffer by "
        "`clear_keep_ratio`; 0 turns these trims off.",
    )
    use_per: bool = Field(
        False,
        description="Whether to use prioritised experience replay in place of the default buffer, "
        "which favours recent transitions.",
    )
    per_by_reward: bool = Field(
        False,
        description="Whether a new transition's priority comes from the size of its reward. "
        "Otherwise it gets the highest priority so far.",
    )
    per_alpha: Share = Field(
        0.6,
        description="The exponent that turns a TD error into a priority in prioritised replay; 0 "
        "samples uniformly.",
    )
    per_beta: Share = Field(
        0.4,
        description="The initial exponent of the importance-sampling weights in prioritised "
        "replay.",
    )
    per_beta_increment: Share = Field(
        1e-4, description="The amount by which `per_beta` rises at each update, until it reaches 1."
    )
    per_epsilon: Number = Field(
        1e-3,
        gt=0,
        description="The constant that prioritised replay adds to each absolute TD error, so that "
        "every transition can be drawn.",
    )


class ActorCriticConfig(ReplayConfig):
    speed_changes_mps: Annotated[Rising, Field(min_length=2, max_length=2)] | None = Field(
        None,
        description="At the intersection, the least and the most by which the target speed may "
        "exceed the car's speed. The actor chooses within this range. Null lets it choose the "
        "target speed itself.",
    )
    critic_hidden_dims: CriticHidden = None
    learning_rate_actor: ActorRate = 1e-4
    learning_rate_critic: CriticRate = 1e-3
    tau: Number = Field(
        0.005,
        gt=0,
        le=1,
        description="The Polyak averaging rate: the share of the way that the target networks "
        "move towards the online networks at each actor update.",
    )
    policy_freq: PositiveCount = Field(
        2, description="The number of critic updates for each actor update."
    )


class TD3Config(ActorCriticConfig):
    policy_noise: Number = Field(
        0.2,
        ge=0,
        description="The standard deviation of the noise that smooths the target policy's action, "
        "on the action scale of -1 to 1.",
    )
    noise_clip: Number = Field(
        0.5,
        ge=0,
        description="The largest absolute value of the target policy's smoothing noise, on the "
        "action scale of -1 to 1.",
    )
    exploration_noise: Number = Field(
        0.3,
        ge=0,
        description="The initial standard deviation of the Gaussian exploration noise, on the "
        "action scale of -1 to 1.",
    )
    noise_decay: Share = Field(
        0.998,
        description="The factor by which the exploration noise is multiplied after each finished "
        "episode.",
    )
    min_noise: Number = Field(
        0.05,
        ge=0,
        description="The standard deviation at which the exploration noise stops decaying.",
    )
    epsilon: Share = Field(
        0.0,
        description="The initial probability of a uniformly random action, which shows the critics "
        "what lies beyond the noise. It falls linearly to a fifth of that by the end of training.",
    )
    actor_gain: Number = Field(
        1.0,
        gt=0,
        description="The factor on the actor's output before the tanh. With a larger factor, each "
        "gradient step moves the policy further.",
    )
    average_policy: bool = Field(
        False,
        description="Whether validation, the test and the saved policy use the target networks. "
        "These are a moving average of the trained ones, and so change less erratically.",
    )
    saturation_penalty: Number = Field(
        1e-3,
        ge=0,
        description="The weight of a penalty on the actor's squared output before the tanh. The "
        "penalty keeps the actor out of the tanh's flat ends, where gradients vanish.",
    )


class SACConfig(ActorCriticConfig):
    lstm_hidden: Encoder = 64
    hidden_dims: Hidden = (128, 128)
    learning_rate_actor: ActorRate = 5e-4
    init_alpha: Number = Field(
        0.01, gt=0, description="The initial temperature, which is the weight of the entropy bonus."
    )
    auto_entropy_tuning: bool = Field(
        True,
        description="Whether the temperature is learned so that the policy's entropy approaches "
        "`target_entropy`. If false, the temperature stays at `init_alpha`.",
    )
    target_entropy: Number | None = Field(
        None,
        description="The policy entropy, in nats, that temperature tuning aims for; null means "
        "minus the number of entries in an action.",
    )
    learning_rate_alpha: Rate = Field(
        1e-3, description="The initial Adam learning rate of the logarithm of the temperature."
    )
    log_std_min: Number = Field(
        -5.0,
        ge=-20,
        description="The lower bound on the log standard deviation of the actor's Gaussian.",
    )
    log_std_max: Number = Field(
        2.0,
        le=10,
        description="The upper bound on the log standard deviation of the actor's Gaussian.",
    )

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        if self.log_std_min >= self.log_std_max:
            raise ValueError("must have log_std_min below log_std_max")
        return self
