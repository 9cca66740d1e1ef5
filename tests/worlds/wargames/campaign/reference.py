"""The campaign, slowly and plainly. It shares no code with the kernels."""

import math
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean

from tests.worlds.wargames.battle import reference as battle


@dataclass
class Objective:
    x: float
    y: float
    worth: Fraction
    holder: str | None = None


class Campaign(battle.Battle):
    """Both sides are scripts, named by side."""

    size = 2000

    def __init__(self, units, objectives, scripts, *arguments):
        super().__init__(units, *arguments)
        self.objectives, self.scripts = objectives, scripts
        self.score, self.orders = {"blue": 0, "red": 0}, {}

    def living(self, side):
        return [unit for unit in self.side(side) if unit.alive]

    def order_for(self, unit):
        wanted = [o for o in self.objectives if o.holder != unit.side] or self.objectives
        if self.scripts[unit.side] == "nearest":
            return min(wanted, key=unit.distance)
        army = self.living(unit.side)
        return max(wanted, key=lambda o: o.worth / (fmean(u.distance(o) for u in army) + 200))

    def action_of(self, slot, unit):
        enemy, objective = unit.nearest(self.units), self.orders[slot]
        if enemy and unit.distance(enemy) <= 250:
            return self.script("veteran", unit)
        if unit.distance(objective) <= 50:
            return 0, 0, 0
        angle = unit.angle_to(objective)
        return abs(angle) < 1, battle.clamp(angle / 0.1, -1, 1), 0

    def play_tick(self):
        live = {slot: unit for slot, unit in enumerate(self.units) if unit.alive}
        if self.tick % 50 == 0:
            self.orders = {slot: self.order_for(unit) for slot, unit in live.items()}
        self.step({slot: self.action_of(slot, unit) for slot, unit in live.items()})
        for objective in self.objectives:
            there = {u.side for u in self.units if u.alive and u.distance(objective) <= 150}
            if len(there) == 1:
                (objective.holder,) = there
            if objective.holder:
                self.score[objective.holder] += objective.worth

    def is_seen(self, unit):
        enemy = unit.nearest(self.units)
        return unit.alive and enemy is not None and unit.distance(enemy) <= 400


def twin(field, scripts, luck):
    units = [
        battle.Unit(
            "blue" if slot < field.n_blue else "red", r["x"], r["y"], math.atan2(r["sin"], r["cos"])
        )
        for slot, r in enumerate(field.units[0])
    ]
    points = int(field.objectives[0]["points"].sum())
    objectives = [
        Objective(o["x"], o["y"], Fraction(int(o["points"]), points)) for o in field.objectives[0]
    ]
    ground = field.terrain[0].copy()
    return Campaign(
        units,
        objectives,
        scripts,
        ground["elevation"],
        ground["cover"],
        luck,
        field.rules.max_steps,
    )
