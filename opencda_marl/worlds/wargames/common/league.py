"""Self-play: in each episode, Red is its usual player or a frozen snapshot of the learner."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opencda_marl.contracts.contest import Player, Snapshots
from opencda_marl.contracts.sections import SelfPlayConfig
from opencda_marl.contracts.world import Policy
from opencda_marl.support.seeding import Stream, generator
from opencda_marl.worlds.wargames.common.engine.records import BLUE_WON
from opencda_marl.worlds.wargames.common.field import ChainOfCommand, Controller, Field

LEAST_WEIGHT = 0.03  # so that a rival that the learner always beats is still met
MEMORY_BATTLES = 500  # a rival's results fade over about this many episodes
UNKNOWN_RISK = 0.5


class League(Controller):
    """Draws each rival in proportion to its `risk`, the share of games that Blue fails to win.

    The rivals are numbered with the field's scripts first, and then the places of the pool.
    """

    def __init__(
        self,
        settings: SelfPlayConfig,
        snapshots: Snapshots,
        field: Field,
        scripts: Sequence[str],
        blue: Player,
        usual_red: Controller,
    ) -> None:
        """A snapshot plays Red in a copy of `blue`, the learner's own chain of command."""
        self._settings, self._snapshots, self._field = settings, snapshots, field
        self._scripts = np.array([field.SCRIPTS.index(name) for name in scripts])
        self._n_scripts = len(field.SCRIPTS)  # the number of the pool's first place
        self._chain, self._usual_red = blue.chain, usual_red
        pauses = ChainOfCommand(blue, red=True).pause_every, usual_red.pause_every
        self.pause_every = math.gcd(*pauses)
        self.reset()

    def reset(self) -> None:
        self.risk = np.full(self._n_scripts + self._settings.snapshots, UNKNOWN_RISK)
        self._weights: list[dict[str, Any]] = []
        self._pool: list[Policy] = []
        self._battles = 0

    def begin(self, field: Field) -> None:
        self._usual_red.begin(field)

    def on_pause(self, field: Field, underway: np.ndarray) -> None:
        """Each snapshot decides for its own worlds. The other echelons decide for all at once."""
        places = field.battles["snapshot"][underway]
        self._usual_red.on_pause(field, underway[places == 0])
        for player in self._chain:
            if player.policy is not None:
                field.decide(player, underway[places > 0], red=True)
                continue
            for place, policy in enumerate(self._pool, start=1):
                field.decide(replace(player, policy=policy), underway[places == place], red=True)

    def chances(self) -> np.ndarray:
        """The probability of drawing each rival."""
        weights = LEAST_WEIGHT + self.risk
        scripts = weights * np.bincount(self._scripts, minlength=len(weights))
        pool = weights * np.isin(
            np.arange(len(weights)), self._n_scripts + np.arange(len(self._pool))
        )
        if not self._pool:
            return scripts / scripts.sum()
        share = self._settings.share
        return (1 - share) * scripts / scripts.sum() + share * pool / pool.sum()

    def draw(self, worlds: np.ndarray, seed: int) -> None:
        """Choose the rivals for episodes that have just been deployed."""
        battles, rng = self._field.battles, generator(seed, Stream.RIVALS, self._battles)
        rivals = rng.choice(len(self.risk), len(worlds), p=self.chances())
        scripts = np.where(rivals < self._n_scripts, rivals, 0)
        battles["snapshot"][worlds] = (1 + rivals - self._n_scripts).clip(min=0)
        battles["script"][worlds] = self._field.FIRST_SCRIPT + scripts

    def record(self, finished: np.ndarray) -> None:
        """Update the risks from some finished episodes, and take a snapshot if one is due."""
        scripts = finished["script"] - self._field.FIRST_SCRIPT
        rivals = np.where(finished["snapshot"], self._n_scripts + finished["snapshot"] - 1, scripts)
        played = np.bincount(rivals, minlength=len(self.risk))
        not_won = np.bincount(rivals, finished["outcome"] != BLUE_WON, len(self.risk))
        self.risk += (not_won - played * self.risk) / (MEMORY_BATTLES + played)
        before, every = self._battles, self._settings.snapshot_episodes
        self._battles += len(finished)
        if self._battles // every > before // every:
            self._add_snapshot(self._snapshots.copy_weights())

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
            place = int(self.risk[self._n_scripts :].argmin())
        self._weights[place : place + 1] = [weights]
        self._pool[place : place + 1] = [self._snapshots.policy_with(weights)]
        self.risk[self._n_scripts + place] = UNKNOWN_RISK
