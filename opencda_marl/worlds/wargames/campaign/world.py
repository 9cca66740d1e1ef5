"""The campaign as a batched world, in which the agents of one echelon play Blue."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.kind import Purpose
from opencda_marl.contracts.world import Episode, Step, View, World
from opencda_marl.errors import ConfigError
from opencda_marl.worlds.records import as_raw
from opencda_marl.worlds.wargames.battle.engine.records import ONGOING
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import RED_SCRIPTS, SCRIPTED_ORDERS
from opencda_marl.worlds.wargames.campaign.field import CampaignField
from opencda_marl.worlds.wargames.campaign.observation.views import (
    CampaignView,
    PartOfView,
    Rows,
    Situation,
)
from opencda_marl.worlds.wargames.campaign.opponents import (
    CampaignLeague,
    Red,
    ScriptedRed,
    TrainedRed,
)
from opencda_marl.worlds.wargames.campaign.players import Player
from opencda_marl.worlds.wargames.campaign.results import episodes_of
from opencda_marl.worlds.wargames.campaign.rewards import Ledger
from opencda_marl.worlds.wargames.campaign.spec import campaign_spec


class CampaignWorld(World):
    """The time limit terminates, as the result is then known. Training stops there sooner."""

    def __init__(self, config: CampaignConfig, purpose: Purpose) -> None:
        self.config, self.spec, self.num_worlds = config, campaign_spec(config), config.num_worlds
        if config.subordinates and purpose.subordinates is None:
            raise ValueError("a world with subordinates comes from core.marl.frozen.open_world")
        self.field = CampaignField(config, ends_when_settled=purpose.training)
        self.blue = Player.over(config, None, purpose.subordinates)
        self.scripts = [
            name for name in purpose.mix.get("red", [config.red]) if name in RED_SCRIPTS
        ]
        self.red: Red = self._red(purpose)
        self.league: CampaignLeague | None = None
        self.onlooker: Callable[[], None] | None = None  # called before each tick, and at the end
        self._earned = np.zeros((self.num_worlds, config.n_blue))  # at each agent's first slot
        self._every_world = np.arange(self.num_worlds)
        self._seed: int | None = None

    def _red(self, purpose: Purpose) -> Red:
        if not self.scripts:
            if purpose.opponent is None:
                raise ValueError(
                    "a world with a trained Red comes from core.marl.frozen.open_world"
                )
            return TrainedRed(purpose.opponent)
        borrowing = [name for name in self.scripts if name in SCRIPTED_ORDERS]
        battalions = purpose.subordinates and purpose.subordinates.battalions
        if borrowing and battalions is None:
            raise ConfigError(
                f"{borrowing[0]} commands copies of Blue's learned battalions, and the "
                f"subordinates of this {self.config.echelon} include none"
            )
        return ScriptedRed(battalions if borrowing else None)

    def reset(self, seed: int) -> View:
        self._seed = seed
        if self.league is not None:
            self.league.reset()
        self._deploy(self._every_world, self.first_episode + self._every_world)
        return self._look()

    def step(self, actions: np.ndarray) -> Step:
        if self._seed is None:
            raise RuntimeError("call reset(seed) before step")
        field, acting = self.field, self._agents(self._every_world)
        self.blue.carry_out(field, acting, self.spec.action.checked(actions, len(acting.world)))
        ledger = Ledger(self.config, field, acting, self.progress)
        self._play()
        reward, ticks = ledger.rewards(), ledger.ticks
        self._earned[acting.world, acting.first] += reward
        terminated = field.battles["outcome"][acting.world] != ONGOING
        if not self.config.commands:
            terminated |= field.units["alive"][acting.world, acting.first] == 0
        self.blue.await_orders(field, field.underway, red=False)
        before = field.copy_of(self._every_world)
        over = np.flatnonzero(field.battles["outcome"] != ONGOING)
        episodes = self._next_episodes(over)
        views = self._views(before, acting, terminated, over)
        return Step(reward, terminated, np.zeros_like(terminated), ticks, *views, episodes)

    def state_dict(self) -> dict[str, Any]:
        league = {} if self.league is None else {"league": self.league.state_dict()}
        own = {"seed": self._seed, "earned": self._earned.copy()}
        return own | self.field.state_dict() | league

    def load_state_dict(self, state: Mapping[str, Any]) -> View:
        self._seed, self._earned[:] = state["seed"], state["earned"]
        self.field.load_state_dict(state)
        if self.league is not None:
            self.league.load_state_dict(state["league"])
        return self._look()

    def _play(self) -> None:
        """Until Blue's agents decide again."""
        field, below = self.field, self.blue.below
        pause = 1 if self.onlooker else math.gcd(self.blue.pause_every, self.red.pause_every)
        for elapsed in range(0, self.config.decision_every, pause):
            if not len(underway := field.underway):
                break
            if elapsed:
                self.blue.await_orders(field, underway, red=False)
            if below is not None:
                below.play(field, underway, red=False)
            self.red.play(field, underway)
            if self.onlooker is not None:
                self.onlooker()
            field.advance(pause)
        if self.onlooker is not None and not len(field.underway):
            self.onlooker()

    def _agents(self, worlds: np.ndarray) -> Rows:
        return self.field.agents(self.config, worlds, red=False)

    def _look(self) -> View:
        every = self._every_world
        return CampaignView(self.config, self.field.copy_of(every), self._agents(every))

    def _views(
        self, before: Situation, acted: Rows, terminated: np.ndarray, renewed: np.ndarray
    ) -> tuple[View, View]:
        """Of those who acted and of those who act next, who are mostly the same."""
        new, situation = self._agents(renewed), before
        if len(renewed):
            pairs = zip(before[:3], self.field.copy_of(renewed)[:3], strict=True)
            joined = (np.concatenate([as_raw(a), as_raw(b)]).view(a.dtype) for a, b in pairs)
            situation = Situation._make([*joined, before.rules])
        appended = new._replace(world=self.num_worlds + renewed.searchsorted(new.world))
        shown = Rows(*map(np.concatenate, zip(acted, appended, strict=True)))
        whole, count = CampaignView(self.config, situation, shown), len(terminated)
        going_on = np.append(np.flatnonzero(~terminated), count + np.arange(len(new.world)))
        by_world = np.append(acted.world, new.world)[going_on].argsort(kind="stable")
        return PartOfView(whole, np.arange(count)), PartOfView(whole, going_on[by_world])

    def _deploy(self, worlds: np.ndarray, episodes: np.ndarray) -> None:
        assert self._seed is not None
        scripts = [RED_SCRIPTS.index(name) for name in self.scripts] or [0]
        self.field.deploy(worlds, episodes, self._seed, scripts)
        self._earned[worlds] = 0
        if self.league is not None:
            self.league.draw(self.field.battles, worlds, self._seed)
        self.blue.await_orders(self.field, worlds, red=False)

    def _next_episodes(self, over: np.ndarray) -> list[Episode]:
        """Close these campaigns, and begin the next in their worlds."""
        if not len(over):
            return []
        ended = self.field.copy_of(over)
        scripted = bool(self.scripts) and not isinstance(self.red, TrainedRed)
        episodes = episodes_of(self.config, ended, self._earned[over], scripted)
        if self.league is not None:
            self.league.record(ended.battles)
        self._deploy(over, ended.battles["episode"] + self.num_worlds)
        return episodes
