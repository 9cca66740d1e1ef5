"""A trained policy as Python callers hold it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from opencda_marl.contracts.world import View
from opencda_marl.errors import InputError
from opencda_marl.runs.python.trained import UserCode

if TYPE_CHECKING:
    from opencda_marl.storage.checkpoint_file import Checkpoint


class TrainedPolicy:
    """What `load` returns. It holds its weights, so a later change to the file leaves it alone."""

    def __init__(self, checkpoint: "Checkpoint", code: UserCode) -> None:
        from opencda_marl.core.marl.frozen.chain import frozen_manager

        self.checkpoint, self.code = checkpoint, code
        self._manager = frozen_manager(checkpoint, code.plugins)
        self.config, self._kind = self._manager.config, self._manager.config.kind
        self._codec = self._kind.codec  # now, while an environment passed as `env=` is at hand
        self.spec = self._codec.spec

    def predict(self, observation: Any, info: Any = None) -> Any:
        """The best action, as the environment takes it. A dict by agent gives a dict.

        Pass the environment's `info` too if it holds the action mask.
        """
        if (by_agent := self._codec.by_agent(observation)) is not None:
            return self._actions(by_agent, info)
        agent = getattr(observation, "agent", None)
        return self._actions({agent: observation}, {agent: info})[agent]

    def act(self, view: View) -> np.ndarray:
        """For all agents of a batched `World`, in that world's units."""
        return self._manager.act(view)

    def _actions(self, by_agent: Mapping[Hashable, Any], infos: Any) -> Any:
        actions = dict.fromkeys(by_agent)
        for team, agents, rows, places in self._observed(by_agent, infos):
            chosen = self._codec.to_env(self._manager.teams[team].act_on(rows)[places], team)
            actions.update(zip(agents, chosen, strict=True))
        return self._codec.joined(actions, by_agent, infos)

    def _observed(
        self, by_agent: Mapping[Hashable, Any], infos: Any
    ) -> Iterator[tuple[str, list[Hashable], np.ndarray, np.ndarray]]:
        """Each team's name, its agents, the scaled rows that they need, and their places."""
        teams: defaultdict[str, dict[Hashable, Any]] = defaultdict(dict)
        try:
            for agent, seen in by_agent.items():
                team = self._manager.team_of(agent)
                teams[team][agent] = self._codec.from_env(agent, seen, infos)
            for team, records in teams.items():
                extractor = self._manager.teams[team].extractor
                yield team, list(records), *extractor.observe_with_others(records, records)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"cannot act on this observation: {error}") from error

    def __repr__(self) -> str:
        return f"<TrainedPolicy {self.config.MARL.algorithm} for {self._kind.report.title}>"
