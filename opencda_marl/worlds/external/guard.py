"""Stops a run at the first bad number from someone else's world, and names the world."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.world import Policy, Step, View, World
from opencda_marl.errors import ConfigError, InputError, RunError
from opencda_marl.support.plugins import describe_failure


class GuardedWorld(World):
    def __init__(self, world: World, name: str) -> None:
        if not isinstance(getattr(world, "spec", None), WorldSpec):
            raise ConfigError(f"{name} must set self.spec to a WorldSpec")
        self.spec, self.num_worlds = world.spec, world.num_worlds
        self.resumes_exactly = world.resumes_exactly
        self._world, self._name = world, name
        self._rows = 0

    @property
    def unwrapped(self) -> World:
        return self._world

    def reset(self, seed: int) -> View:
        self._world.first_episode = self.first_episode
        return self._next(self._world.reset(seed))

    def step(self, actions: np.ndarray) -> Step:
        step = self._world.step(actions)
        for field in ("reward", "terminated", "truncated", "ticks"):
            self._require(field, getattr(step, field), (self._rows,))
        self._require("final_view.agent_ids", step.final_view.agent_ids, (self._rows,))
        self._inspect(step.final_view)
        self._next(step.view)
        return step

    def state_dict(self) -> dict[str, Any]:
        return self._world.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> View:
        view = self._world.load_state_dict(state)
        self.resumes_exactly = self._world.resumes_exactly
        return self._next(view)

    def warmup_policy(self) -> Policy | None:
        return self._world.warmup_policy()

    def close(self) -> None:
        self._world.close()

    def _next(self, view: View) -> View:
        self._rows = len(view.agent_ids)
        self._inspect(view)
        return view

    def _inspect(self, view: View) -> None:
        for name, feature in self.spec.features.items():
            self._require(name, view.feature(name), (len(view.agent_ids), feature.width))

    def _require(self, what: str, values: np.ndarray, shape: tuple[int, ...]) -> None:
        if np.shape(values) != shape:
            raise RunError(
                f"{self._name} gave its {what} the shape {np.shape(values)}, not {shape}"
            )
        if not np.isfinite(values).all():
            found = "NaN" if np.isnan(values).any() else "infinity"
            raise RunError(f"{self._name} gave {found} in its {what}")


@contextmanager
def opening(name: str) -> Iterator[None]:
    """Turns a failure of someone else's world into a config error that names the world."""
    try:
        yield
    except InputError:
        raise
    except RunError as error:  # it names the world already
        raise ConfigError(str(error)) from error
    except Exception as error:  # someone else's constructor can fail in any way
        raise ConfigError(f"cannot open {name}: {describe_failure(error)}") from error
