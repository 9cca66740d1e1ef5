"""The `MARL.<algorithm>` sections. They live apart from the algorithms so as not to load torch."""

from typing import Annotated

from pydantic import Field

from opencda_marl.core.settings import Count, PositiveCount, Section, Share

Width = Annotated[PositiveCount, Field(le=8192)]
Layers = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)]
Names = Annotated[tuple[str, ...], Field(min_length=1)]
LearningRate = Annotated[float, Field(gt=0, le=1)]


class AlgorithmConfig(Section):
    features: Names | None = Field(None, description="Ego features; null for the world's default")
    context_features: Names | None = Field(None, description="Columns of each neighbour's row")
    max_neighbours: Count = Field(5, le=12, description="Rows in the context; 0 turns it off")
    gamma: Share = Field(0.99, description="Discount per simulator tick")


class ReplayConfig(AlgorithmConfig):
    batch_size: PositiveCount = Field(256, le=65_536, description="Rows in an update")
    memory_size: PositiveCount = Field(100_000, le=10_000_000, description="Rows in the buffer")
    warmup_steps: Count = Field(1000, description="Timesteps before learning starts")
    train_freq: PositiveCount = Field(256, description="Timesteps for each update")
    n_step: PositiveCount = Field(3, le=100, description="Decisions in a return")
    recency_ratio: Share = Field(0.5, description="Share of a batch drawn from the newest fifth")
    clear_keep_ratio: float = Field(0.8, gt=0, lt=1, description="Share of rows kept by a trim")
    use_per: bool = Field(False, description="Prioritised replay in place of the recency buffer")
    per_alpha: Share = Field(0.6, description="Priority exponent")
    per_beta: Share = Field(0.4, description="Importance exponent at the start")
    per_beta_increment: Share = Field(1e-4, description="Its rise for each update, up to 1")
    per_epsilon: float = Field(1e-3, gt=0, description="Added to each TD error")


class TD3Config(ReplayConfig):
    lstm_hidden: Width = Field(256, description="Width of the context encoder")
    hidden_dims: Layers = Field((512, 256), description="Hidden layers of the actor")
    critic_hidden_dims: Layers | None = Field(None, description="Of each critic; null for the same")
    learning_rate_actor: LearningRate = Field(1e-4, description="Adam's rate for the actor")
    learning_rate_critic: LearningRate = Field(1e-3, description="For the critics and the encoder")
    final_lr_share: Share = Field(0.0, description="Both rates fall to this share over the budget")
    tau: float = Field(0.005, gt=0, le=1, description="Target networks' step for each update")
    policy_freq: PositiveCount = Field(2, description="Critic updates for each actor update")
    policy_noise: float = Field(0.2, ge=0, description="Target smoothing, in action half-ranges")
    noise_clip: float = Field(0.5, ge=0, description="Bound on the smoothing noise")
    exploration_noise: float = Field(0.3, ge=0, description="At the start, in action half-ranges")
    noise_decay: Share = Field(0.998, description="Its factor for each finished episode")
    min_noise: float = Field(0.05, ge=0, description="Its floor")
    max_grad_norm: float = Field(1.0, gt=0, description="Gradient clipping")
    saturation_penalty: float = Field(
        1e-3, ge=0, description="On the actor's squared pre-tanh output"
    )
