"""One battle and its spaces, shared by the PettingZoo and Gymnasium battle environments."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from opencda_marl.contracts.spec import ActionSpec
from opencda_marl.worlds.wargames.battle.engine.records import BLUE_WON, ONGOING, RED_WON, WINNERS
from opencda_marl.worlds.wargames.battle.field import Battlefield
from opencda_marl.worlds.wargames.battle.replay.picture import picture

METADATA = {"render_modes": ["rgb_array"], "render_fps": 30}


def box(low: Sequence[float]) -> spaces.Box:
    return spaces.Box(np.array(low, np.float32), np.ones(len(low), np.float32))


def require_render_mode(render_mode: str | None) -> None:
    if render_mode not in (None, *METADATA["render_modes"]):  # type: ignore[misc]
        raise ValueError(f"render_mode must be 'rgb_array' or None; got {render_mode!r}")


def action_of(agent: str, actions: Mapping[str, Any], action: ActionSpec) -> np.ndarray:
    if agent not in actions:
        raise ValueError(f"there is no action for {agent}")
    try:
        return action.checked_one(actions[agent])
    except ValueError as error:
        raise ValueError(f"{agent}: {error}") from error


class OneBattle:
    """A field of one world that stays as it is once its battle is over."""

    def __init__(self, field: Battlefield, render_mode: str | None) -> None:
        require_render_mode(render_mode)
        self.field = field
        self._render_mode = render_mode
        self._begun = False

    def begin(self, rng: np.random.Generator, script: str) -> None:
        first = np.zeros(1, np.int64)
        self.field.deploy(first, first, int(rng.integers(2**63)), [script])
        self._begun = True

    def require_begun(self) -> None:
        if not self._begun:
            raise RuntimeError("call reset() first")

    def require_ongoing(self) -> None:
        self.require_begun()
        if self.over:
            raise RuntimeError("the battle is over; call reset() to begin another")

    @property
    def over(self) -> bool:
        return self.field.battles["outcome"][0] != ONGOING

    @property
    def out_of_time(self) -> bool:
        """Over, with both sides still on the field."""
        undecided = self.field.battles["outcome"][0] not in (BLUE_WON, RED_WON)
        return bool(self.over and undecided and self.field.units["alive"].any())

    def info(self) -> dict[str, Any]:
        battle = self.field.battles[0]
        winner = {"winner": WINNERS[battle["outcome"]]} if self.over else {}
        return {"step_count": int(battle["tick"]), **winner}

    def render(self) -> np.ndarray | None:
        if self._render_mode is None:
            return None
        self.require_begun()
        return picture(self.field.units[0], self.field.terrain[0], self.field.rules)
