"""The campaign as a PettingZoo parallel environment."""

from typing import Any

import numpy as np
from gymnasium import spaces

from opencda_marl.contracts.contest import Player
from opencda_marl.contracts.observation.observer import Observer
from opencda_marl.envs.wargame_env import METADATA, WargameParallelEnv, box
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import OBJECTIVES, SCRIPTS
from opencda_marl.worlds.wargames.campaign.field import CampaignField
from opencda_marl.worlds.wargames.campaign.observation.views import CampaignView, Rows
from opencda_marl.worlds.wargames.campaign.players import ScriptedRed
from opencda_marl.worlds.wargames.campaign.replay.picture import brigades_of, campaign_picture
from opencda_marl.worlds.wargames.campaign.rewards import StepRewards
from opencda_marl.worlds.wargames.campaign.spec import campaign_spec
from opencda_marl.worlds.wargames.common.field import names_of


class CampaignEnv(WargameParallelEnv):
    """Both sides are agents, unless `red` names the script that plays Red.

    A battalion's action is move, rotate and fire, for `decision_ticks` (by default one). At the
    `echelon` of a brigade or a division, an action is an objective for scripted battalions. Each
    side sees the field from its own end, in the row that a policy on the default features reads.
    """

    metadata = {"name": "campaign_v1", **METADATA}  # noqa: RUF012
    field: CampaignField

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
        env = CampaignConfig.model_validate(
            {"num_worlds": 1, "n_blue": n_blue, "n_red": n_red, "echelon": echelon, **keys}
        )
        if not env.is_commander:
            env = env.model_copy(update={"decision_ticks": env.decision_ticks or 1})
        super().__init__(CampaignField(env), red or SCRIPTS[0], render_mode)
        self.config, self._red = env, [ScriptedRed()] if red else []

        spec = campaign_spec(env)
        features = spec.default_features, spec.default_context_features
        self._observer = Observer(spec, *features, max_neighbours)
        layout = self._observer.layout
        high = np.ones(layout.size, np.float32)
        high[layout.ego_size : layout.ego_size + 1] = max_neighbours  # the count of neighbours

        blue_bounds, red_bounds = env.formation_bounds(env.n_blue), env.formation_bounds(env.n_red)
        self._bounds = np.append(blue_bounds, env.n_blue + red_bounds[1:])  # of each agent's slots
        names = names_of(len(blue_bounds) - 1, 0 if red else len(red_bounds) - 1)
        self._add_agents(names, spec.action, spaces.Box(np.full_like(high, -1), high))
        self.state_space = box([-1] * (6 * sum(env.sides) + 4 * OBJECTIVES + 3))

    def state(self) -> np.ndarray:
        """Without fog: each battalion, each objective, both scores and the progress."""
        self._require_begun()
        field, size = self.field, self.field.rules.width
        units, objectives = field.units[0], field.objectives[0]
        status = (units[name] for name in ("cos", "sin", "strength", "morale"))
        each_unit = units["x"] / size, units["y"] / size, *status
        places = objectives["x"] / size, objectives["y"] / size
        parts = (
            (np.column_stack(each_unit) * units["alive"][:, None]).clip(-1, 1),
            np.column_stack([*places, objectives["worth"], objectives["holder"]]),
            field.situation.scores(),
            field.battles["tick"] / field.rules.max_steps,
        )
        return np.concatenate(parts, axis=None, dtype=np.float32)

    def _observe(self, places: list[int]) -> np.ndarray:
        view = CampaignView(self.config, self.field.situation, self._formations(places))
        return self._observer.observe(view)

    def _play(self, places: list[int], actions: np.ndarray) -> tuple[np.ndarray, ...]:
        field, agents = self.field, self._formations(places)
        field.give_orders(Player(self.config, None), agents, actions)
        rewards = StepRewards(self.config, field, agents)
        field.play(self._red)
        gone = (field.units["alive"][0, agents.first] == 0) & (not self.config.is_commander)
        while gone.all() and not self._over:  # play on, so that the last `info` has the winner
            field.play(self._red)
        return rewards.earned(), gone | self._over, np.zeros_like(gone)

    def _formations(self, places: list[int]) -> Rows:
        return Rows(np.zeros(len(places), int), self._bounds[places], self._bounds[1:][places])

    def _picture(self) -> np.ndarray:
        brigades = brigades_of(self.config, self.config)
        return np.asarray(campaign_picture(self.field.situation, self.field.terrain[0], brigades))

    def _info(self) -> dict[str, Any]:
        blue, red = self.field.situation.scores()[:, 0].tolist()
        return super()._info() | {"blue_score": blue, "red_score": red}
