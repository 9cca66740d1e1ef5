"""Battalion policies in the `.pt` format of the wargames_training project."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from opencda_marl.core.marl.frozen.inputs import as_rows
from opencda_marl.core.marl.networks.seeding import seeded_torch
from opencda_marl.errors import CheckpointError
from opencda_marl.storage.checkpoint_file import require_same_shapes
from opencda_marl.support.plugins import describe_failure


class MAPPOPolicy(nn.Module):
    """Its parameters have the names that the format gives them. Its actions are not clipped."""

    def __init__(
        self,
        obs_dim: int,
        action_dim: int,
        state_dim: int,
        n_agents: int = 1,
        share_parameters: bool = True,
        actor_hidden_sizes: Sequence[int] = (128, 64),
        critic_hidden_sizes: Sequence[int] = (128, 64),
    ) -> None:
        super().__init__()
        self.obs_dim, self.action_dim, self.state_dim = obs_dim, action_dim, state_dim
        self.n_agents, self.share_parameters = n_agents, share_parameters
        self.source: Path | None = None
        if share_parameters:
            self.actor = _Actor(obs_dim, actor_hidden_sizes, action_dim)
        else:
            actors = (_Actor(obs_dim, actor_hidden_sizes, action_dim) for _ in range(n_agents))
            self.actors = nn.ModuleList(actors)
        self.critic = _Critic(state_dim, critic_hidden_sizes)

    @torch.no_grad()
    def act(
        self, obs: Any, agent_idx: int = 0, deterministic: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Actions and their log-probabilities, for one observation or a batch."""
        rows, batch = as_rows(obs, self.obs_dim)
        actor = self.actor if self.share_parameters else self.actors[agent_idx]
        choice: Normal = actor(torch.from_numpy(rows))
        actions = choice.mean if deterministic else choice.sample()
        return actions.reshape(*batch, -1), choice.log_prob(actions).sum(dim=1).reshape(batch)

    def get_value(self, state: Tensor) -> Tensor:
        return self.critic(state)


class _Actor(nn.Module):
    def __init__(self, inputs: int, hidden: Sequence[int], actions: int) -> None:
        super().__init__()
        self.trunk = _trunk(inputs, hidden)
        self.action_mean = nn.Linear(hidden[-1], actions)
        self.log_std = nn.Parameter(torch.zeros(actions))

    def forward(self, rows: Tensor) -> Normal:
        return Normal(self.action_mean(self.trunk(rows)), self.log_std.exp(), validate_args=False)


class _Critic(nn.Module):
    def __init__(self, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.trunk = _trunk(inputs, hidden)
        self.value_head = nn.Linear(hidden[-1], 1)

    def forward(self, state: Tensor) -> Tensor:
        return self.value_head(self.trunk(state)).squeeze(-1)


def _trunk(inputs: int, hidden: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for fan_in, width in pairwise([inputs, *hidden]):
        layers += [nn.Linear(fan_in, width), nn.LayerNorm(width), nn.Tanh()]
    return nn.Sequential(*layers)


def read_foreign_mappo(content: Any, path: Path, n_agents: int | None) -> MAPPOPolicy:
    """Every size comes from the tensors. A shared actor suits any `n_agents`."""
    try:
        weights = content.get("policy_state_dict") or content.get("state_dict") or content
        actors = {found[0] for name in weights if (found := re.match(r"actors\.\d+", name))}
        first = "actors.0" if actors else "actor"
        obs_dim, *actor_hidden = layer_sizes(weights, f"{first}.trunk", stride=3)
        state_dim, *critic_hidden = layer_sizes(weights, "critic.trunk", stride=3)
        sizes = obs_dim, len(weights[f"{first}.action_mean.bias"]), state_dim
        with seeded_torch(0):  # leaves the caller's generator as it was
            policy = MAPPOPolicy(
                *sizes, len(actors) or n_agents or 1, not actors, actor_hidden, critic_hidden
            )
        require_same_shapes(weights, policy.state_dict())
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        cause = describe_failure(error)
        raise CheckpointError(f"{path} is not a MAPPO battalion policy: {cause}") from error
    policy.load_state_dict(weights)
    policy.source = path
    return policy


def layer_sizes(weights: dict[str, Tensor], prefix: str, stride: int) -> list[int]:
    """The widths of the input and of each layer. Every `stride`-th module is a linear layer."""
    sizes = [weights[f"{prefix}.0.weight"].shape[1]]
    while (name := f"{prefix}.{stride * (len(sizes) - 1)}.weight") in weights:
        sizes.append(len(weights[name]))
    return sizes
