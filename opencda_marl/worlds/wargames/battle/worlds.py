"""The battle as a batched world for battalion, brigade or division agents, who play Blue."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.contracts.world import Episode, Step, World
from opencda_marl.worlds.wargames.battle.command.options import Option, default_options
from opencda_marl.worlds.wargames.battle.command.orders import BlueOrders, Playbook
from opencda_marl.worlds.wargames.battle.config import (
    MAX_SIDE,
    BattalionConfig,
    BattleConfig,
    CommanderConfig,
)
from opencda_marl.worlds.wargames.battle.constants import SCRIPT_NAMES
from opencda_marl.worlds.wargames.battle.engine.records import ONGOING, STATIONARY, WINNERS
from opencda_marl.worlds.wargames.battle.field import Battlefield, Controller, steer
from opencda_marl.worlds.wargames.battle.observation.echelons import (
    battalions_view,
    commanders_view,
)
from opencda_marl.worlds.wargames.battle.observation.views import BattleView
from opencda_marl.worlds.wargames.battle.opponents.league import League
from opencda_marl.worlds.wargames.battle.opponents.red import ScriptedRed
from opencda_marl.worlds.wargames.battle.spec import (
    battle_spec,
    orders_action,
)


class _Row(Mapping[str, np.ndarray]):
    """One battle's part of some columns, cut out only if it is asked for."""

    def __init__(self, columns: Mapping[str, np.ndarray], row: int) -> None:
        self._columns, self._row = columns, row

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][self._row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class BattleWorld(World):
    """The time limit terminates: progress is observed, so there is no value beyond it."""

    def __init__(self, config: BattleConfig, mix: Mapping[str, Sequence[Any]] | None) -> None:
        self.config = config
        self.spec = battle_spec(config)
        self.num_worlds = config.num_worlds
        self.field = Battlefield(config)
        self.red: Controller = ScriptedRed()
        self.league: League | None = None
        self.scripts = (mix or {}).get("red", [config.red])
        self._seed: int | None = None

    @abstractmethod
    def look(self) -> BattleView:
        """Of the agents that act next."""

    @abstractmethod
    def _agents(self, blue: np.ndarray, battles: np.ndarray) -> dict[str, np.ndarray]:
        """Of finished battles, [battles, agents] columns that include `reward` and `ticks`."""

    def reset(self, seed: int) -> BattleView:
        self._seed, worlds = seed, np.arange(self.num_worlds)
        if self.league is not None:
            self.league.reset()
        self._deploy(worlds, self.first_episode + worlds)
        return self.look()

    def state_dict(self) -> dict[str, Any]:
        league = {} if self.league is None else {"league": self.league.state_dict()}
        return {"seed": self._seed, **self.field.state_dict(), **league}

    def load_state_dict(self, state: Mapping[str, Any]) -> BattleView:
        self._seed = state["seed"]
        self.field.load_state_dict(state)
        if self.league is not None:
            self.league.load_state_dict(state["league"])
        return self.look()

    def _deploy(self, worlds: np.ndarray, episodes: np.ndarray) -> None:
        assert self._seed is not None
        self.field.deploy(worlds, episodes, self._seed, self.scripts)
        if self.league is not None:
            self.league.draw(self.field.battles, worlds, self._seed)

    def _require_reset(self) -> None:
        if self._seed is None:
            raise RuntimeError("call reset(seed) before step")

    def _next_episodes(self) -> list[Episode]:
        """Close the battles that are over, and begin the next in their worlds."""
        field, over = self.field, np.flatnonzero(self.field.battles["outcome"] != ONGOING)
        if not len(over):
            return []
        battles, winners = field.battles[over], np.array(WINNERS)[field.battles["outcome"][over]]
        units = field.situation(over).units
        agents = self._agents(units[:, : field.n_blue], battles)
        agents["winner"] = winners[:, None].repeat(agents["reward"].shape[1], axis=1)
        strength = units["strength"] * units["alive"]
        columns = {
            "agents": np.full(len(over), agents["reward"].shape[1]),
            "reward": agents["reward"].sum(axis=1),
            "ticks": battles["tick"],
            "agent_ticks": agents["ticks"].sum(axis=1),
            "won": (winners == "blue").astype(int),
            "lost": (winners == "red").astype(int),
            "drawn": (winners == "draw").astype(int),
            "blue_strength": strength[:, : field.n_blue].mean(axis=1),
            "red_strength": strength[:, field.n_blue :].mean(axis=1),
        }
        totals = zip(*(column.tolist() for column in columns.values()), strict=True)
        scenario, scripted = self.config.scenario, isinstance(self.red, ScriptedRed | League)
        names = (*SCRIPT_NAMES, "snapshot")
        scenarios = [scenario | {"red": name} if scripted else scenario for name in names]
        indices = battles["episode"].tolist()
        scripts = np.where(battles["snapshot"], -1, battles["script"] - STATIONARY).tolist()
        episodes = [
            Episode(
                index, dict(zip(columns, sums, strict=True)), scenarios[script], _Row(agents, n)
            )
            for n, (index, script, sums) in enumerate(zip(indices, scripts, totals, strict=True))
        ]
        if self.league is not None:
            self.league.record(battles)
        self._deploy(over, battles["episode"] + self.num_worlds)
        return episodes


class BattalionWorld(BattleWorld):
    """Each Blue battalion is an agent."""

    config: BattalionConfig

    def look(self) -> BattleView:
        return self._view(self.field.blue["alive"] > 0)

    def step(self, actions: np.ndarray) -> Step:
        self._require_reset()
        blue, acting = self.field.blue, self.field.blue["alive"] > 0
        actions = self.spec.action.checked(actions, acting.sum())
        steer(blue, acting, actions, self.config.decision_ticks)
        before = blue["ticks"][acting]
        self.field.play([self.red])
        over = self.field.battles["outcome"] != ONGOING
        terminated = ((blue["alive"] == 0) | over[:, None])[acting]
        reward, ticks = blue["reward"][acting], blue["ticks"][acting] - before
        final_view, episodes = self._view(acting), self._next_episodes()
        view = self.look() if terminated.any() else final_view
        return Step(
            reward, terminated, np.zeros_like(terminated), ticks, final_view, view, episodes
        )

    def _view(self, shown: np.ndarray) -> BattleView:
        worlds, slots = np.nonzero(shown)
        ids = self.field.battles["episode"][worlds] * MAX_SIDE + slots
        return battalions_view(self.config, self.field.situation(), worlds, slots, ids)

    def _agents(self, blue: np.ndarray, battles: np.ndarray) -> dict[str, np.ndarray]:
        names = np.array([f"blue_{slot}" for slot in range(blue.shape[1])])
        return {
            "agent": np.broadcast_to(names, blue.shape),
            "reward": blue["earned"],
            "ticks": blue["ticks"],
            "survived": blue["alive"] > 0,
            "strength": blue["strength"],
        }


class CommanderWorld(BattleWorld):
    """The one agent orders each battalion of a brigade, or each brigade of a division."""

    config: CommanderConfig

    def __init__(
        self,
        config: CommanderConfig,
        mix: Mapping[str, Sequence[Any]] | None = None,
        options: Sequence[Option] | None = None,
    ) -> None:
        super().__init__(config, mix)
        built_in = default_options(config.temporal_ratio, self.field.n_blue)
        self.playbook = Playbook(built_in if options is None else options)
        self.orders = orders_action(config.formations, len(self.playbook.options))

    def look(self) -> BattleView:
        ids = self.field.battles["episode"].copy()
        return commanders_view(self.config, self.field.situation(), ids)

    def translate(self, commands: np.ndarray) -> np.ndarray:
        """An option for each battalion: a formation's command goes to all of its own."""
        return commands.repeat(self.field.n_blue // self.config.formations, axis=-1)

    def carry_out(self, actions: np.ndarray) -> np.ndarray:
        """One macro-step, after which finished battles stay as they are. Rewards are by tick."""
        commands = self.orders.checked(actions, self.num_worlds).astype(np.int64)
        return self.field.play([BlueOrders(self.playbook, self.translate(commands)), self.red])

    def step(self, actions: np.ndarray) -> Step:
        self._require_reset()
        by_tick = self.carry_out(actions)
        over, ticks = self.field.battles["outcome"] != ONGOING, self.field.step_ticks
        final_view, episodes = self.look(), self._next_episodes()
        view = self.look() if episodes else final_view
        reward = by_tick.sum(axis=1)
        return Step(reward, over, np.zeros_like(over), ticks, final_view, view, episodes, by_tick)

    def _agents(self, blue: np.ndarray, battles: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "agent": np.full((len(battles), 1), self.config.name),
            "reward": battles["earned"][:, None],
            "ticks": battles["tick"][:, None],
            "survivors": blue["alive"].sum(axis=1, keepdims=True),
        }
