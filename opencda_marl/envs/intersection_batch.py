"""`IntersectionEnv` for many worlds at once, with arrays in place of dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.contracts.formats import grouped
from opencda_marl.contracts.world import summarise
from opencda_marl.envs.intersection_setup import Setup
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.world import IntersectionWorld


class BatchedIntersectionEnv:
    """Each array has a row for each live car of all worlds. Actions are target speeds in km/h.

    A world starts its next episode by itself, and may have no cars for a while.
    """

    def __init__(
        self,
        num_worlds: int = 256,
        *,
        features: Sequence[str] | None = None,
        context_features: Sequence[str] | None = None,
        max_neighbours: int = 5,
        links: bool = False,
        **settings: Any,
    ) -> None:
        settings |= {"num_worlds": num_worlds}
        self._setup = Setup(
            type(self).__name__, settings, features, context_features, max_neighbours, links
        )
        self._world = IntersectionWorld(self._setup.config)
        self.num_worlds = self._world.num_worlds
        self.single_observation_space = self._setup.observation_space
        self.single_action_space = self._setup.speed_space
        self.agents = np.zeros(0, np.int64)  # the id of each row's car, which lasts for its trip
        self.worlds = np.zeros(0, np.int64)  # the world of each row

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With `options={"test_episode": N}`, the worlds play the test's episodes from N on."""
        return self._show(self._setup.reset(self._world, seed, options)), {}

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """The observations are of the next `agents`. All else has a row for each car that acted.

        The info has those cars' `agents`, `final_observations` and reward `terms`, and the
        metrics of the `episodes` that ended, by their index.
        """
        speeds, spec = np.asarray(actions, np.float64), self._world.spec
        if speeds.shape not in (self.agents.shape, (*self.agents.shape, 1)):
            raise ValueError(
                f"give one action for each of {len(self.agents)} agents; got shape {speeds.shape}"
            )
        step = self._world.step(speeds.reshape(-1, 1) / spec.action.public_scale)
        info = {
            "agents": self.agents,
            "final_observations": self._setup.observer.observe(step.final_view),
            "terms": dict(zip(spec.reward_terms, np.asarray(step.terms).T, strict=True)),
            "episodes": {each.index: grouped(summarise(spec, [each])) for each in step.episodes},
        }
        return self._show(step.view), step.reward, step.terminated, step.truncated, info

    def vehicle_data(self, world: int) -> dict[int, dict[str, Any]]:
        """A dict for each car of one world, by its id."""
        if not 0 <= world < self.num_worlds:
            raise ValueError(f"the worlds are 0 to {self.num_worlds - 1}; got {world}")
        if not (own := self.worlds == world).any():
            return {}
        return self._setup.describe(self._view.only(own), int)

    def close(self) -> None:
        self._world.close()

    def _show(self, view: Any) -> np.ndarray:
        self._view: TrafficView = view
        self.agents, self.worlds = view.agent_ids, self._world.driving[0]
        return self._setup.observer.observe(view)
