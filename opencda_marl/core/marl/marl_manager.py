"""The configured algorithm with its features, for the trainer and for a caller's own loop."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from opencda_marl.config import Config, ConfigSource, resolve
from opencda_marl.config.limits import first_breach
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.teams import EVERYONE, ByTeam, joined_actions, team_views
from opencda_marl.contracts.world import Policy, Step, View
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm, Decision
from opencda_marl.core.marl.metrics import tag_update
from opencda_marl.core.marl.team_learners import (
    JointAlgorithm,
    TeamLearner,
    counted_update,
    update_each,
    with_team_suffix,
)
from opencda_marl.errors import ConfigError
from opencda_marl.support.seeding import Stream, derive_seed
from opencda_marl.worlds import world_spec


class JointDecision(NamedTuple):
    teams: Mapping[str, Decision]
    world_actions: np.ndarray  # of all agents, in the world's units


class MARLManager:
    """`config` is a preset name, a path or a mapping; `spec` describes a world of your own.

    `teams` holds a learner for each team. A world that declares no teams has the one team
    `EVERYONE`, whose algorithm is then the manager's `algorithm`.
    """

    algorithm: BaseAlgorithm

    def __init__(self, config: ConfigSource, spec: WorldSpec | None = None) -> None:
        self.config = resolve(config)
        self.spec = self.config.MARL.settings.narrowed(spec or world_spec(self.config.env))
        if breach := first_breach(self.config, self.spec):
            raise ConfigError(f"{'.'.join(breach[0])} {breach[1]}")
        self._kind, complete = self.config.kind, self.config.with_default_features(self.spec)
        if self.spec.teams:
            self.teams = {
                name: TeamLearner(_with_own_seed(complete, place), team.spec)
                for place, (name, team) in enumerate(self.spec.teams.items())
            }
            algorithms = {name: team.algorithm for name, team in self.teams.items()}
            self.algorithm = cast(BaseAlgorithm, JointAlgorithm(complete, algorithms))
        else:
            self.teams = {EVERYONE: TeamLearner(complete, self.spec)}
            self.algorithm = self.teams[EVERYONE].algorithm
        self.extractor = next(iter(self.teams.values())).extractor

    # All agents of all worlds at once

    def act(self, view: View) -> np.ndarray:
        """The policy as it is evaluated: without exploration, in the world's units."""
        return ByTeam(self.spec, self.teams).act(view)

    def skip_critic_state(self) -> None:
        """For a manager that only acts."""
        for team in self.teams.values():
            team.extractor.skip_critic_state()

    def explore(self, view: View, warmup_policy: Policy | None = None) -> JointDecision:
        warmups = (
            warmup_policy.teams if isinstance(warmup_policy, ByTeam) else {EVERYONE: warmup_policy}
        )
        decisions, actions = {}, {}
        for name, _, own in team_views(self.spec, view):
            decisions[name] = self.teams[name].make_decision(own, warmups.get(name))
            actions[name] = self.teams[name].spec.action.to_world(decisions[name].actions)
        return JointDecision(decisions, joined_actions(self.spec, view, actions))

    def record(self, decision: JointDecision, step: Step) -> None:
        for name, rows, final_view in team_views(self.spec, step.final_view):
            self.teams[name].record(decision.teams[name], step, rows, final_view)
        for team in self.teams.values():
            for _ in step.episodes:
                team.algorithm.end_episode()

    def learn(self) -> Iterator[dict[str, float]]:
        """Make every update that is due, and yield what each reports, by TensorBoard tag."""
        for name, team in self.teams.items():
            algorithm = team.algorithm
            for _ in range(algorithm.updates_due()):
                info, report = algorithm.get_training_info(), counted_update(algorithm)
                tagged = tag_update(report, info or {}, algorithm.tensorboard_tags)
                algorithm.require_finite(tagged)
                yield with_team_suffix(name, tagged)

    # One agent at a time

    def team_of(self, agent: Hashable) -> str:
        team = self._kind.codec.team_of(agent) if self.spec.teams else EVERYONE
        if team not in self.teams:
            raise ValueError(f"agent {agent!r} is in none of the teams {', '.join(self.teams)}")
        return team

    def select_action(
        self, multi_agent_obs: Mapping[Any, Any], ego_agent_id: Hashable, training: bool = True
    ) -> Any:
        """At the intersection, a target speed in km/h.

        `multi_agent_obs` maps each agent's id to its `vehicle_data` dict or an extracted vector.
        """
        team = self.teams[self.team_of(ego_agent_id)]
        if not team.extractor.layout.has_links:
            return team.algorithm.select_action(
                self._observe(multi_agent_obs, ego_agent_id), training
            )
        rows, (place,) = team.extractor.observe_with_others(multi_agent_obs, [ego_agent_id])
        return team.spec.action.to_public(team.algorithm.act(rows, explore=training)[place])

    def store_transition(
        self,
        obs: Mapping[Any, Any],
        ego_id: Hashable,
        action: Any,
        reward: float,
        next_obs: Mapping[Any, Any] | None,
        done: bool,
        truncated: bool = False,
        ticks: int | None = None,
        terms: Mapping[str, float] | None = None,
    ) -> None:
        """`done` means terminated, even if `truncated` too. `next_obs` may then lack the agent.

        `terms` holds the step's reward terms and costs by name. Only the costs must be given.
        """
        state, next_obs = self._observe(obs, ego_id), next_obs or {}
        next_state = state if done and ego_id not in next_obs else self._observe(next_obs, ego_id)
        self.teams[self.team_of(ego_id)].algorithm.observe_one(
            state, action, reward, next_state, done, truncated, ticks, ego_id, terms
        )

    def update(self) -> dict[str, float]:
        """Learn once and return the losses; nothing during warm-up."""
        return update_each({name: team.algorithm for name, team in self.teams.items()})

    def reset_episode(self) -> None:
        self.algorithm.reset_episode()

    def get_training_info(self) -> dict[str, Any]:
        return self.algorithm.get_training_info()

    def _observe(self, by_agent: Mapping[Any, Any], agent: Hashable) -> np.ndarray:
        if self.spec.teams:  # another team's observations may have another shape
            by_agent = {agent: by_agent[agent]} if agent in by_agent else {}
        return self.teams[self.team_of(agent)].extractor.observe_agent(by_agent, agent)


def _with_own_seed(config: Config, place: int) -> Config:
    return config.with_training(seed=derive_seed(config.training.seed, Stream.TEAMS, place))
