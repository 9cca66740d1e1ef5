"""Which of an environment's agents share a policy."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from fnmatch import fnmatchcase

from gymnasium import Space

from opencda_marl.contracts.teams import team_by_name
from opencda_marl.errors import ConfigError
from opencda_marl.worlds.external.config import BY_NAME, SHARED, ExternalConfig
from opencda_marl.worlds.external.spaces import shared_action_space

NAMES_SHOWN = 6


class Teams:
    """Groups agents as `env.teams` says. Agents of one name but different actions stay apart."""

    def __init__(self, actions: Mapping[Hashable, Space], config: ExternalConfig) -> None:
        self._rule, self._name = config.teams, config.name
        members = defaultdict(list)
        for agent in actions:
            members[self._named_for(agent)].append(agent)
        for team in self._rule if isinstance(self._rule, dict) else ():
            if team not in members:
                raise ConfigError(
                    f"the team {team} of env.teams has none of the agents of {self._name}: "
                    f"{listed(list(actions))}"
                )
        self.members: dict[str, list[Hashable]] = {}
        for team, agents in members.items():
            alike = all(actions[agent] == actions[agents[0]] for agent in agents)
            apart = self._rule == BY_NAME and not alike
            self.members |= {str(agent): [agent] for agent in agents} if apart else {team: agents}
        self.names = list(self.members)
        self.action_spaces = [
            shared_action_space([actions[agent] for agent in agents], self._name)
            for agents in self.members.values()
        ]
        self._places = {
            agent: place for place, agents in enumerate(self.members.values()) for agent in agents
        }

    def place_of(self, agent: Hashable) -> int:
        """The index of an agent's team, even if the environment had not listed that agent."""
        if agent in self._places:
            return self._places[agent]
        if (team := self._named_for(agent)) in self.members:
            return self.names.index(team)
        if len(self.names) == 1:
            return 0
        raise ConfigError(
            f"the agent {agent} of {self._name} is in none of the teams {listed(self.names)}"
        )

    def _named_for(self, agent: Hashable) -> str:
        if not isinstance(self._rule, dict):
            return SHARED if self._rule == SHARED else team_by_name(agent)
        found = [team for team, patterns in self._rule.items() if _matches(str(agent), patterns)]
        if len(found) != 1:
            where = f"the teams {' and '.join(found)}" if found else "no team"
            raise ConfigError(f"env.teams puts the agent {agent} of {self._name} in {where}")
        return found[0]


def listed(names: list) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(map(str, names[:NAMES_SHOWN])) + more


def _matches(agent: str, patterns: str | tuple[str, ...]) -> bool:
    """As a shell's pattern such as `red_*`, or as a regular expression such as `red_\\d+`."""
    if not isinstance(patterns, str):
        return any(_matches(agent, pattern) for pattern in patterns)
    try:
        return fnmatchcase(agent, patterns) or bool(re.fullmatch(patterns, agent))
    except re.error:  # such as `*_0`, which is only a shell's pattern
        return False
