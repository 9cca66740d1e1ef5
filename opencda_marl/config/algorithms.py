"""The `MARL.<algorithm>` sections. They live apart from the algorithms so as not to load torch."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from opencda_marl.contracts.observer import Observer
from opencda_marl.contracts.sections import NearbyConfig
from opencda_marl.contracts.settings import AnyCase, Count, Number, PositiveCount, Section, Share
from opencda_marl.contracts.spec import Feature, WorldSpec


def _rising(values: tuple[float, ...]) -> tuple[float, ...]:
    if any(first >= second for first, second in pairwise(values)):
        raise ValueError("must rise from each value to the next")
    return values


Width = Annotated[PositiveCount, Field(le=8192)]
Layers = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)]
Names = Annotated[tuple[str, ...], Field(min_length=1)]
Rising = Annotated[
    tuple[Number, ...], Field(min_length=1, max_length=10_000), AfterValidator(_rising)
]
BinCount = Annotated[PositiveCount, Field(le=10_000)]
Bins = Annotated[
    Annotated[BinCount, Tag("count")] | Annotated[Rising, Tag("edges")],
    Discriminator(lambda bins: "edges" if isinstance(bins, list | tuple) else "count"),
]

# Keys that several sections have, each with a default of its own.
Rate = Annotated[Number, Field(gt=0, le=1)]
ActorRate = Annotated[Rate, Field(description="Adam's rate for the actor")]
CriticRate = Annotated[Rate, Field(description="Adam's rate for the critic and its encoder")]
FinalShare = Annotated[Share, Field(description="Rates fall to this share over the budget")]
Neighbours = Annotated[Count, Field(le=12, description="Rows in the context; 0 turns it off")]
Encoder = Annotated[Width, Field(description="Width of the LSTM over the context")]
Hidden = Annotated[Layers, Field(description="Hidden layers")]
CriticHidden = Annotated[Layers | None, Field(description="Of a critic; null for the same")]
TrainFreq = Annotated[PositiveCount, Field(description="Timesteps for each update")]
BatchSize = Annotated[PositiveCount, Field(le=65_536, description="Rows in a gradient step")]
MemorySize = Annotated[PositiveCount, Field(le=10_000_000, description="Rows in the buffer")]
NStep = Annotated[PositiveCount, Field(le=100, description="Decisions in a return")]


class AlgorithmConfig(Section):
    features: Names | None = Field(None, description="Ego features; null for the world's default")
    gamma: Share = Field(0.99, description="Discount per simulator tick")
    min_action: Number | None = Field(
        None, description="Narrows a continuous action; km/h for cars"
    )
    max_action: Number | None = Field(None, description="The same from above")
    nearby: NearbyConfig | None = Field(None, description="Reshapes the `nearby_vehicles` feature")

    def resolved(self, spec: WorldSpec) -> Self:
        """With the world's defaults spelt out, so that it does not depend on today's."""
        return self.model_copy(update={"features": self.features or spec.default_features})

    def observer(self, spec: WorldSpec) -> Observer:
        """Of a resolved section."""
        spec = replace(spec, features=self.features_of(spec))
        return Observer(spec, self.features or (), **self._observer_options())

    def features_of(self, spec: WorldSpec) -> Mapping[str, Feature]:
        if self.nearby is None or spec.nearby_feature is None:
            return spec.features
        return {**spec.features, "nearby_vehicles": spec.nearby_feature(self.nearby)}

    def narrowed(self, spec: WorldSpec) -> WorldSpec:
        """The world as this learner may act in it."""
        return replace(spec, action=spec.action.narrowed(self.min_action, self.max_action))

    def _observer_options(self) -> dict[str, Any]:
        return {}


class ContextConfig(AlgorithmConfig):
    context_features: Names | None = Field(None, description="Columns of each neighbour's row")
    max_neighbours: Neighbours = 5

    def resolved(self, spec: WorldSpec) -> Self:
        context = self.context_features or spec.default_context_features or None
        return super().resolved(spec).model_copy(update={"context_features": context})

    def _observer_options(self) -> dict[str, Any]:
        context = self.context_features or ()
        return {"context_features": context, "max_neighbours": self.max_neighbours}


class PerAgentConfig(ContextConfig):
    """For a user's algorithm that has only the per-agent methods."""

    max_neighbours: Neighbours = 0
    train_freq: TrainFreq = 16


class NetworkConfig(ContextConfig):
    lstm_hidden: Encoder = 256
    lstm_layers: PositiveCount = Field(1, le=8, description="Its stacked layers")
    encoder: Annotated[Literal["lstm", "gru"], AnyCase] = Field("lstm", description="Or `gru`")
    hidden_dims: Hidden = (512, 256)
    final_lr_share: FinalShare = 0.0
    max_grad_norm: Number = Field(1.0, gt=0, description="Gradient clipping")

    @property
    def encoding(self) -> dict[str, Any]:
        return {"layers": self.lstm_layers, "kind": self.encoder}


class ReplayConfig(NetworkConfig):
    batch_size: BatchSize = 256
    memory_size: MemorySize = 100_000
    warmup_steps: Count = Field(1000, description="Timesteps before learning starts")
    train_freq: TrainFreq = 256
    n_step: NStep = 3
    normalize_rewards: bool = Field(False, description="Divide rewards by their root mean square")
    recency_ratio: Share = Field(0.5, description="Share of a batch drawn from the newest fifth")
    clear_keep_ratio: Number = Field(0.8, gt=0, lt=1, description="Share of rows kept by a trim")
    clear_episodes: Count = Field(0, description="Also trim every this many episodes; 0: never")
    use_per: bool = Field(False, description="Prioritised replay in place of the recency buffer")
    per_alpha: Share = Field(0.6, description="Priority exponent")
    per_beta: Share = Field(0.4, description="Importance exponent at the start")
    per_beta_increment: Share = Field(1e-4, description="Its rise for each update, up to 1")
    per_epsilon: Number = Field(1e-3, gt=0, description="Added to each TD error")


class ActorCriticConfig(ReplayConfig):
    critic_hidden_dims: CriticHidden = None
    learning_rate_actor: ActorRate = 1e-4
    learning_rate_critic: CriticRate = 1e-3
    tau: Number = Field(0.005, gt=0, le=1, description="Target networks' step at each actor update")
    policy_freq: PositiveCount = Field(2, description="Critic updates for each actor update")


class TD3Config(ActorCriticConfig):
    policy_noise: Number = Field(0.2, ge=0, description="Target smoothing, in action half-ranges")
    noise_clip: Number = Field(0.5, ge=0, description="Bound on the smoothing noise")
    exploration_noise: Number = Field(0.3, ge=0, description="At the start, in action half-ranges")
    noise_decay: Share = Field(0.998, description="Its factor for each finished episode")
    min_noise: Number = Field(0.05, ge=0, description="Its floor")
    saturation_penalty: Number = Field(
        1e-3, ge=0, description="On the actor's squared pre-tanh output"
    )


class SACConfig(ActorCriticConfig):
    lstm_hidden: Encoder = 64
    hidden_dims: Hidden = (128, 128)
    learning_rate_actor: ActorRate = 5e-4
    init_alpha: Number = Field(0.01, gt=0, description="The temperature at the start")
    auto_entropy_tuning: bool = Field(True, description="Steer it towards `target_entropy`")
    target_entropy: Number | None = Field(None, description="Null for minus the action's size")
    learning_rate_alpha: Rate = Field(1e-3, description="Adam's rate for the log temperature")
    log_std_min: Number = Field(-5.0, ge=-20, description="Bound on the actor's log deviation")
    log_std_max: Number = Field(2.0, le=10, description="The upper one")

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        if self.log_std_min >= self.log_std_max:
            raise ValueError("must have log_std_min below log_std_max")
        return self


class GreedyConfig(AlgorithmConfig):
    speed_actions_mps: Rising = Field(
        (0, 5, 8, 12, 15), description="The target speeds to choose from, where the action is one"
    )
    epsilon: Share = Field(0.3, description="Share of random actions at the start")
    epsilon_decay: Share = Field(0.99, description="Its factor for each finished episode")
    epsilon_min: Share = Field(0.02, description="Its floor")


class DQNConfig(GreedyConfig, ReplayConfig):
    max_neighbours: Neighbours = 0
    lstm_hidden: Encoder = 32
    hidden_dims: Hidden = (64, 32)
    train_freq: TrainFreq = 128
    learning_rate: Rate = Field(1e-3, description="Adam's rate")
    target_update_freq: PositiveCount = Field(100, description="Updates between target copies")
    tau: Number = Field(1.0, gt=0, le=1, description="Below 1, soft copies at this rate per update")
    double_q: bool = Field(True, description="The online network picks the target's action")


class QLearningConfig(GreedyConfig):
    bins: dict[str, Bins] = Field(
        {}, description="By feature: how many equal bins, or their edges in the feature's unit"
    )
    default_bins: BinCount = Field(6, description="For a feature that has no `bins`")
    learning_rate: Rate = Field(0.02, description="Step size for each row")
    final_lr_share: FinalShare = 0.0
    n_step: NStep = 1
    warmup_steps: Count = Field(0, description="Timesteps that the warm-up policy drives")
    use_experience_replay: bool = Field(False, description="Each update also replays a batch")
    batch_size: BatchSize = 64
    memory_size: MemorySize = 100_000

    def resolved(self, spec: WorldSpec) -> Self:
        features = self.features or tuple(spec.default_bins) or spec.default_features
        bins = {name: edges for name, edges in spec.default_bins.items() if name in features}
        return self.model_copy(update={"features": features, "bins": bins | self.bins})

    def _observer_options(self) -> dict[str, Any]:
        return {"one_hot": False}


class MAPPOConfig(NetworkConfig):
    lstm_hidden: Encoder = 32
    hidden_dims: Hidden = (64, 64)
    critic_hidden_dims: CriticHidden = None
    use_centralized_critic: bool = Field(True, description="False gives independent PPO")
    share_policy: bool = Field(True, description="False gives the cars of each arm their own actor")
    learning_rate_actor: ActorRate = 1e-3
    learning_rate_critic: CriticRate = 1e-3
    n_steps: PositiveCount = Field(16_384, le=1_000_000, description="Timesteps in a rollout")
    ppo_epochs: PositiveCount = Field(3, le=1000, description="Passes over it")
    batch_size: BatchSize = 1024
    num_mini_batch: PositiveCount | None = Field(
        None, description="Steps in each pass, in place of `batch_size`"
    )
    clip_param: Number = Field(0.2, gt=0, lt=1, description="How far a ratio may leave 1")
    gae_lambda: Share = Field(0.9, description="Trace decay for each decision")
    entropy_coef: Number = Field(0.0, ge=0, description="Weight of the entropy bonus")
    value_loss_coef: Number = Field(1.0, gt=0, description="Weight of the critic's loss")
    init_std: Number = Field(0.5, gt=0, description="Of the Gaussian, in action half-ranges")
    normalize_advantage: bool = Field(True, description="Over each rollout")
    normalize_values: bool = Field(True, description="The critic learns in units of recent returns")
    numpy_gradients: bool = Field(
        False,
        description="Work out the gradients in NumPy, which is faster for small networks with "
        "discrete actions on a CPU. Other networks, and subclasses of MAPPO, still use autograd.",
    )

    def _observer_options(self) -> dict[str, Any]:
        unseen = {"with_state": self.use_centralized_critic, "with_role": not self.share_policy}
        return super()._observer_options() | unseen


SECTIONS: dict[str, type[AlgorithmConfig]] = {
    "td3": TD3Config,
    "sac": SACConfig,
    "dqn": DQNConfig,
    "q_learning": QLearningConfig,
    "mappo": MAPPOConfig,
}
