"""MAPPO's section."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from opencda_marl.config.algorithms.base import NetworkConfig
from opencda_marl.config.algorithms.keys import (
    ActorRate,
    BatchSize,
    CriticHidden,
    CriticRate,
    Encoder,
    Hidden,
    Rate,
    Rising,
)
from opencda_marl.support.settings import (
    KeywordOrCode,
    Number,
    PositiveCount,
    Share,
)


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
    message_rounds: PositiveCount = Field(
        1,
        le=8,
        description="The number of times in a decision that the `talking` encoder passes messages "
        "between neighbours. Each round reaches one car further.",
    )
    cost_limits: dict[Annotated[str, KeywordOrCode], Annotated[Number, Field(gt=0)]] = Field(
        {},
        description="For terms of `env.costs`, the most that each may average in a trip, as in "
        "`{collision: 0.001}`. A Lagrange multiplier for each then sets its price.",
    )
    multiplier_rate: Rate = Field(
        0.05,
        description="The step of a Lagrange multiplier's logarithm at each update, when its cost "
        "is twice its limit.",
    )

    @property
    def encoding(self) -> dict[str, Any]:
        return super().encoding | {"rounds": self.message_rounds}

    @model_validator(mode="after")
    def _has_one_trunk_to_share(self) -> Self:
        if self.share_trunk and not self.share_policy:
            raise ValueError("cannot have share_trunk without share_policy")
        return self

    def _observer_options(self) -> dict[str, Any]:
        unseen = {"with_state": self.use_centralized_critic, "with_role": not self.share_policy}
        return super()._observer_options() | unseen | {"with_links": self.talks}
