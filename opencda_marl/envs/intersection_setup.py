"""What the intersection's three environments share: their settings, world and observations."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from opencda_marl.config.conflicts import settle_conflicts
from opencda_marl.config.layers import Layer
from opencda_marl.config.messages import parsed
from opencda_marl.config.stack import Rank, Stack
from opencda_marl.contracts.kind import PolicyNeeds
from opencda_marl.contracts.observation.observer import Observer
from opencda_marl.contracts.spec import WEIGHT_SUFFIX, weight_features
from opencda_marl.errors import ConfigError
from opencda_marl.support.seeding import Stream, derive_seed
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.kind import Intersection
from opencda_marl.worlds.traffic.observation.dicts.vehicle_data import describe
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.spec import intersection_spec
from opencda_marl.worlds.traffic.world import IntersectionWorld


class Setup:
    """`owner` names the environment in errors, and `settings` are the keys of an `env` section."""

    def __init__(
        self,
        owner: str,
        settings: Mapping[str, Any],
        features: Sequence[str] | None,
        context_features: Sequence[str] | None,
        max_neighbours: int,
        links: bool = False,
    ) -> None:
        self.config = _checked(owner, settings, PolicyNeeds(features or (), context_features or ()))
        if self.config.second_policy:
            raise ConfigError(f"{owner} takes no second_policy; you choose each car's action")
        spec = intersection_spec(self.config)
        chosen = spec.default_features if features is None else features
        chosen = [
            *chosen,
            *(name for name in weight_features(spec.weight_ranges) if name not in chosen),
        ]
        context = spec.default_context_features if context_features is None else context_features
        self.observer = Observer(spec, chosen, context, max_neighbours, with_links=links)
        layout = self.observer.layout
        high = np.ones((1, layout.size), np.float32)
        layout.links(high)[:] = np.inf
        low = -high
        high[0, layout.ego_size :][:1] = max_neighbours
        self.observation_space = spaces.Box(low[0], high[0])
        self.speed_space = spaces.Box(0, spec.action.high[0] * spec.action.public_scale, (1,))
        self._weights = [
            t + WEIGHT_SUFFIX for t in {**spec.weight_ranges, **self.config.preference}
        ]
        self.seeds = np.random.default_rng()

    def reset(
        self, world: IntersectionWorld, seed: int | None, options: Mapping[str, Any] | None
    ) -> TrafficView:
        """With the option `test_episode`, `seed` is the `evaluation.seed` of that test."""
        episode = (options := options or {}).get("test_episode")
        if misspelt := [key for key in options if "episode" in key and key != "test_episode"]:
            raise ValueError(f"the option is test_episode, and not {misspelt[0]}")
        if episode is None:
            if seed is not None:
                self.seeds = np.random.default_rng(seed)
            world.first_episode = 0
            return world.reset(int(self.seeds.integers(2**63)) if seed is None else seed)
        if isinstance(episode, bool) or not isinstance(episode, int | np.integer) or episode < 0:
            raise ValueError(f"test_episode must be a whole number from 0; got {episode!r}")
        world.first_episode = int(episode)
        return world.reset(derive_seed(seed or 0, Stream.TEST))

    def describe(
        self, view: TrafficView, name_of: Callable[[int], Any]
    ) -> dict[Any, dict[str, Any]]:
        return describe(
            view, hazards=self.config.hazards.any, weights=self._weights, name_of=name_of
        )


def _checked(owner: str, settings: Mapping[str, Any], needs: PolicyNeeds) -> IntersectionConfig:
    """Check the settings like a config file's. Unless it is set, `cues` follows the features."""
    stack = Stack()
    stack.add(Layer.of({"env": settings}, owner), Rank.FILE)
    settle_conflicts(stack)
    kind = Intersection(parsed(IntersectionConfig, stack.values["env"], stack, ("env",)))
    for key, cause in kind.problems(trains=False, mix={}):
        raise ConfigError(f"{key} {cause}")
    if (unmet := kind.requirement(needs)) is None:
        # As in training, a map is played whole only if it has no single junction.
        implied = kind.implied_env(settings.keys(), trains=True, driver=None)
        implied.pop("study_network", None)  # so that counts need no SUMO unless it is asked for
        return _checked(owner, {**settings, **implied}, needs) if implied else kind.env
    if "cues" in settings:
        raise ConfigError(f"cues is {kind.env.cues}, but {unmet.needed_by} needs {unmet.value}")
    return _checked(owner, {**settings, "cues": unmet.value}, needs)
