"""Self-play: each battle's Red is a script or one of the learner's own frozen snapshots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np

from opencda_marl.contracts.contest import Freezer
from opencda_marl.contracts.sections import SelfPlayConfig
from opencda_marl.support.seeding import Stream, generator
from opencda_marl.worlds.wargames.battle.command.chain import Player
from opencda_marl.worlds.wargames.battle.constants import SCRIPT_NAMES
from opencda_marl.worlds.wargames.battle.engine.records import BLUE_WON, STATIONARY
from opencda_marl.worlds.wargames.battle.field import Battlefield, Controller

LEAST_WEIGHT = 0.03  # so that an opponent that it always beats is not forgotten
MEMORY_BATTLES = 500  # a rival's results fade over about this many
UNKNOWN_RISK = 0.5
FIRST_SNAPSHOT = len(SCRIPT_NAMES)  # a battle's first rival that is not a script


class Rival(Protocol):
    """A frozen dataclass with a `policy`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def pause_every(self) -> int: ...


Learner = TypeVar("Learner", bound=Rival)


class OpponentPool(Generic[Learner]):
    """Within the scripts, and within the pool, a rival is drawn as often as it denies a win."""

    SCRIPTS: ClassVar[tuple[str, ...]] = SCRIPT_NAMES
    FIRST_CODE: ClassVar[int] = STATIONARY  # of the first script, in a battle's record

    def __init__(
        self, settings: SelfPlayConfig, scripts: Sequence[str], learner: Learner, freezer: Freezer
    ) -> None:
        self._settings, self._learner, self._freezer = settings, learner, freezer
        self._scripts = np.array([self.SCRIPTS.index(name) for name in scripts])
        self._first = len(self.SCRIPTS)  # rivals are numbered: the scripts, then the pool's places
        self.pause_every = learner.pause_every
        self.reset()

    def reset(self) -> None:
        self.risk = np.full(self._first + self._settings.snapshots, UNKNOWN_RISK)
        self._weights: list[dict[str, Any]] = []
        self._pool: list[Learner] = []
        self._battles = 0

    def chances(self) -> np.ndarray:
        """Of each rival."""
        weights = LEAST_WEIGHT + self.risk
        scripts = weights * np.bincount(self._scripts, minlength=len(weights))
        pool = weights * np.isin(np.arange(len(weights)), self._first + np.arange(len(self._pool)))
        if not self._pool:
            return scripts / scripts.sum()
        share = self._settings.share
        return (1 - share) * scripts / scripts.sum() + share * pool / pool.sum()

    def draw(self, battles: np.ndarray, worlds: np.ndarray, seed: int) -> None:
        """The rivals of battles that have just been deployed."""
        rng = generator(seed, Stream.RIVALS, self._battles)
        rivals = rng.choice(len(self.risk), len(worlds), p=self.chances())
        battles["snapshot"][worlds] = (1 + rivals - self._first).clip(min=0)
        battles["script"][worlds] = self.FIRST_CODE + np.where(rivals < self._first, rivals, 0)

    def record(self, finished: np.ndarray) -> None:
        of_pool = self._first + finished["snapshot"] - 1
        rivals = np.where(finished["snapshot"], of_pool, finished["script"] - self.FIRST_CODE)
        played = np.bincount(rivals, minlength=len(self.risk))
        denied = np.bincount(rivals, finished["outcome"] != BLUE_WON, len(self.risk))
        self.risk += (denied - played * self.risk) / (MEMORY_BATTLES + played)
        before, every = self._battles, self._settings.snapshot_episodes
        self._battles += len(finished)
        if self._battles // every > before // every:
            self._add_snapshot(self._freezer.weights())

    def state_dict(self) -> dict[str, Any]:
        return {"risk": self.risk.copy(), "weights": list(self._weights), "battles": self._battles}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.reset()
        for weights in state["weights"]:
            self._add_snapshot(weights)
        self.risk, self._battles = state["risk"].copy(), state["battles"]

    def _add_snapshot(self, weights: dict[str, Any]) -> None:
        """A full pool loses the snapshot that the learner beats most often."""
        place = len(self._pool)
        if place == self._settings.snapshots:
            place = int(self.risk[self._first :].argmin())
        self._weights[place : place + 1] = [weights]
        self._pool[place : place + 1] = [
            replace(self._learner, policy=self._freezer.policy(weights))
        ]
        self.risk[self._first + place] = UNKNOWN_RISK


class League(OpponentPool[Player], Controller):
    holds_step = False

    def begin(self, field: Battlefield) -> None:
        scripted = field.battles["snapshot"] == 0
        field.red["behaviour"][scripted] = field.battles["script"][scripted, None]

    def resume(self, field: Battlefield, underway: np.ndarray) -> None:
        """Each snapshot decides for all its battles at once, and their subordinates together."""
        snapshots = field.battles["snapshot"] * underway
        for place, player in enumerate(self._pool, start=1):
            player.decide(field, np.flatnonzero(snapshots == place), red=True)
        if self._learner.below is not None:
            self._learner.below.play(field, np.flatnonzero(snapshots), red=True)
