"""Joins the extractor and the configured algorithm, for the trainer and for a caller's own loop."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from opencda_marl.config import Config, ConfigSource, resolve
from opencda_marl.config.limits import first_breach
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.teams import ByTeam, TeamView, team_views
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.contracts.world import Policy, Step, View
from opencda_marl.core.marl.algorithms import make_algorithm
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.extractor import ObservationExtractor
from opencda_marl.core.marl.team_learners import TeamLearners
from opencda_marl.errors import ConfigError
from opencda_marl.support.seeding import Stream, derive_seed
from opencda_marl.worlds import world_spec


class Decision(NamedTuple):
    agent_ids: np.ndarray
    observations: np.ndarray
    actions: np.ndarray  # in the learner's units
    world_actions: np.ndarray


class TeamDecision(Decision):
    """Its observations are in its parts."""

    parts: Mapping[str, Decision]


class MARLManager:
    """`config` is a preset name, a path or a mapping; `spec` describes a world of your own.

    In a world with teams, `teams` holds a manager for each, and this one passes the work on.
    """

    algorithm: BaseAlgorithm
    teams: dict[str, "MARLManager"]

    def __init__(self, config: ConfigSource, spec: WorldSpec | None = None) -> None:
        self.config = resolve(config)
        self.spec = self.config.MARL.settings.narrowed(spec or world_spec(self.config.env))
        if breach := first_breach(self.config, self.spec):
            raise ConfigError(f"{'.'.join(breach[0])} {breach[1]}")
        self.extractor = ObservationExtractor(self.config, self.spec)
        self._kind, complete = self.config.kind, self.extractor.config
        self.teams = {
            name: MARLManager(_with_own_seed(complete, place), team.spec)
            for place, (name, team) in enumerate(self.spec.teams.items())
        }
        if self.teams:
            self.algorithm = cast(BaseAlgorithm, TeamLearners(complete, self.teams))
        else:
            self.algorithm = make_algorithm(complete, self.extractor.layout, self.spec)

    # All agents of all worlds at once

    def act(self, view: View) -> np.ndarray:
        """The policy as it is evaluated: without exploration, in the world's units."""
        if self.teams:
            return ByTeam(self.spec, self.teams).act(view)
        actions = self.algorithm.act(self.extractor.observe(view), explore=False)
        return self.spec.action.to_world(actions)

    def skip_critic_state(self) -> None:
        """For a manager that only acts."""
        for manager in (self, *self.teams.values()):
            manager.extractor.skip_critic_state()

    def explore(self, view: View, warmup_policy: Policy | None = None) -> Decision:
        if self.teams:
            return self._explore_by_team(view, warmup_policy)
        observations = self.extractor.observe(view)
        if warmup_policy is not None and self.algorithm.warming_up:
            actions = self.spec.action.to_learner(warmup_policy.act(view))
        else:
            actions = self.algorithm.act(observations, explore=True)
        return Decision(view.agent_ids, observations, actions, self.spec.action.to_world(actions))

    def _explore_by_team(self, view: View, warmup_policy: Policy | None) -> Decision:
        warmups = warmup_policy.teams if isinstance(warmup_policy, ByTeam) else {}
        actions, parts = np.zeros((len(view.agent_ids), self.spec.action.size)), {}
        for name, own in team_views(self.spec, view):
            parts[name] = self.teams[name].explore(own, warmups.get(name))
            actions[own.members, : own.team.spec.action.size] = parts[name].world_actions
        decision = TeamDecision(view.agent_ids, actions[:, :0], actions, actions)
        decision.parts = parts
        return decision

    def record(self, decision: Decision, step: Step) -> None:
        if isinstance(decision, TeamDecision):
            for name, own in team_views(self.spec, step.final_view):
                self.teams[name].record(decision.parts[name], _of_team(step, own))
        else:
            self.algorithm.observe(self._transitions(decision, step))
        for _ in step.episodes:
            self.algorithm.end_episode()

    def _transitions(self, decision: Decision, step: Step) -> Transitions:
        return Transitions.build(
            agent_id=decision.agent_ids,
            observation=decision.observations,
            action=decision.actions,
            reward=step.reward if step.reward_by_tick is None else step.reward_by_tick,
            next_observation=self.extractor.observe(step.final_view),
            terminated=step.terminated,
            truncated=step.truncated,
            ticks=step.ticks,
            gamma=self.algorithm.gamma,
        )

    def update(self) -> dict[str, float]:
        """Learn once and return the losses; nothing during warm-up."""
        if self.teams:
            return self.algorithm.update()
        updates = self.algorithm.updates
        report = self.algorithm.update() or {}
        self.algorithm.updates = updates + bool(report)  # a user's algorithm need not count them
        return report

    # One agent at a time

    def team_of(self, agent: Hashable) -> str | None:
        """None where all agents share one policy."""
        if not self.teams:
            return None
        if (team := self._kind.codec.team_of(agent)) not in self.teams:
            raise ValueError(f"agent {agent!r} is in none of the teams {', '.join(self.teams)}")
        return team

    def select_action(
        self, multi_agent_obs: Mapping[Any, Any], ego_agent_id: Hashable, training: bool = True
    ) -> Any:
        """At the intersection, a target speed in km/h.

        `multi_agent_obs` maps each agent's id to its `vehicle_data` dict or an extracted vector.
        """
        if team := self.team_of(ego_agent_id):
            own = _only(multi_agent_obs, ego_agent_id)
            return self.teams[team].select_action(own, ego_agent_id, training)
        state = self.extractor.observe_agent(multi_agent_obs, ego_agent_id)
        return self.algorithm.select_action(state, training)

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
    ) -> None:
        """`done` means terminated, and wins over `truncated`. Then `next_obs` may lack it."""
        if team := self.team_of(ego_id):
            before, after = _only(obs, ego_id), _only(next_obs or {}, ego_id)
            self.teams[team].store_transition(
                before, ego_id, action, reward, after, done, truncated, ticks
            )
            return
        state = self.extractor.observe_agent(obs, ego_id)
        next_obs = next_obs or {}
        if done and ego_id not in next_obs:
            next_state = state
        else:
            next_state = self.extractor.observe_agent(next_obs, ego_id)
        self.algorithm.observe_one(
            state, action, reward, next_state, done, truncated, ticks, ego_id
        )

    def reset_episode(self) -> None:
        self.algorithm.reset_episode()

    def get_training_info(self) -> dict[str, Any]:
        return self.algorithm.get_training_info()


def _with_own_seed(config: Config, place: int) -> Config:
    return config.with_training(seed=derive_seed(config.training.seed, Stream.TEAMS, place))


def _of_team(step: Step, acted: TeamView) -> Step:
    """The rows of one team, for learning from."""
    rows = acted.members
    by_tick = None if step.reward_by_tick is None else step.reward_by_tick[rows]
    outcome = step.reward[rows], step.terminated[rows], step.truncated[rows], step.ticks[rows]
    return Step(*outcome, acted, acted, reward_by_tick=by_tick)


def _only(by_agent: Mapping[Any, Any], agent: Hashable) -> dict[Any, Any]:
    """Another team's observations may have another shape."""
    return {agent: by_agent[agent]} if agent in by_agent else {}
