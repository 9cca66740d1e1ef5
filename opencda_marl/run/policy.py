"""A trained policy as Python callers hold it."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from opencda_marl.contracts.world import View
from opencda_marl.errors import InputError
from opencda_marl.run.trained import UserCode

if TYPE_CHECKING:
    from opencda_marl.core.marl.checkpoint_file import Checkpoint


class TrainedPolicy:
    """What `load` returns. It holds its weights, so a later change to the file leaves it alone."""

    def __init__(self, checkpoint: "Checkpoint", code: UserCode) -> None:
        from opencda_marl.core.marl.frozen.chain import frozen_manager

        self.checkpoint, self.code = checkpoint, code
        self._manager = frozen_manager(checkpoint, code.plugins)
        self.config, self._kind = self._manager.config, self._manager.config.kind
        self.spec = self._kind.spec  # now, while an environment passed as `env=` is at hand

    def predict(self, observation: Any) -> Any:
        """The best action, as the environment takes it. A dict by agent gives a dict."""
        if isinstance(observation, Mapping) and not self._kind.is_record(observation):
            return dict(zip(observation, self._actions(observation), strict=True))
        return self._actions({getattr(observation, "agent", None): observation})[0]

    def act(self, view: View) -> np.ndarray:
        """For all agents of a batched `World`, in that world's units."""
        return self._manager.act(view)

    def _actions(self, by_agent: Mapping[Hashable, Any]) -> list[Any]:
        if not by_agent:
            return []
        manager = self._manager
        try:
            seen = {agent: self._kind.from_env(agent, each) for agent, each in by_agent.items()}
            rows = manager.extractor.observe_agents(seen, seen)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"cannot act on this observation: {error}") from error
        actions = manager.algorithm.act(rows, explore=False)
        return self._kind.to_env(manager.spec.action.to_world(actions))

    def __repr__(self) -> str:
        return f"<TrainedPolicy {self.config.MARL.algorithm} for {self._kind.title}>"
