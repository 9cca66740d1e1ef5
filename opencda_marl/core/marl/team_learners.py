"""One team's features and algorithm, and the algorithms of several teams as one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from opencda_marl.config import Config
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.teams import Rows
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.contracts.world import Policy, Step, View
from opencda_marl.core.marl.algorithms import make_algorithm
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm, Decision
from opencda_marl.core.marl.extractor import ObservationExtractor
from opencda_marl.errors import RunError
from opencda_marl.storage.checkpoint_file import Checkpoint


class TeamLearner:
    """It observes, acts and learns for the agents that share one policy."""

    def __init__(self, config: Config, spec: WorldSpec) -> None:
        self.spec = config.MARL.settings.narrowed(spec)
        self.extractor = ObservationExtractor(config, self.spec)
        self.algorithm = make_algorithm(self.extractor.config, self.extractor.layout, self.spec)

    def act(self, view: View) -> np.ndarray:
        return self.act_on(self.extractor.observe(view))

    def act_on(self, observations: np.ndarray) -> np.ndarray:
        """Without exploration, in the world's units."""
        return self.spec.action.to_world(self.algorithm.act(observations, explore=False))

    def make_decision(self, view: View, warmup_policy: Policy | None) -> Decision:
        observations = self.extractor.observe(view)
        if warmup_policy is not None and self.algorithm.warming_up:
            return Decision(observations, self.spec.action.to_learner(warmup_policy.act(view)))
        return self.algorithm.make_decision(observations)

    def record(self, decision: Decision, step: Step, rows: Rows, final_view: View) -> None:
        """`rows` are this team's in the step, and `final_view` is its part of the step's."""
        reward = step.reward if step.reward_by_tick is None else step.reward_by_tick
        transitions = Transitions.build(
            agent_id=final_view.agent_ids,
            observation=decision.observations,
            action=decision.actions,
            reward=reward[rows],
            next_observation=self.extractor.observe(final_view),
            terminated=step.terminated[rows],
            truncated=step.truncated[rows],
            ticks=step.ticks[rows],
            gamma=self.algorithm.gamma,
            terms=None if step.terms is None else step.terms[rows],
        )
        self.algorithm.observe(transitions, decision)


class JointAlgorithm:
    """The algorithms of several teams as one, with summed counts and nested state."""

    def __init__(self, config: Config, teams: Mapping[str, BaseAlgorithm]) -> None:
        self.config, self.teams = config, teams
        self._first = next(iter(teams.values()))
        self.device, self.precision = self._first.device, self._first.precision

    @property
    def timesteps(self) -> int:
        return sum(algorithm.timesteps for algorithm in self.teams.values())

    @property
    def updates(self) -> int:
        return sum(algorithm.updates for algorithm in self.teams.values())

    @property
    def episodes(self) -> int:
        return self._first.episodes

    @property
    def progress(self) -> float:
        return self._first.progress

    @progress.setter
    def progress(self, share: float) -> None:
        for algorithm in self.teams.values():
            algorithm.progress = share

    def update(self) -> dict[str, float]:
        return update_each(self.teams)

    def reset_episode(self) -> None:
        for algorithm in self.teams.values():
            algorithm.reset_episode()

    def get_training_info(self) -> dict[str, Any]:
        teams = {name: algorithm.get_training_info() for name, algorithm in self.teams.items()}
        counts = {"timesteps": self.timesteps, "updates": self.updates, "episodes": self.episodes}
        return {"algorithm": self.config.MARL.algorithm, **counts, "teams": teams}

    def saved_policy(self) -> dict[str, Any]:
        return {"teams": {name: algorithm.saved_policy() for name, algorithm in self.teams.items()}}

    def load_policy(self, saved: Mapping[str, Any]) -> None:
        stored = saved.get("teams", {})
        if stored.keys() != self.teams.keys():
            has = f"the teams {', '.join(stored)}" if stored else "one policy for all agents"
            raise ValueError(f"it has {has}, and here the teams are {', '.join(self.teams)}")
        for name, algorithm in self.teams.items():
            algorithm.load_policy(stored[name])

    def state_dict(self) -> dict[str, Any]:
        return {"teams": {name: algorithm.state_dict() for name, algorithm in self.teams.items()}}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, algorithm in self.teams.items():
            algorithm.load_state_dict(state["teams"][name])

    def save(self, path: str | Path) -> None:
        Checkpoint.of(self).write(Path(path))

    def load(self, path: str | Path) -> None:
        Checkpoint.read(Path(path)).restore(self)


def counted_update(algorithm: BaseAlgorithm) -> dict[str, float]:
    """A user's algorithm need not count its updates."""
    updates, report = algorithm.updates, algorithm.update() or {}
    if not isinstance(report, dict):
        raise RunError(f"update() must return a dict; got a {type(report).__name__}")
    algorithm.updates = updates + bool(report)
    return report


def update_each(teams: Mapping[str, BaseAlgorithm]) -> dict[str, float]:
    report: dict[str, float] = {}
    for name, algorithm in teams.items():
        report |= with_team_suffix(name, counted_update(algorithm))
    return report


def with_team_suffix(team: str, report: Mapping[str, float]) -> dict[str, float]:
    return {f"{key}/{team}" if team else key: value for key, value in report.items()}
