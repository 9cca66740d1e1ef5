"""A world with teams, as each team's policy sees it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import Metric, Shown, Team, WorldSpec
from opencda_marl.contracts.world import Policy, View

TEAM = "team"  # the feature


def team_by_name(agent: Hashable) -> str:
    """`red_0` is in `red`, and a word is a team by itself. Other numbered agents are one team."""
    name = str(agent)
    stem, _, number = name.rpartition("_")
    if stem and number.isdecimal():
        return stem
    return "agent" if any(map(str.isdecimal, name)) else name


def return_of(team: str, per: str | None = None) -> Metric:
    """It needs the episode totals `reward.TEAM` and, unless it is `per` another, `agents.TEAM`."""
    return Metric(
        f"teams.{team}.mean_return",
        f"reward.{team}",
        per or f"agents.{team}",
        f"Learning/mean_return/{team}",
        label=f"Return of {team}",
        format="{:.3f}",
        better="higher",
    )


def against_random(team: str) -> Metric:
    """The same when all other teams act at random. It comes from episodes of its own."""
    label = f"Return of {team} against random play"
    name = f"teams.{team}.return_against_random"
    return Metric(name, name, label=label, better="higher", shown=Shown.AFTER_A_RUN)


@dataclass(frozen=True)
class TeamView:
    """The rows and columns of one team."""

    everyone: View
    members: np.ndarray
    team: Team

    @property
    def agent_ids(self) -> np.ndarray:
        return self.everyone.agent_ids[self.members]

    @property
    def worlds(self) -> np.ndarray | None:
        worlds = getattr(self.everyone, "worlds", None)
        return None if worlds is None else worlds[self.members]

    def feature(self, name: str) -> np.ndarray:
        values = self.everyone.feature(name)[self.members]
        return values[:, self.team.columns[name]] if name in self.team.columns else values

    def context(self, names: Sequence[str], limit: int, *choice: Any) -> tuple[Any, Any]:
        found, counts = self.everyone.context(names, limit, *choice)
        return found[self.members], counts[self.members]


def team_views(spec: WorldSpec, view: View) -> Iterator[tuple[str, TeamView]]:
    """Of the teams that have a live agent."""
    places = view.feature(TEAM)[:, 0]
    for place, (name, team) in enumerate(spec.teams.items()):
        if len(members := np.flatnonzero(places == place)):
            yield name, TeamView(view, members, team)


@dataclass(frozen=True)
class ByTeam:
    """A policy made of one for each team."""

    spec: WorldSpec
    teams: Mapping[str, Policy]

    def act(self, view: View) -> np.ndarray:
        actions = np.zeros((len(view.agent_ids), self.spec.action.size))
        for name, own in team_views(self.spec, view):
            actions[own.members, : own.team.spec.action.size] = self.teams[name].act(own)
        return actions
