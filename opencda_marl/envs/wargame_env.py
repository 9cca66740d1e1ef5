"""What the Gymnasium and PettingZoo environments of both wargames share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from opencda_marl.contracts.spec import ActionKind, ActionSpec
from opencda_marl.worlds.wargames.common.engine.records import DRAWN, ONGOING, WINNERS
from opencda_marl.worlds.wargames.common.field import Field
from opencda_marl.worlds.wargames.common.replay.picture import picture

METADATA = {"render_modes": ["rgb_array"], "render_fps": 30}
ONLY_WORLD = np.zeros(1, np.int64)


def box(low: Sequence[float]) -> spaces.Box:
    return spaces.Box(np.array(low, np.float32), np.ones(len(low), np.float32))


class SingleGame:
    """A field of one world. Unlike a `World`, it stays as it is when its game is over."""

    def __init__(self, field: Field, script: str, render_mode: str | None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode must be 'rgb_array' or None; got {render_mode!r}")
        self.field, self.render_mode = field, render_mode
        self._script, self._begun = script, False

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._require_begun()
        return self._picture()

    def _picture(self) -> np.ndarray:
        return picture(self.field.units[0], self.field.terrain[0], self.field.rules)

    def _begin(self, rng: np.random.Generator) -> None:
        self.field.deploy(ONLY_WORLD, ONLY_WORLD, int(rng.integers(2**63)), [self._script])
        self._begun = True

    def _require_begun(self) -> None:
        if not self._begun:
            raise RuntimeError("call reset() first")

    def _require_ongoing(self) -> None:
        self._require_begun()
        if self._over:
            raise RuntimeError("the game is over; call reset() to begin another")

    @property
    def _over(self) -> bool:
        return bool(self.field.battles["outcome"][0] != ONGOING)

    @property
    def _out_of_time(self) -> bool:
        """Whether a battle was drawn with both sides still on the field."""
        return bool(self.field.battles["outcome"][0] == DRAWN and self.field.units["alive"].any())

    def _info(self) -> dict[str, Any]:
        battle = self.field.battles[0]
        winner = {"winner": WINNERS[battle["outcome"]]} if self._over else {}
        return {"step_count": int(battle["tick"]), **winner}


class WargameParallelEnv(SingleGame, ParallelEnv, ABC):
    """A subclass knows its agents by their places in `possible_agents`."""

    def _add_agents(self, names: list[str], action: ActionSpec, observations: spaces.Box) -> None:
        self.possible_agents, self.agents = names, list[str]()
        self._places = {agent: place for place, agent in enumerate(names)}
        self._action, self._rng = action, np.random.default_rng()
        self.observation_spaces = {
            agent: spaces.Box(observations.low, observations.high) for agent in names
        }
        discrete = action.kind is ActionKind.DISCRETE
        self.action_spaces = {
            agent: spaces.Discrete(action.choices[0]) if discrete else box(action.low)
            for agent in names
        }

    @abstractmethod
    def _observe(self, places: list[int]) -> np.ndarray:
        """A row for each of these agents."""

    @abstractmethod
    def _play(self, places: list[int], actions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Play one step, and return these agents' rewards, terminations and truncations."""

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[self._known(agent)]

    def reset(
        self, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, dict]]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._begin(self._rng)
        self.agents = list(self.possible_agents)
        seen = self._observe([*self._places.values()])
        return dict(zip(self.agents, seen, strict=True)), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """An action for a battalion that has left the field is ignored."""
        self._require_ongoing()
        for agent in actions:
            self._known(agent)
        acted, places = self.agents, [self._places[agent] for agent in self.agents]
        rewards, terminated, truncated = (
            dict(zip(acted, column.tolist(), strict=True))
            for column in self._play(places, self._checked(actions))
        )
        self.agents = [agent for agent in acted if not (terminated[agent] or truncated[agent])]
        seen, info = dict(zip(acted, self._observe(places), strict=True)), self._info()
        return seen, rewards, terminated, truncated, {agent: info.copy() for agent in acted}

    def _known(self, agent: str) -> str:
        if agent not in self._places:
            raise ValueError(f"unknown agent {agent!r}; there are {', '.join(self._places)}")
        return agent

    def _checked(self, actions: Mapping[str, Any]) -> np.ndarray:
        """Check all actions at once for speed. If that fails, find the agent to name."""
        try:
            rows = np.array([actions[agent] for agent in self.agents])
            return self._action.checked(rows[:, None] if rows.ndim == 1 else rows, len(rows))
        except (KeyError, TypeError, ValueError):
            return np.array([self._checked_one(agent, actions) for agent in self.agents])

    def _checked_one(self, agent: str, actions: Mapping[str, Any]) -> np.ndarray:
        if agent not in actions:
            raise ValueError(f"there is no action for {agent}")
        try:
            return self._action.checked_one(actions[agent])
        except ValueError as error:
            raise ValueError(f"{agent}: {error}") from error
