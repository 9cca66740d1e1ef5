"""The episode cycle of both wargames: who plays, how an episode begins, and what is kept of it."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from opencda_marl.contracts.contest import ContestWorld, Player, Snapshots
from opencda_marl.contracts.kind import Mix
from opencda_marl.contracts.sections import SelfPlayConfig
from opencda_marl.contracts.world import Episode, View
from opencda_marl.worlds.records import get
from opencda_marl.worlds.wargames.common.engine.records import ONGOING, WINNERS
from opencda_marl.worlds.wargames.common.field import ChainOfCommand, Controller, Field
from opencda_marl.worlds.wargames.common.league import League

Columns = dict[str, np.ndarray]


class WargameWorld(ContestWorld):
    """The agents play Blue. The time limit terminates them, because they observe the time."""

    def __init__(self, config: Any, field: Field, scripted_red: Controller, mix: Mix) -> None:
        self.config, self.field, self.num_worlds = config, field, config.num_worlds
        self.scripts = mix.get("red", [] if config.opponent_files else [config.red])
        self.blue, self.red = Player(config, None), scripted_red
        self.subordinates: Player | None = None
        self.opponent: Player | None = None
        self.league: League | None = None
        self._seed: int | None = None

    @abstractmethod
    def look(self) -> View:
        """The view of the agents that act next."""

    @abstractmethod
    def _agent_columns(self, worlds: np.ndarray, blue: np.ndarray) -> Columns:
        """[worlds, agents] results of finished episodes, including `reward` and `ticks`."""

    def _own_totals(self, worlds: np.ndarray, blue: np.ndarray) -> Columns:
        """The totals of finished episodes that only this game has."""
        return {}

    def set_subordinates(self, player: Player) -> None:
        self.subordinates, self.blue = player, Player(self.config, None, player)

    def set_opponent(self, player: Player) -> None:
        self.opponent, self.red = player, ChainOfCommand(player, red=True)

    def start_self_play(self, snapshots: Snapshots, settings: SelfPlayConfig) -> None:
        scripts = self.scripts or self.field.SCRIPTS[:1]
        self.red = self.league = League(
            settings, snapshots, self.field, scripts, self.blue, self.red
        )

    def reset(self, seed: int) -> View:
        if not (self.scripts or self.opponent):
            raise ValueError("the config names a checkpoint for Red; call set_opponent first")
        if self.config.subordinates_file and not self.subordinates:
            raise ValueError("the config names subordinates; call set_subordinates first")
        self._seed, worlds = seed, np.arange(self.num_worlds)
        if self.league is not None:
            self.league.reset()
        self._deploy(worlds, self.first_episode + worlds)
        return self.look()

    def state_dict(self) -> dict[str, Any]:
        league = {} if self.league is None else {"league": self.league.state_dict()}
        return {"seed": self._seed, **self.field.state_dict(), **league}

    def load_state_dict(self, state: Mapping[str, Any]) -> View:
        self._seed = state["seed"]
        self.field.load_state_dict(state)
        if self.league is not None:
            self.league.load_state_dict(state["league"])
        return self.look()

    def _require_reset(self) -> None:
        if self._seed is None:
            raise RuntimeError("call reset(seed) before step")

    def _deploy(self, worlds: np.ndarray, episodes: np.ndarray) -> None:
        assert self._seed is not None
        self.field.deploy(worlds, episodes, self._seed, self.scripts or self.field.SCRIPTS[:1])
        if self.league is not None:
            self.league.draw(worlds, self._seed)

    def _next_episodes(self) -> list[Episode]:
        """Return the episodes that are over, and begin the next one in each of their worlds."""
        over = np.flatnonzero(self.field.battles["outcome"] != ONGOING)
        if not len(over):
            return []
        battles = self.field.battles[over]
        episodes = self._results(over, battles)
        if self.league is not None:
            self.league.record(battles)
        self._deploy(over, battles["episode"] + self.num_worlds)
        return episodes

    def _results(self, worlds: np.ndarray, battles: np.ndarray) -> list[Episode]:
        units, n_blue = get(self.field.units, worlds), self.field.n_blue
        winners = np.array(WINNERS)[battles["outcome"]]
        strength = units["strength"] * units["alive"]
        agents = self._agent_columns(worlds, units[:, :n_blue])
        count = agents["reward"].shape[1]
        agents["winner"] = winners[:, None].repeat(count, axis=1)
        columns = {
            "agents": np.full(len(worlds), count),
            "reward": agents["reward"].sum(axis=1),
            "ticks": battles["tick"],
            "agent_ticks": agents["ticks"].sum(axis=1),
            "won": (winners == "blue").astype(int),
            "lost": (winners == "red").astype(int),
            "drawn": (winners == "draw").astype(int),
            "blue_strength": strength[:, :n_blue].mean(axis=1),
            "red_strength": strength[:, n_blue:].mean(axis=1),
            **self._own_totals(worlds, units[:, :n_blue]),
        }
        totals = _by_row({name: column.tolist() for name, column in columns.items()})
        indices = battles["episode"].tolist()
        return list(map(Episode, indices, totals, self._scenarios(battles), _by_row(agents)))

    def _scenarios(self, battles: np.ndarray) -> list[dict[str, Any]]:
        """Each episode's scenario, with the Red that it drew."""
        usual = self.config.scenario
        choices = [usual if self.opponent else usual | {"red": name} for name in self.field.SCRIPTS]
        choices.append(usual | {"red": "snapshot"})
        drawn = np.where(battles["snapshot"], -1, battles["script"] - self.field.FIRST_SCRIPT)
        return [choices[each] for each in drawn.tolist()]


def _by_row(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
