"""The features that are computed from an echelon's observation alone.

`xp` is NumPy in a world and torch in an exported model, so both run the same code. That code uses
only operations that an ONNX model can hold, which is why it sorts without `argsort`.
"""

import math
from typing import Any

from opencda_marl.worlds.wargames.battle.config import BattleConfig, CommanderConfig
from opencda_marl.worlds.wargames.battle.constants import CONTACT_SIZE, OWN_SIZE
from opencda_marl.worlds.wargames.battle.spec import RANKED_FEATURES, commander_blocks

DERIVED = ("nearest_enemy", "relative_bearings", *RANKED_FEATURES)


def derived_features(env: BattleConfig, xp: Any, rows: Any) -> dict[str, Any]:
    diagonal = math.hypot(env.map_width, env.map_height)
    if isinstance(env, CommanderConfig):
        return _ranked_features(xp, rows, *commander_blocks(env), env.formations, diagonal)
    return battalion_features(xp, rows, env.sides[0], diagonal)


def battalion_features(xp: Any, rows: Any, n_own: int, diagonal: float = 1) -> dict[str, Any]:
    others = (rows.shape[1] - OWN_SIZE - 1) // CONTACT_SIZE
    contacts = rows[:, OWN_SIZE:-1].reshape(-1, others, CONTACT_SIZE)
    distance, east, north, strength, morale = _columns(contacts)
    cos, sin, seen = rows[:, 2:3], rows[:, 3:4], strength > 0
    bearing = east * cos + north * sin, north * cos - east * sin
    contacts = xp.stack([diagonal * xp.where(seen, distance, 1), *bearing, strength, morale], 2)
    nearest = n_own - 1 + xp.where(seen, distance, math.inf)[:, n_own - 1 :].argmin(1)
    return {
        "nearest_enemy": contacts[xp.arange(rows.shape[0]), nearest],
        "relative_bearings": _flat(xp.stack(bearing, 2)),
    }


def _ranked_features(
    xp: Any, rows: Any, sectors: int, status_size: int, count: int, diagonal: float
) -> dict[str, Any]:
    """A commander's observation without its symmetries, so that like situations are learnt once.

    The formations are sorted by the distance of their threats, and the field is reflected if the
    threats lie mostly to the right.
    """
    first_threat, places = sectors + status_size * count, xp.arange(count)
    status = rows[:, sectors:first_threat].reshape(-1, count, status_size)
    threats = rows[:, first_threat:-1].reshape(-1, count, CONTACT_SIZE)
    own, other = threats[:, :, None, 0], threats[:, None, :, 0]
    ranks = ((other < own) | ((other == own) & (places < places[:, None]))).sum(2)
    order = xp.arange(rows.shape[0])[:, None], ((ranks[:, None] == places[:, None]) * places).sum(2)
    reflected = threats[:, :, 2].sum(1)[:, None] < 0
    distance, cos, sin, strength, morale = _columns(threats[order])
    sin, status = xp.where(reflected, -sin, sin), status[order]
    threats = xp.stack([distance, cos, sin, strength, morale], 2)
    metres, angle = diagonal * distance, xp.atan2(sin, cos)
    beyond_others = metres - metres.mean(1)[:, None]
    details = metres, metres, metres, beyond_others, angle, abs(angle), status[..., 0] - strength
    parts = rows[:, :sectors], _flat(status), _flat(threats), rows[:, -1:]
    return {
        "ranked_observation": xp.concat(parts, axis=1),
        "ranked_threats": _flat(xp.stack(details, 2)),  # in the order of `spec.THREAT_DETAILS`
        "ranking": xp.concat([ranks, xp.where(reflected, 1, 0)], axis=1),
    }


def _columns(contacts: Any) -> list[Any]:
    return [contacts[..., column] for column in range(CONTACT_SIZE)]


def _flat(blocks: Any) -> Any:
    return blocks.reshape(-1, blocks.shape[1] * blocks.shape[2])
