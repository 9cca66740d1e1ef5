"""One copy of a PettingZoo parallel environment, which gives its agents as rows of numbers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opencda_marl.contracts.spec import ACTION_MASK, WorldSpec
from opencda_marl.contracts.teams import TEAM
from opencda_marl.contracts.world import Episode
from opencda_marl.errors import InputError, RunError
from opencda_marl.support.plugins import describe_failure
from opencda_marl.support.seeding import Stream, generator
from opencda_marl.worlds.external.config import OBSERVATION, STATE, ExternalConfig
from opencda_marl.worlds.external.encoding import Encoding, NothingAllowedError
from opencda_marl.worlds.external.env_spaces import Spaces
from opencda_marl.worlds.external.spaces import mask_in
from opencda_marl.worlds.external.wrappers.conventions import (
    UnreadableError,
    one_number,
    read_reset,
    read_step,
)


@dataclass
class Life:
    id: int
    agent: Hashable
    observation: np.ndarray
    reward: float = 0.0
    steps: int = 0
    team: int = 0
    mask: np.ndarray | None = None
    unread_mask: Any = None  # a mask that first appeared after the features were fixed


class Stepped(NamedTuple):
    outcomes: list[tuple[float, bool, bool]]  # the reward, terminated and truncated of each actor
    final_rows: np.ndarray
    rows: np.ndarray  # of the agents that act next, which may be in the next episode
    episode: Episode | None
    unread_mask: bool


def row_layout(spec: WorldSpec) -> dict[str, slice]:
    """Where each feature is in a row, which begins with the life's id and its team."""
    layout, start = {TEAM: slice(1, 2)}, 2
    for name in filter(spec.features.__contains__, (OBSERVATION, STATE, ACTION_MASK)):
        layout[name] = slice(start, start := start + spec.features[name].width)
    return layout


class EnvCopy:
    """An episode ends when no agent is left. An agent that returns begins a new life.

    The world calls `ask` on all its copies and then `answer`, so those in processes work at once.
    """

    def __init__(self, env: Any, config: ExternalConfig) -> None:
        self._env, self._config = env, config
        self._live: dict[Hashable, Life] = {}

    def ask(self, method: str, *arguments: Any) -> None:
        name = self._config.name
        try:
            self._answer = getattr(self, method)(*arguments)
        except (InputError, RunError):
            raise
        except UnreadableError as error:
            raise RunError(f"{name} gave {error}") from error
        except Exception as error:  # someone else's code can fail in any way
            raise RunError(f"{name} failed: {describe_failure(error)}") from error

    def answer(self) -> Any:
        return self._answer

    def close(self) -> None:
        self._env.close()

    def spaces(self, look_for_masks: bool = False) -> Spaces:
        return Spaces.of(self._env, self._config.name, look_for_masks)

    def begin(
        self, encoding: Encoding, seed: int, index: int, first_id: int, stride: int
    ) -> np.ndarray:
        """Starts episode `index`. Later episodes and ids go up in steps of `stride`."""
        self._encoding, self._layout = encoding, row_layout(encoding.spec)
        self._seed, self._next_id, self._stride = seed, first_id, stride
        return self._reset(index)

    def step(self, actions: Sequence[Any]) -> Stepped:
        acted = list(self._live.values())
        taken = dict(zip(self._live, actions, strict=True))
        masked = [life for life in acted if life.unread_mask is not None]
        for life in masked:
            agent = life.agent
            taken[agent] = self._encoding.permitted(agent, taken[agent], life.unread_mask)
        result = self._env.step(taken)
        observations, rewards, terminations, truncations, infos = read_step(result)
        self._steps += 1
        cut, present = self._steps >= self._config.max_steps, self._env.agents
        outcomes = []
        for life in acted:
            timed_out = bool(truncations.get(life.agent))
            vanished = life.agent not in present and not timed_out
            terminated = bool(terminations.get(life.agent)) or vanished
            truncated = (timed_out or cut) and not terminated
            reward, over = rewards.get(life.agent, 0.0), terminated or truncated
            reward = 0.0 if reward is None and over else one_number(reward, "a reward")
            life.reward, life.steps = life.reward + reward, life.steps + 1
            if life.agent in observations:
                self._observe(life, observations[life.agent], infos, over)
            outcomes.append((reward, terminated, truncated))
        if not cut:
            going_on = (a for a in present if not terminations.get(a) and not truncations.get(a))
            self._add_new_agents(going_on, observations, infos)
        everyone = self._rows()
        goes_on = [not (terminated or truncated) for _, terminated, truncated in outcomes]
        goes_on += [True] * (len(everyone) - len(acted))
        self._live = {
            a: life for (a, life), on in zip(self._live.items(), goes_on, strict=True) if on
        }
        episode = None if self._live else self._episode()
        rows = self._reset(self._index + self._stride) if episode else everyone[goes_on]
        return Stepped(outcomes, everyone[: len(acted)], rows, episode, bool(masked))

    def _reset(self, index: int) -> np.ndarray:
        self._index, self._steps = index, 0
        self._lives: list[Life] = []
        self._live = {}
        seed = int(generator(self._seed, Stream.ARRIVALS, index).integers(2**31))
        observations, infos = read_reset(self._env.reset(seed=seed))
        self._add_new_agents(self._env.agents, observations, infos)
        if not self._live:
            raise RunError(f"{self._config.name} has no agents after a reset")
        return self._rows()

    def _add_new_agents(
        self, agents: Iterable[Hashable], observations: Mapping, infos: Mapping
    ) -> None:
        for agent in agents:
            if agent in self._live:
                continue
            if agent not in observations:
                raise UnreadableError(f"its new agent {agent} no observation")
            life = Life(
                self._next_id, agent, np.zeros(0), team=self._encoding.teams.place_of(agent)
            )
            self._observe(life, observations[agent], infos, over=False)
            self._live[agent], self._next_id = life, self._next_id + self._stride
            self._lives.append(life)

    def _observe(self, life: Life, observation: Any, infos: Mapping | None, over: bool) -> None:
        """A life that is over may be given no observation, and a mask that allows nothing."""
        if observation is None:
            if not over:
                raise UnreadableError(f"None as the observation of its live agent {life.agent}")
            return
        life.observation = self._encoding.observation(self._env, life.agent, observation)
        mask = mask_in(observation, infos and infos.get(life.agent))
        if ACTION_MASK not in self._layout:
            life.unread_mask = mask
            return
        try:
            life.mask = self._encoding.mask(life.agent, mask)
        except NothingAllowedError:
            if not over:
                raise
            life.mask = self._encoding.mask(life.agent, None)

    def _rows(self) -> np.ndarray:
        lives, layout = self._live.values(), self._layout
        rows = np.empty((len(lives), max(columns.stop for columns in layout.values())))
        rows[:, :2] = [(life.id, life.team) for life in lives]
        rows[:, layout[OBSERVATION]] = [life.observation for life in lives]
        if STATE in layout:
            seen = {life.agent: life.observation for life in lives}
            rows[:, layout[STATE]] = list(self._encoding.states(self._env, seen).values())
        if ACTION_MASK in layout:
            rows[:, layout[ACTION_MASK]] = [life.mask for life in lives]
        return rows

    def _episode(self) -> Episode:
        returns = np.array([life.reward for life in self._lives])
        steps = np.array([life.steps for life in self._lives])
        totals = {
            "agents": len(returns),
            "reward": float(returns.sum()),
            "ticks": self._steps,
            "agent_ticks": int(steps.sum()),
        }
        names = np.array([str(life.agent) for life in self._lives])
        agents = {"agent": names, "return": returns, "ticks": steps}
        if teams := list(self._encoding.spec.teams):
            agents["team"] = np.array([teams[life.team] for life in self._lives])
            for team in teams:
                members = agents["team"] == team
                totals[f"agents.{team}"] = int(members.sum())
                totals[f"reward.{team}"] = float(returns[members].sum())
        return Episode(self._index, totals, {}, agents)
