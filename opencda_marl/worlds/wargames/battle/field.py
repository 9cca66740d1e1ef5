"""`Battlefield`: the state of a batch of battles, and how players and ticks change it."""

from collections.abc import Iterator

import numpy as np

from opencda_marl.contracts.contest import Player
from opencda_marl.worlds.records import as_raw
from opencda_marl.worlds.wargames.battle.config import BattalionConfig, BattleConfig
from opencda_marl.worlds.wargames.battle.constants import SCRIPT_NAMES
from opencda_marl.worlds.wargames.battle.engine import records
from opencda_marl.worlds.wargames.battle.engine.deployment import deploy
from opencda_marl.worlds.wargames.battle.engine.dispatcher import dispatch
from opencda_marl.worlds.wargames.battle.observation import echelons
from opencda_marl.worlds.wargames.battle.observation.situation import Situation
from opencda_marl.worlds.wargames.battle.options import default_playbook
from opencda_marl.worlds.wargames.common.engine.records import Rules
from opencda_marl.worlds.wargames.common.field import Field, steer


class Battlefield(Field):
    """A step lasts until Blue's orders have ended, and Red's too if the field `waits_for_red`."""

    UNIT, BATTLE = records.UNIT, records.BATTLE
    SCRIPTS, FIRST_SCRIPT = SCRIPT_NAMES, records.STATIONARY

    def __init__(self, config: BattleConfig) -> None:
        rules = Rules(
            config.sides[0],
            config.map_width,
            config.map_height,
            config.max_steps,
            config.randomize_terrain,
            config.hill_speed_factor,
            config.visibility_radius,
        )
        super().__init__(config, rules)
        self.waits_for_red = False
        self.reward_by_tick = np.zeros((config.num_worlds, 0))  # the commander's, in the last step

    def decide(self, player: Player, worlds: np.ndarray, *, red: bool) -> None:
        """Red is shown the field with the sides swapped, so it plays exactly as Blue does."""
        env, side = player.env, self.red if red else self.blue
        steers = isinstance(env, BattalionConfig)
        if steers or player.below is not None:
            due = worlds[self.battles["tick"][worlds] % env.decision_every == 0]
        else:  # it commands fixed options, and decides again once all of them have ended
            due = worlds[~(side["alive"] * side["ticks_left"])[worlds].any(axis=1)]
        if not len(due):
            return
        assert player.policy is not None
        situation = self.situation(due).swapped() if red else self.situation(due)
        if steers:
            rows, slots = np.nonzero(side["alive"][due])
            view = echelons.battalions_view(env, situation, rows, slots, ids=slots)
            steer(side, (due[rows], slots), player.policy.act(view))
        else:
            view = echelons.commanders_view(env, situation, np.arange(len(due) * env.commanders))
            self.give_orders(player, player.policy.act(view), side, due)

    def give_orders(
        self, commander: Player, actions: np.ndarray, side: np.ndarray, worlds: np.ndarray
    ) -> None:
        """Pass a commander's actions to its subordinates or, if it has none, start its options."""
        env, orders = commander.env, actions.reshape(len(worlds), -1).astype(np.int64)
        orders = orders.repeat(env.battalions_each, axis=1)
        if commander.below is None:
            default_playbook(env.temporal_ratio).give(side, orders, worlds)
        else:
            side[order_column(commander.below.env)][worlds] = orders

    @property
    def step_ticks(self) -> np.ndarray:
        """How long the latest step lasted in each battle."""
        return self.battles["tick"] - self.battles["decided_at"]

    def situation(self, worlds: np.ndarray | slice = slice(None)) -> Situation:
        """A copy of the state, which later ticks do not change."""
        units = as_raw(self.units)[worlds]
        units = (units.copy() if isinstance(worlds, slice) else units).view(self.UNIT)
        return Situation(units, self.battles["tick"][worlds].copy(), self.rules)

    def _set_up(self, worlds: np.ndarray, seed: int, scripts: np.ndarray) -> None:
        deploy(self.units, self.battles, self.terrain, self.rules, worlds, seed, scripts)

    def _play_step(self, pause_every: int) -> Iterator[np.ndarray]:
        self.units["reward"], self.battles["decided_at"] = 0, self.battles["tick"]
        awaited = self.n_blue + self.n_red * self.waits_for_red
        longest = min(self.units["ticks_left"][:, :awaited].max(), self.rules.max_steps)
        self.reward_by_tick = np.zeros((len(self.battles), longest))
        state = self.units, self.battles, self.terrain, self.rules
        underway = np.ones(len(self.battles), bool)
        while len(worlds := underway.nonzero()[0]):
            yield worlds
            dispatch(*state, pause_every, awaited, self.reward_by_tick, underway)


def order_column(subordinate: BattleConfig) -> str:
    """The field of a unit's record that holds what this echelon has been told."""
    return "order" if isinstance(subordinate, BattalionConfig) else "command"
