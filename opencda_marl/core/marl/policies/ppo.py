"""The networks and policies of MAPPO."""

from typing import Any

from torch import Tensor, nn

from opencda_marl.config.algorithms import MAPPOConfig
from opencda_marl.contracts.spec import ActionKind, ActionSpec, WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.actors import ByRole, context_mlp, masked
from opencda_marl.core.marl.networks.choice_scorer import ChoiceScorer, ScorerValue
from opencda_marl.core.marl.networks.critics import TrunkValue, ValueNetwork
from opencda_marl.core.marl.networks.distributions import (
    CategoricalHead,
    ClippedGaussianHead,
    MergedChoicesHead,
)
from opencda_marl.core.marl.policies.action_maps import ActionMap, Relabelled, SpeedSteps
from opencda_marl.core.marl.policies.base import PolicyModule


class MAPPONetworks(nn.Module):
    def __init__(
        self, layout: ObservationLayout, action: ActionSpec, settings: MAPPOConfig, roles: int = 1
    ) -> None:
        super().__init__()
        self.layout = layout
        self.head = _head_for(layout, action, settings)
        width, hidden = settings.lstm_hidden, settings.hidden_dims
        actors = [_actor_for(layout, self.head.inputs, settings) for _ in range(roles)]
        self.actor = actors[0] if roles == 1 else ByRole(actors, layout)
        critic_dims = settings.critic_hidden_dims or hidden
        self.critic: TrunkValue | ValueNetwork
        if not settings.share_trunk:
            self.critic = ValueNetwork(layout, width, critic_dims, **settings.encoding)
        elif isinstance(self.actor, ChoiceScorer):
            self.critic = ScorerValue(layout, self.actor, critic_dims)
        else:
            self.critic = TrunkValue(layout, self.actor, critic_dims)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs of the `head`, and the values."""
        if isinstance(self.critic, TrunkValue):
            outputs, values = self.critic.with_actor(observations)
            return masked(outputs, observations, self.layout), values
        return self.actor_outputs(observations), self.critic(observations)

    def actor_outputs(self, observations: Tensor) -> Tensor:
        """The inputs of the `head` alone."""
        return masked(self.actor(observations), observations, self.layout)


class PPOPolicy(PolicyModule):
    def __init__(self, networks: MAPPONetworks, action_map: ActionMap) -> None:
        super().__init__(action_map)
        self.networks = networks

    def choose(self, observations: Tensor) -> Tensor:
        return self.networks.head.choose(self.networks.actor_outputs(observations), None)

    def head_actions(self, observations: Tensor, choices: Tensor) -> Tensor:
        """The choices, in the form in which the head gives their probability."""
        return choices


class SpeedStepsPolicy(PPOPolicy):
    action_map: SpeedSteps

    def forward(self, observations: Tensor) -> Tensor:
        """The mean action. Cars that each took their likeliest choice could all wait for ever."""
        head = self.networks.head
        assert isinstance(head, MergedChoicesHead)
        chances = head.chances(self.networks.actor_outputs(observations))
        mean = (chances * self.action_map.all_actions(observations)).sum(dim=1, keepdim=True)
        return mean.clamp(-1, 1)

    def head_actions(self, observations: Tensor, choices: Tensor) -> Tensor:
        """A mask of the choices that give the same action, as all braking does at rest."""
        actions = self.action_map.all_actions(observations)
        return actions == actions.gather(1, choices)


def ppo_policy(networks: MAPPONetworks, spec: WorldSpec, settings: MAPPOConfig) -> PPOPolicy:
    layout = networks.layout
    if settings.speed_changes_mps and layout.controlled is not None:
        steps = SpeedSteps(settings.speed_changes_mps, layout.controlled, spec)
        return SpeedStepsPolicy(networks, steps)
    if spec.relabelling and layout.labels:
        return PPOPolicy(networks, Relabelled(spec.relabelling, layout.labels))
    return PPOPolicy(networks, ActionMap())


def _actor_for(layout: ObservationLayout, outputs: int, settings: MAPPOConfig) -> Any:
    width, hidden = settings.lstm_hidden, settings.hidden_dims
    if settings.score_choices and layout.choices is not None:
        return ChoiceScorer(layout, outputs, width, hidden, **settings.encoding)
    return context_mlp(layout, width, hidden, outputs, **settings.encoding)


def _head_for(
    layout: ObservationLayout, action: ActionSpec, settings: MAPPOConfig
) -> CategoricalHead | ClippedGaussianHead:
    if settings.speed_changes_mps and layout.controlled is not None:
        return MergedChoicesHead(len(settings.speed_changes_mps))
    if action.kind is ActionKind.DISCRETE:
        return CategoricalHead(action.choices)
    return ClippedGaussianHead(action.size, settings.init_std)
