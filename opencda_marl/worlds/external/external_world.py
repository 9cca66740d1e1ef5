"""Copies of a PettingZoo parallel environment as one batched world."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import ActionKind
from opencda_marl.contracts.teams import TEAM, ByTeam, team_specs
from opencda_marl.contracts.views import ArrayView
from opencda_marl.contracts.world import Policy, Step, World
from opencda_marl.support.seeding import Stream, generator
from opencda_marl.worlds.external.config import OBSERVATION, ExternalConfig
from opencda_marl.worlds.external.copies.env_copy import EnvCopy, Stepped, row_layout
from opencda_marl.worlds.external.copies.open_episode import OpenEpisode, checksum
from opencda_marl.worlds.external.copies.processes import CopyInProcess
from opencda_marl.worlds.external.encoding import Encoding
from opencda_marl.worlds.external.spaces import as_actions
from opencda_marl.worlds.external.warmup import HeldRandom

ROUNDING = 1e-6  # the share of its range by which an observation may exceed a bound without notice


class ExternalWorld(World):
    """`envs` are environments, or copies in processes of their own."""

    resumes_exactly = False  # loading sets it, if the open episodes replay as they were saved

    def __init__(self, envs: Sequence[Any], config: ExternalConfig, masked: bool) -> None:
        self.config = config
        self.num_worlds = len(envs)
        self._copies = [e if isinstance(e, CopyInProcess) else EnvCopy(e, config) for e in envs]
        (found,) = self._on_each("spaces", [()])
        self.encoding = Encoding(replace(found, masked=masked), config)
        self.spec = self.encoding.spec
        self._layout, self._scenario = row_layout(self.spec), config.scenario
        low, high = np.array([(c.low, c.high) for c in self.spec.features[OBSERVATION].columns]).T
        margin = ROUNDING * np.nan_to_num(high - low, posinf=1)
        self._bounds: tuple[np.ndarray, np.ndarray] | None = low - margin, high + margin
        self._view: ArrayView | None = None
        self._warmups: list[HeldRandom] = []

    def reset(self, seed: int) -> ArrayView:
        start = {"seed": seed, "episodes": range(self.num_worlds), "lives": 0}
        return self.load_state_dict(start | {"open": [], "warmups": []})

    def step(self, actions: np.ndarray) -> Step:
        if self._view is None:
            raise RuntimeError("call reset(seed) before step")
        members, ends = self._env_actions(self._view, actions), np.cumsum(self._counts).tolist()
        of_copy = [slice(end - count, end) for end, count in zip(ends, self._counts, strict=True)]
        stepped: list[Stepped] = self._on_each("step", [(members[own],) for own in of_copy])
        taken = np.array(actions, np.float64)
        reward, *flags = np.array([row for each in stepped for row in each.outcomes]).T
        final_view, episodes = self._as_view([each.final_rows for each in stepped]), []
        for place, each in enumerate(stepped):
            if each.episode is None:
                self._open[place].add(taken[of_copy[place]], each.rows)
                continue
            episodes.append(replace(each.episode, scenario=self._scenario))
            self._episodes[place] += self.num_worlds
            self._open[place] = OpenEpisode.starting_with(each.rows)
        self._give_notices(final_view, stepped)
        terminated, truncated = (flag > 0 for flag in flags)
        ticks = np.ones(len(reward), np.int64)
        view = self._set_view([each.rows for each in stepped])
        return Step(reward, terminated, truncated, ticks, final_view, view, episodes)

    def warmup_policy(self) -> Policy | None:
        rng = generator(self._seed, Stream.EXPLORATION)
        held = {
            team: HeldRandom(own.action, rng)
            for team, own in team_specs(self.spec).items()
            if own.action.kind is ActionKind.CONTINUOUS
        }
        self._warmups = list(held.values())
        return ByTeam(self.spec, held) if held else None

    def state_dict(self) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "episodes": list(self._episodes),
            "lives": self._lives,
            "open": [episode.state_dict() for episode in self._open],
            "warmups": [policy.state_dict() for policy in self._warmups],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> ArrayView:
        self._seed, self._lives = state["seed"], state["lives"]
        self._episodes = list(state["episodes"])
        for policy, saved in zip(self._warmups, state["warmups"], strict=False):
            policy.load_state_dict(saved)
        self._open = [OpenEpisode.from_state(saved) for saved in state["open"]]
        rows = self._replayed() if self._open else None
        self.resumes_exactly = rows is not None
        if rows is None:
            rows = self._begin(range(self._lives, self._lives + self.num_worlds))
            self._open = [OpenEpisode.starting_with(own) for own in rows]
        return self._set_view(rows)

    def close(self) -> None:
        copies, self._copies = self._copies, []
        close_all(copies)

    def _begin(self, first_ids: Iterable[int]) -> list[np.ndarray]:
        starts = [
            (self.encoding, self._seed, index, first_id, self.num_worlds)
            for index, first_id in zip(self._episodes, first_ids, strict=True)
        ]
        return self._on_each("begin", starts)

    def _replayed(self) -> list[np.ndarray] | None:
        """Replays the open episodes, and returns each copy's rows, or None if one differs."""
        rows = self._begin(episode.first_id for episode in self._open)
        for place, (copy, episode) in enumerate(zip(self._copies, self._open, strict=True)):
            for actions, expected in zip(episode.actions, episode.checksums, strict=False):
                if checksum(rows[place]) != expected:
                    return None
                copy.ask("step", self._env_actions(self._as_view([rows[place]]), actions))
                rows[place] = copy.answer().rows
            if episode.checksums[-1:] != [checksum(rows[place])]:
                return None
        return rows

    def _on_each(self, method: str, arguments: Sequence[tuple]) -> list[Any]:
        copies = self._copies[: len(arguments)]
        for copy, own in zip(copies, arguments, strict=True):
            copy.ask(method, *own)
        return [copy.answer() for copy in copies]

    def _env_actions(self, view: ArrayView, actions: np.ndarray) -> list[Any]:
        """Each agent's action as a member of its space."""
        spaces, rows = self.encoding.teams.action_spaces, len(view.agent_ids)
        if not self.spec.teams:
            return as_actions(spaces[0], self.spec.action.checked(actions, rows))
        if np.shape(actions) != (shape := (rows, self.spec.action.size)):
            raise ValueError(f"expected actions of shape {shape}, got {np.shape(actions)}")
        members: list[Any] = [None] * rows
        for place, own in enumerate(team_specs(self.spec).values()):
            at = np.flatnonzero(view.feature(TEAM) == place)
            checked = own.action.checked(np.asarray(actions)[at, : own.action.size], len(at))
            for row, member in zip(at, as_actions(spaces[place], checked), strict=True):
                members[row] = member
        return members

    def _set_view(self, rows: Sequence[np.ndarray]) -> ArrayView:
        self._counts, self._view = [len(own) for own in rows], self._as_view(rows)
        self._lives = max(self._lives, int(self._view.agent_ids.max()) + 1)
        return self._view

    def _as_view(self, rows: Sequence[np.ndarray]) -> ArrayView:
        joined = np.concatenate(rows)
        features = {name: joined[:, columns] for name, columns in self._layout.items()}
        worlds = np.arange(len(rows)).repeat([len(own) for own in rows])
        return ArrayView(joined[:, 0].astype(np.int64), features, worlds)

    def _give_notices(self, view: ArrayView, stepped: Sequence[Stepped]) -> None:
        config = self.config
        if config.action_masks is None and any(each.unread_mask for each in stepped):
            config.notice(
                f"{config.name} gave no action mask in its first steps, so a forbidden choice is "
                "replaced by the next allowed one; with env.action_masks=true, a new run learns "
                "from the mask itself"
            )
        if self._bounds is None:
            return
        seen, (low, high) = view.feature(OBSERVATION), self._bounds
        outside = ((seen < low) | (seen > high)) & np.isfinite(seen)
        if len(self.encoding.found.observations) > 1:
            outside &= seen != 0  # another agent's block
        if outside.any():
            fate = "clipped" if config.clip_observations else "used as they are, not clipped"
            config.notice(f"{config.name} gives observations outside its space; they are {fate}")
            self._bounds = None


def close_all(copies: Sequence[Any]) -> None:
    """Closes them all, even if some fail. Processes are told first, so they end together."""
    with ExitStack() as stack:
        for copy in copies:
            stack.callback(copy.close)
        for copy in copies:
            if isinstance(copy, CopyInProcess):
                copy.hang_up()
