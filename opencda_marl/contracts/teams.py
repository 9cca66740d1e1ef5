"""A world with teams, as each team's policy sees it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opencda_marl.contracts.spec import Metric, Shown, Team, WorldSpec
from opencda_marl.contracts.world import Policy, View

TEAM = "team"  # the feature
EVERYONE = ""  # the one team of a world that declares none

Rows = np.ndarray | slice


def team_by_name(agent: Hashable) -> str:
    """`red_0` is in the team `red`, and a name without digits is a team by itself.

    All other agents are in the team `agent`.
    """
    name = str(agent)
    stem, _, number = name.rpartition("_")
    if stem and number.isdecimal():
        return stem
    return "agent" if any(map(str.isdecimal, name)) else name


def return_of(team: str, per: str | None = None) -> Metric:
    """A team's mean return: the total `reward.TEAM` divided by `agents.TEAM`, or by `per`."""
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
    """A team's mean return in further episodes, in which all other teams act at random."""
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


def team_specs(spec: WorldSpec) -> dict[str, WorldSpec]:
    """The world as each team's policy knows it."""
    return {name: team.spec for name, team in spec.teams.items()} or {EVERYONE: spec}


def team_views(spec: WorldSpec, view: View) -> Iterator[tuple[str, Rows, View]]:
    """Each team's name, its rows and its view. A named team with no live agent is left out."""
    if not spec.teams:
        yield EVERYONE, slice(None), view
        return
    places = view.feature(TEAM)[:, 0]
    for place, (name, team) in enumerate(spec.teams.items()):
        if len(members := np.flatnonzero(places == place)):
            yield name, members, TeamView(view, members, team)


def joined_actions(spec: WorldSpec, view: View, by_team: Mapping[str, np.ndarray]) -> np.ndarray:
    """All agents' actions from each team's. An action that is shorter than others is padded."""
    if not spec.teams:
        return by_team[EVERYONE]
    actions = np.zeros((len(view.agent_ids), spec.action.size))
    for name, rows, _ in team_views(spec, view):
        own = spec.teams[name].spec.action
        actions[rows, : own.size] = own.checked(by_team[name], len(actions[rows]))
    return actions


@dataclass(frozen=True)
class ByTeam:
    """A policy made of one for each team."""

    spec: WorldSpec
    teams: Mapping[str, Policy]

    def act(self, view: View) -> np.ndarray:
        views = team_views(self.spec, view)
        chosen = {name: self.teams[name].act(own) for name, _, own in views}
        return joined_actions(self.spec, view, chosen)
