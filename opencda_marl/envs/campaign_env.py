"""The campaign as a PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from opencda_marl.contracts.observation.observer import Observer
from opencda_marl.envs.battle_view import METADATA, action_of, box, require_render_mode
from opencda_marl.worlds.wargames.battle.engine.records import ONGOING, WINNERS
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import OBJECTIVES, ORDER_TICKS, SCRIPTS
from opencda_marl.worlds.wargames.campaign.field import CampaignField
from opencda_marl.worlds.wargames.campaign.observation.views import CampaignView, Rows
from opencda_marl.worlds.wargames.campaign.opponents import ScriptedRed
from opencda_marl.worlds.wargames.campaign.players import Player
from opencda_marl.worlds.wargames.campaign.replay.picture import brigades_of, campaign_picture
from opencda_marl.worlds.wargames.campaign.results import scores
from opencda_marl.worlds.wargames.campaign.rewards import Ledger
from opencda_marl.worlds.wargames.campaign.spec import campaign_spec

_FIRST = np.zeros(1, np.int64)


class CampaignEnv(ParallelEnv):
    """Both sides are agents, unless `red` names the script that plays Red.

    A battalion's action is move, rotate and fire, for `decision_ticks` (by default one). At the
    `echelon` of a brigade or a division, an action is an objective for scripted battalions. Each
    side sees the field from its own end, in the row that a policy on the default features reads.
    """

    metadata = {"name": "campaign_v1", **METADATA}  # noqa: RUF012

    def __init__(
        self,
        n_blue: int = 8,
        n_red: int = 8,
        red: str | None = None,
        echelon: str = "battalion",
        *,
        max_neighbours: int = 8,
        render_mode: str | None = None,
        **keys: Any,
    ) -> None:
        """`keys` are other keys of the `env` section, such as `max_steps` and `rewards`."""
        if red not in (None, *SCRIPTS):
            raise ValueError(f"red must be {', '.join(SCRIPTS)} or None; got {red!r}")
        if chained := keys.keys() & {"subordinates", "under_orders", "num_worlds"}:
            raise ValueError(f"{min(chained)} is only for training, and not for CampaignEnv")
        require_render_mode(render_mode)
        env = CampaignConfig.model_validate(
            {"num_worlds": 1, "n_blue": n_blue, "n_red": n_red, "echelon": echelon, **keys}
        )
        self.config = (
            env
            if env.commands
            else env.model_copy(update={"decision_ticks": env.decision_ticks or 1})
        )
        self.field, self.render_mode = CampaignField(self.config), render_mode
        self._player, self._spec = Player(self.config, None), campaign_spec(self.config)
        self._red, self._script = red and ScriptedRed(None), SCRIPTS.index(red or SCRIPTS[0])
        self._observer = Observer(
            self._spec,
            self._spec.default_features,
            self._spec.default_context_features,
            max_neighbours,
        )
        self._meet_agents(max_neighbours)
        self.agents: list[str] = []
        self._rng, self._begun = np.random.default_rng(), False

    def _meet_agents(self, max_neighbours: int) -> None:
        env, layout = self.config, self._observer.layout
        sides = {"blue": (0, env.n_blue)} | ({} if self._red else {"red": (env.n_blue, env.n_red)})
        bounds = {side: start + env.formations_of(size) for side, (start, size) in sides.items()}
        self.possible_agents = [f"{s}_{n}" for s in sides for n in range(len(bounds[s]) - 1)]
        firsts, stops = (
            np.concatenate([b[part] for b in bounds.values()]) for part in np.s_[:-1, 1:]
        )
        self._everyone = Rows(np.zeros_like(firsts), firsts, stops)
        self._places = {agent: place for place, agent in enumerate(self.possible_agents)}
        high = np.ones(layout.size, np.float32)
        high[layout.ego_size : layout.ego_size + 1] = max_neighbours  # their count
        low = np.full_like(high, -1)
        self.observation_spaces = {agent: spaces.Box(low, high) for agent in self._places}
        self.action_spaces = {
            agent: spaces.Discrete(OBJECTIVES) if env.commands else box(self._spec.action.low)
            for agent in self._places
        }
        self.state_space = box([-1] * (6 * (env.n_blue + env.n_red) + 4 * OBJECTIVES + 3))

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[self._known(agent)]

    def reset(
        self, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, dict]]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.field.deploy(_FIRST, _FIRST, int(self._rng.integers(2**63)), [self._script])
        self.agents, self._begun = list(self.possible_agents), True
        return self._observations(self.agents, self._everyone), {a: {} for a in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """An action for a battalion that has left the field is ignored.

        If that leaves no agents, the scripts play on to the end, so that `info` has the winner.
        """
        self._require_begun()
        if not (acted := self.agents):
            raise RuntimeError("the campaign is over; call reset() to begin another")
        for agent in actions.keys() - self._places.keys():
            self._known(agent)
        places = [self._places[agent] for agent in acted]
        field, rows = self.field, Rows(*(column[places] for column in self._everyone))
        self._player.carry_out(field, rows, self._checked(actions))
        ledger = Ledger(self.config, field, rows)
        self._play(self.config.decision_every)
        gone = (field.units["alive"][0, rows.first] == 0) & (not self.config.commands)
        if gone.all():
            self._play(self.config.max_steps)
        ended = (gone | (field.battles["outcome"][0] != ONGOING)).tolist()
        self.agents = [agent for agent, done in zip(acted, ended, strict=True) if not done]
        info = self._info()
        return (
            self._observations(acted, rows),
            dict(zip(acted, ledger.rewards().tolist(), strict=True)),
            dict(zip(acted, ended, strict=True)),
            dict.fromkeys(acted, False),
            {agent: info.copy() for agent in acted},
        )

    def state(self) -> np.ndarray:
        """Without fog: each battalion, each objective, both scores and the progress."""
        self._require_begun()
        field, size = self.field, self.field.rules.width
        units, objectives = field.units[0], field.objectives[0]
        each_unit = (
            units["x"] / size,
            units["y"] / size,
            *(units[name] for name in ("cos", "sin", "strength", "morale")),
        )
        each_objective = (
            objectives["x"] / size,
            objectives["y"] / size,
            *(objectives[name] for name in ("worth", "holder")),
        )
        parts = (
            (np.column_stack(each_unit) * units["alive"][:, None]).clip(-1, 1),
            np.column_stack(each_objective),
            scores(field.situation),
            field.battles["tick"] / field.rules.max_steps,
        )
        return np.concatenate(parts, axis=None, dtype=np.float32)

    def render(self) -> np.ndarray | None:
        if self.render_mode is None:
            return None
        self._require_begun()
        brigades = brigades_of(self.config, self.config, self.field.rules.n_blue, self.field.n_red)
        return np.asarray(campaign_picture(self.field.situation, self.field.terrain[0], brigades))

    def _play(self, ticks: int) -> None:
        field = self.field
        while ticks and len(field.underway):
            if self._red:
                self._red.play(field, _FIRST)
            stretch = min(ticks, ORDER_TICKS - int(field.battles["tick"][0]) % ORDER_TICKS)
            field.advance(stretch)
            ticks -= stretch

    def _checked(self, actions: Mapping[str, Any]) -> np.ndarray:
        """All at once and, if that fails, one by one to name the agent."""
        action, count = self._spec.action, len(self.agents)
        try:
            return action.checked(np.reshape([actions[a] for a in self.agents], (count, -1)), count)
        except (KeyError, TypeError, ValueError):
            return np.array([action_of(agent, actions, action) for agent in self.agents])

    def _observations(self, agents: list[str], rows: Rows) -> dict[str, np.ndarray]:
        seen = self._observer.observe(CampaignView(self.config, self.field.situation, rows))
        return dict(zip(agents, seen, strict=True))

    def _info(self) -> dict[str, Any]:
        battle, (blue, red) = self.field.battles[0], scores(self.field.situation)[:, 0].tolist()
        winner = {"winner": WINNERS[battle["outcome"]]} if battle["outcome"] != ONGOING else {}
        return {"step_count": int(battle["tick"]), "blue_score": blue, "red_score": red, **winner}

    def _known(self, agent: str) -> str:
        if agent not in self._places:
            raise ValueError(f"unknown agent {agent!r}; there are {', '.join(self._places)}")
        return agent

    def _require_begun(self) -> None:
        if not self._begun:
            raise RuntimeError("call reset() first")
