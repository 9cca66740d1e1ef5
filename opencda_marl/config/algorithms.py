"""The `MARL.<algorithm>` sections. They live apart from the algorithms so as not to load torch."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from opencda_marl.contracts.observation.observer import Observer
from opencda_marl.contracts.sections import NearbyConfig
from opencda_marl.contracts.spec import Feature, WorldSpec
from opencda_marl.support.plugins import is_reference
from opencda_marl.support.settings import (
    AnyCase,
    Count,
    KeywordOrCode,
    Number,
    PositiveCount,
    Section,
    Share,
)

ENCODERS = ("lstm", "gru", "max_pool", "attention")


def _known_encoder(name: str) -> str:
    if name not in ENCODERS and not is_reference(name):
        raise ValueError(f"must be {', '.join(ENCODERS)} or file.py:Class")
    return name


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
ActorRate = Annotated[Rate, Field(description="The initial Adam learning rate of the actor.")]
CriticRate = Annotated[
    Rate,
    Field(description="The initial Adam learning rate of the critic and of its neighbour encoder."),
]
FinalShare = Annotated[
    Share,
    Field(
        description="The share of each initial learning rate that is left at the end of the "
        "training budget. Rates fall linearly, and 1 keeps them constant."
    ),
]
Neighbours = Annotated[
    Count,
    Field(
        le=12,
        description="The largest number of neighbours that an agent sees; 0 turns the neighbour "
        "encoder off.",
    ),
]
Encoder = Annotated[
    Width,
    Field(description="The hidden size of the neighbour encoder, of whichever kind."),
]
Hidden = Annotated[
    Layers,
    Field(description="The widths of the hidden layers of the actor, or of DQN's Q-network."),
]
CriticHidden = Annotated[
    Layers | None,
    Field(
        description="The widths of the hidden layers of each critic; null means the same as "
        "`hidden_dims`."
    ),
]
TrainFreq = Annotated[
    PositiveCount, Field(description="The number of timesteps that are collected for each update.")
]
BatchSize = Annotated[
    PositiveCount, Field(le=65_536, description="The number of transitions in a minibatch.")
]
MemorySize = Annotated[
    PositiveCount,
    Field(le=10_000_000, description="The capacity of the replay buffer, in transitions."),
]
NStep = Annotated[
    PositiveCount,
    Field(
        le=100,
        description="The number of decisions whose rewards are summed before the TD target "
        "bootstraps.",
    ),
]


class AlgorithmConfig(Section):
    features: Names | None = Field(
        None,
        description="The names of the features that make up an agent's own observation; null "
        "means the world's default list.",
    )
    gamma: Share = Field(
        0.99,
        description="The discount factor for each simulator tick, not for each decision. At 5 "
        "ticks to a decision, 0.99 is about 0.95 for each decision.",
    )
    min_action: Number | None = Field(
        None,
        description="The lowest value that the policy may give each entry of a continuous action, "
        "in km/h at the intersection; null means the world's own limit.",
    )
    max_action: Number | None = Field(
        None,
        description="The highest value that the policy may give each entry of a continuous "
        "action, in km/h at the intersection; null means the world's own limit.",
    )
    nearby: NearbyConfig | None = Field(
        None,
        description="A section that changes the size and ranges of the intersection's "
        "`nearby_vehicles` feature; null keeps the feature's default shape.",
    )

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
    context_features: Names | None = Field(
        None,
        description="The names of the context features that describe each neighbour; null means "
        "the world's default list.",
    )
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
    lstm_layers: PositiveCount = Field(
        1, le=8, description="The number of stacked recurrent layers in the neighbour encoder."
    )
    encoder: Annotated[str, KeywordOrCode, AfterValidator(_known_encoder)] = Field(
        "lstm",
        description="The network that summarises a car's neighbours: `lstm`, `gru`, `max_pool`, "
        "`attention`, or your own as `file.py:Class`.",
    )
    pool_hidden: Count = Field(
        0,
        le=8192,
        description="The width of a `max_pool` encoder that reads every neighbour, beside the "
        "main encoder; 0 for none.",
    )
    encoded_neighbours: PositiveCount | None = Field(
        None,
        le=12,
        description="The number of nearest neighbours that the main encoder reads; null means all. "
        "A wide LSTM is slow, so it can leave the others to `pool_hidden`.",
    )
    fused_lstm: bool = Field(
        False,
        description="Whether a one-layer LSTM computes its gates in one kernel, which is faster on "
        "a CPU in float32. The results differ from torch's by up to 1e-4.",
    )
    hidden_dims: Hidden = (512, 256)
    final_lr_share: FinalShare = 0.0
    optimiser: Annotated[Literal["adam", "muon"], AnyCase] = Field(
        "adam",
        description="The rule that turns gradients into steps: `adam`, or `muon`, which steps "
        "equally far along every direction of a hidden layer's gradient.",
    )
    max_grad_norm: Number = Field(
        1.0,
        gt=0,
        description="The largest gradient norm in an optimiser step. A larger gradient is scaled "
        "down to this norm.",
    )

    @property
    def encoding(self) -> dict[str, Any]:
        return {
            "layers": self.lstm_layers,
            "kind": self.encoder,
            "fused": self.fused_lstm,
            "pool_size": self.pool_hidden,
            "nearest": self.encoded_neighbours,
        }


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
        features = self.features or tuple(spec.default_bins) or spec.default_features
        context = self.context_features
        if self.max_neighbours:
            context = context or tuple(spec.default_context_bins) or None
        defaults = {**spec.default_bins, **spec.default_context_bins}
        bins = {name: defaults[name] for name in (*features, *(context or ())) if name in defaults}
        chosen = {"features": features, "context_features": context, "bins": bins | self.bins}
        return self.model_copy(update=chosen)

    def _observer_options(self) -> dict[str, Any]:
        return super()._observer_options() | {"one_hot": False}


class MAPPOConfig(NetworkConfig):
    lstm_hidden: Encoder = 32
    hidden_dims: Hidden = (64, 64)
    critic_hidden_dims: CriticHidden = None
    use_centralized_critic: bool = Field(
        True,
        description="Whether the critic sees the state of the whole world as well as the agent's "
        "observation. False gives independent PPO.",
    )
    share_policy: bool = Field(
        True,
        description="Whether all agents share one actor. False gives the cars from each arm their "
        "own actor, and works only at the intersection.",
    )
    learning_rate_actor: ActorRate = 1e-3
    learning_rate_critic: CriticRate = 1e-3
    n_steps: PositiveCount = Field(
        16_384,
        le=1_000_000,
        description="The number of timesteps in a rollout, counted over all agents and worlds.",
    )
    ppo_epochs: PositiveCount = Field(
        3, le=1000, description="The number of passes that an update makes over each rollout."
    )
    batch_size: BatchSize = 1024
    num_mini_batch: PositiveCount | None = Field(
        None,
        description="The number of minibatches in each pass over a rollout. Null splits the "
        "rollout evenly into minibatches of at most `batch_size` transitions.",
    )
    clip_param: Number = Field(
        0.2,
        gt=0,
        lt=1,
        description="PPO's clipping range: the objective clips the probability ratio to 1 plus or "
        "minus this value.",
    )
    gae_lambda: Share = Field(
        0.9,
        description="The lambda of generalised advantage estimation, applied once for each "
        "decision.",
    )
    entropy_coef: Number = Field(
        0.0, ge=0, description="The weight of the entropy bonus in the actor's loss."
    )
    value_loss_coef: Number = Field(
        1.0, gt=0, description="The factor by which the critic's loss is multiplied."
    )
    init_std: Number = Field(
        0.5,
        gt=0,
        description="The initial standard deviation of the Gaussian policy for continuous "
        "actions, on the action scale of -1 to 1.",
    )
    normalize_advantage: bool = Field(
        True,
        description="Whether each rollout's advantages are standardised to a mean of 0 and a "
        "standard deviation of 1.",
    )
    normalize_values: bool = Field(
        True,
        description="Whether the critic's targets are standardised by the running mean and "
        "standard deviation of recent returns.",
    )
    share_trunk: bool = Field(
        False,
        description="Whether the critic reads the actor's last hidden layer in place of having an "
        "encoder of its own, which halves the cost. Both then learn at `learning_rate_actor`.",
    )
    update_share: Number = Field(
        1.0,
        gt=0,
        le=1,
        description="The share of a rollout that each pass learns from. Rows are drawn by the "
        "size of their advantage, and weighted so that the gradient stays unbiased.",
    )
    speed_changes_mps: Rising | None = Field(
        None,
        description="At the intersection, the amounts by which the target speed may differ from "
        "the car's speed. The policy picks one of them. Null gives a Gaussian over target speeds.",
    )
    score_choices: bool = Field(
        False,
        description="Whether one shared network scores each choice from that choice's own "
        "features. It applies where a world has such features, as the campaign has for objectives.",
    )

    @model_validator(mode="after")
    def _has_one_trunk_to_share(self) -> Self:
        if self.share_trunk and not self.share_policy:
            raise ValueError("cannot have share_trunk without share_policy")
        return self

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
