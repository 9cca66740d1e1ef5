"""The features that follow from an observation, in operations that an ONNX model can hold.

They repeat `views.py` and `ranking.py`, and every export checks that the two agree.
"""

import math
from typing import Any

from opencda_marl.worlds.wargames.battle.config import BattleConfig, CommanderConfig
from opencda_marl.worlds.wargames.battle.constants import CONTACT_SIZE, OWN_SIZE
from opencda_marl.worlds.wargames.battle.spec import RANKED_FEATURES, commander_blocks

DERIVED = ("nearest_enemy", "relative_bearings", *RANKED_FEATURES)


def derived_features(env: BattleConfig, torch: Any, rows: Any) -> dict[str, Any]:
    diagonal = math.hypot(env.map_width, env.map_height)
    if isinstance(env, CommanderConfig):
        return _ranked(torch, rows, commander_blocks(env)[0], env.formations, diagonal)
    return _of_battalion(torch, rows, env.sides[0], diagonal)


def _of_battalion(torch: Any, rows: Any, n_own: int, diagonal: float) -> dict[str, Any]:
    blocks = rows[:, OWN_SIZE:-1].unflatten(1, (-1, CONTACT_SIZE))
    distance, east, north, strength, morale = blocks.unbind(2)
    cos, sin = rows[:, 2:3], rows[:, 3:4]
    bearing = east * cos + north * sin, north * cos - east * sin
    metres = diagonal * distance.where(strength > 0, 1)
    enemies = torch.stack([metres, *bearing, strength, morale], 2)[:, n_own - 1 :]
    nearest = distance.where(strength > 0, math.inf)[:, n_own - 1 :].argmin(1)
    return {
        "nearest_enemy": enemies.gather(1, nearest[:, None, None].expand(-1, 1, CONTACT_SIZE))[
            :, 0
        ],
        "relative_bearings": torch.stack(bearing, 2).flatten(1),
    }


def _ranked(torch: Any, rows: Any, sectors: int, count: int, diagonal: float) -> dict[str, Any]:
    first_threat, places = -1 - CONTACT_SIZE * count, torch.arange(count)
    threats = rows[:, first_threat:-1].unflatten(1, (count, -1))
    status = rows[:, sectors:first_threat].unflatten(1, (count, -1))
    own, other = threats[:, :, None, 0], threats[:, None, :, 0]
    ranks = ((other < own) | ((other == own) & (places < places[:, None]))).sum(2)
    reorder = (ranks[:, None] == places[:, None]).to(rows.dtype)
    reflected = threats[:, :, 2].sum(1, keepdim=True) < 0
    distance, cos, sin, strength, morale = (reorder @ threats).unbind(2)
    sin, status = sin.where(~reflected, -sin), reorder @ status
    threats = torch.stack([distance, cos, sin, strength, morale], 2)
    metres, angle = diagonal * distance, torch.atan2(sin, cos)
    beyond_others = metres - metres.mean(1, keepdim=True)
    details = metres, metres, metres, beyond_others, angle, angle.abs(), status[..., 0] - strength
    parts = rows[:, :sectors], status.flatten(1), threats.flatten(1), rows[:, -1:]
    return {
        "ranked_observation": torch.cat(parts, 1),
        "ranked_threats": torch.stack(details, 2).flatten(1),
        "ranking": torch.cat([ranks.to(rows.dtype), reflected.to(rows.dtype)], 1),
    }
