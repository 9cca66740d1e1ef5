"""The wider picture: both armies and the objectives.

Only `measure_state` reads enemies that the side has not seen.
"""

import math

import numpy as np

from opencda_marl.support.kernels import inlined, kernel
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.engine.records import NO_ORDER
from opencda_marl.worlds.wargames.campaign.engine.scripts import MASS, renumbered
from opencda_marl.worlds.wargames.campaign.observation.formations import body, is_outside, nearness
from opencda_marl.worlds.wargames.campaign.spec import FAR_M
from opencda_marl.worlds.wargames.common.engine.geometry import distance, sighting, squared_distance
from opencda_marl.worlds.wargames.common.engine.records import Record

AROUND_M = 300.0
MEMORY_TICKS = 75.0  # the age at which a sighting counts half
NOTHING_LOST = -1


@kernel
def measure_army(
    units: np.ndarray,
    battles: np.ndarray,
    objectives: np.ndarray,
    max_steps: int,
    rows: np.ndarray,
    found: np.ndarray,
) -> None:
    for row, own in enumerate(rows):
        army, battle, seen = units[own.world], battles[own.world], found[row]
        size = own.stop_friend - own.first_friend
        seen.progress = battle.tick / max_steps
        lead = (battle.blue_points - battle.red_points) / (battle.points * max_steps)
        seen.lead, seen.final_lead = own.side * lead, own.side * battle.final_lead
        x, y, seen.spread, strength = body(army, own.first_friend, own.stop_friend)
        seen.strength, seen.own_share = strength / size, own.strength / max(strength, 1e-9)
        seen.own_distance = math.sqrt((own.x - x) ** 2 + (own.y - y) ** 2)
        believed = in_sight = age = 0.0
        for slot in range(own.first_enemy, own.stop_enemy):
            enemy = army[slot]
            believed += enemy.seen_strength
            in_sight += enemy.seen * enemy.seen_strength
            age += enemy.seen_strength * (battle.tick - enemy.seen_at)
        seen.enemy_strength, seen.enemy_in_sight = believed / size, in_sight / size
        seen.enemy_unseen_for = age / max(believed, 1e-9)
        lost = _last_loss(own, objectives[own.world])
        since = 0 if lost == NOTHING_LOST else objectives[own.world, lost].taken_at
        seen.enemy_idle_for = battle.tick - since


@inlined
def _last_loss(own: Record, objectives: np.ndarray) -> int:
    """The objective that the enemy took most recently, which is a clue to where it is."""
    lost, when = NOTHING_LOST, -1
    for number in range(c.OBJECTIVES):
        objective = objectives[renumbered(number, own.side)]
        if objective.holder == -own.side and objective.taken_at > when:
            lost, when = renumbered(number, own.side), objective.taken_at
    return lost


@kernel
def measure_objectives(
    units: np.ndarray,
    battles: np.ndarray,
    objectives: np.ndarray,
    rows: np.ndarray,
    by_distance: bool,
    found: np.ndarray,
) -> None:
    for row, own in enumerate(rows):
        army, places, tick = units[own.world], objectives[own.world], battles[own.world].tick
        lost = _last_loss(own, places)
        for number in range(c.OBJECTIVES):
            index = renumbered(number, own.side)
            objective = places[index]
            seen = found[row, _rank(own, places, number) if by_distance else number]
            seen.distance, seen.ahead, seen.left = sighting(own, objective)
            seen.worth, seen.holder = objective.worth, own.side * objective.holder
            seen.held_for = tick - objective.taken_at
            seen.depth = c.FIELD_M / 2 + own.side * (objective.x - c.FIELD_M / 2)
            seen.from_last_loss = (
                FAR_M if lost == NOTHING_LOST else distance(objective, places[lost])
            )
            _count_friends(own, army, objective, index, seen)
            _count_enemies(own, army, objective, tick, seen)


@inlined
def _rank(own: Record, objectives: np.ndarray, number: int) -> int:
    rank, away = 0, squared_distance(own, objectives[renumbered(number, own.side)])
    for other in range(c.OBJECTIVES):
        others = squared_distance(own, objectives[renumbered(other, own.side)])
        rank += other != number and (others, other) < (away, number)
    return rank


@inlined
def _count_friends(
    own: Record, units: np.ndarray, objective: Record, index: int, seen: Record
) -> None:
    near = nearer = facing = ordered = own_order = 0.0
    least, own_distance = FAR_M, distance(own, objective)
    for slot in range(own.first_friend, own.stop_friend):
        unit = units[slot]
        if not is_outside(own, slot):
            own_order += unit.strength * (unit.order == index)
        elif unit.alive:
            away, ahead, _ = sighting(unit, objective)
            near += unit.strength * nearness(away**2, AROUND_M)
            nearer += unit.strength * (away < own_distance)
            facing += unit.strength * _faces(ahead)
            ordered += unit.strength * (unit.order == index)
            least = min(least, away)
    size = own.stop_friend - own.first_friend
    seen.friends_near, seen.friends_nearer = near / size, nearer / size
    seen.friends_facing, seen.friend_distance = facing / size, least
    seen.own_order, seen.friends_ordered = own_order / max(own.strength, 1e-9), ordered / size
    seen.superior_order = units[own.first].command == index


@inlined
def _count_enemies(
    own: Record, units: np.ndarray, objective: Record, tick: int, seen: Record
) -> None:
    """Count enemies where they were last seen. An older sighting has less weight."""
    near = facing = on_way = distances = total = 0.0
    way_x, way_y = objective.x - own.x, objective.y - own.y
    way_squared = max(way_x**2 + way_y**2, 1e-9)
    for slot in range(own.first_enemy, own.stop_enemy):
        enemy = units[slot]
        if enemy.seen_strength:
            weight = enemy.seen_strength * nearness((tick - enemy.seen_at) ** 2, MEMORY_TICKS)
            dx, dy = objective.x - enemy.seen_x, objective.y - enemy.seen_y
            away = max(math.sqrt(dx * dx + dy * dy), 1e-9)
            near += weight * nearness(away**2, AROUND_M)
            facing += weight * _faces((dx * enemy.seen_cos + dy * enemy.seen_sin) / away)
            back = min(max((dx * way_x + dy * way_y) / way_squared, 0.0), 1.0)
            aside = (dx - back * way_x) ** 2 + (dy - back * way_y) ** 2
            on_way += weight * nearness(aside, AROUND_M)
            distances, total = distances + weight * away, total + weight
    size = own.stop_friend - own.first_friend
    seen.enemies_near, seen.enemies_facing = near / size, facing / size
    seen.enemies_on_way = on_way / size
    seen.enemy_distance = distances / total if total else FAR_M


@inlined
def _faces(cosine: float) -> float:
    """This is 1 for straight ahead, and a half at about 23 degrees."""
    return max(cosine, 0.0) ** 8


@kernel
def measure_state(
    units: np.ndarray,
    battles: np.ndarray,
    objectives: np.ndarray,
    rows: np.ndarray,
    found: np.ndarray,
) -> None:
    for row, own in enumerate(rows):
        army, battle, seen = units[own.world], battles[own.world], found[row]
        size = own.stop_friend - own.first_friend
        x, y, seen.enemy_spread, strength = body(army, own.first_enemy, own.stop_enemy)
        our_x, our_y, _, _ = body(army, own.first_friend, own.stop_friend)
        seen.enemy_strength = strength / size
        seen.enemy_distance = math.sqrt((own.x - x) ** 2 + (own.y - y) ** 2)
        seen.armies_apart = math.sqrt((our_x - x) ** 2 + (our_y - y) ** 2)
        for slot in range(own.first_enemy, own.stop_enemy):
            enemy = army[slot]
            seen.enemies_near += (
                enemy.strength * nearness(squared_distance(own, enemy), c.SIGHT_M) / size
            )
            if enemy.alive and enemy.order != NO_ORDER:
                aim = objectives[own.world, enemy.order]
                threat = aim.worth * nearness(squared_distance(enemy, aim), AROUND_M)
                if aim.holder != -own.side:
                    seen.threatened_worth = max(seen.threatened_worth, threat)
        seen.against_snapshot = battle.snapshot > 0
        seen.against_mass = not battle.snapshot and battle.script % len(c.SCRIPTS) == MASS
        seen.against_learned_battalions = battle.snapshot > 0 or battle.script >= len(c.SCRIPTS)
