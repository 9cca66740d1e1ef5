"""The learners of all teams, as the one learner that the trainer and a checkpoint know."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from opencda_marl.config import Config
from opencda_marl.core.marl.metrics import tag_update
from opencda_marl.storage.checkpoint_file import Checkpoint

if TYPE_CHECKING:
    from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm


class Member(Protocol):
    """A team's manager."""

    algorithm: "BaseAlgorithm"

    def update(self) -> dict[str, float]: ...


class TeamLearners:
    """Timesteps and updates are the teams' sums. Each team learns when its own update is due."""

    def __init__(self, config: Config, teams: Mapping[str, Member]) -> None:
        self.config, self._teams = config, teams
        self._learners = {name: team.algorithm for name, team in teams.items()}
        self._first = next(iter(self._learners.values()))
        self.device, self.precision = self._first.device, self._first.precision
        self.require_finite = self._first.require_finite
        self.tensorboard_tags: dict[str, str] = {}
        self._due = dict.fromkeys(teams, 0)

    @property
    def timesteps(self) -> int:
        return sum(learner.timesteps for learner in self._learners.values())

    @property
    def updates(self) -> int:
        return sum(learner.updates for learner in self._learners.values())

    @property
    def episodes(self) -> int:
        return self._first.episodes

    @property
    def progress(self) -> float:
        return max(learner.progress for learner in self._learners.values())

    @progress.setter
    def progress(self, share: float) -> None:
        for learner in self._learners.values():
            learner.progress = share

    def updates_due(self) -> int:
        self._due = {name: learner.updates_due() for name, learner in self._learners.items()}
        return max(self._due.values())

    def update(self) -> dict[str, float]:
        """By TensorBoard tag, which ends in the team. Unless asked what is due, all teams learn."""
        report: dict[str, float] = {}
        for name in [name for name, due in self._due.items() if due] or self._teams:
            learner, self._due[name] = self._learners[name], max(self._due[name] - 1, 0)
            info = learner.get_training_info() or {}
            if own := self._teams[name].update():
                tagged = tag_update(own, info, learner.tensorboard_tags)
                report |= {f"{tag}/{name}": value for tag, value in tagged.items()}
        self.tensorboard_tags |= {tag: tag for tag in report}
        return report

    def end_episode(self) -> None:
        for learner in self._learners.values():
            learner.end_episode()

    def reset_episode(self) -> None:
        for learner in self._learners.values():
            learner.reset_episode()

    def get_training_info(self) -> dict[str, Any]:
        teams = {name: learner.get_training_info() for name, learner in self._learners.items()}
        counts = {"timesteps": self.timesteps, "updates": self.updates, "episodes": self.episodes}
        return {"algorithm": self.config.MARL.algorithm, **counts, "teams": teams}

    def saved_policy(self) -> dict[str, Any]:
        return {"teams": {name: learner.saved_policy() for name, learner in self._learners.items()}}

    def load_policy(self, saved: Mapping[str, Any]) -> None:
        stored = saved.get("teams", {})
        if stored.keys() != self._learners.keys():
            has = f"the teams {', '.join(stored)}" if stored else "one policy for all agents"
            raise ValueError(f"it has {has}, and here the teams are {', '.join(self._learners)}")
        for name, learner in self._learners.items():
            learner.load_policy(stored[name])

    def state_dict(self) -> dict[str, Any]:
        return {"teams": {name: learner.state_dict() for name, learner in self._learners.items()}}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, learner in self._learners.items():
            learner.load_state_dict(state["teams"][name])

    def save(self, path: str | Path) -> None:
        Checkpoint.of(self).write(Path(path))

    def load(self, path: str | Path) -> None:
        Checkpoint.read(Path(path)).restore(self)
