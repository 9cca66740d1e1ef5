"""The battle, slowly and plainly, in angles and degrees. It shares no code with the kernels."""

import math
from dataclasses import dataclass


@dataclass
class Unit:
    side: str
    x: float
    y: float
    heading: float
    strength: float = 1.0
    morale: float = 1.0
    alive: bool = True

    def distance(self, other):
        return math.dist((self.x, self.y), (other.x, other.y))

    def bearing(self, other):
        return math.atan2(other.y - self.y, other.x - self.x)

    def angle_to(self, other):
        """From the heading, counter-clockwise."""
        if self.distance(other) == 0:
            return 0.0
        return math.remainder(self.bearing(other) - self.heading, math.tau)

    def own_values(self):
        direction = [math.cos(self.heading), math.sin(self.heading)]
        values = [self.x / 1000, self.y / 1000, *direction, self.strength, self.morale]
        return values if self.alive else [0] * 6

    def contact(self, other, frame):
        angle = self.angle_to(other) + (self.heading if frame == "world" else 0)
        distance = self.distance(other) / math.hypot(1000, 1000)
        return [distance, math.cos(angle), math.sin(angle), other.strength, other.morale]

    def nearest(self, units):
        enemies = [other for other in units if other.alive and other.side != self.side]
        return min(enemies, key=self.distance, default=None)


def clamp(value, low, high):
    return max(low, min(high, value))


class Battle:
    """On the default field. `luck(slot, tick)` is the uniform number that decides a rout."""

    size = 1000

    def __init__(self, units, elevation, cover, luck, max_steps=500):
        self.units, self.elevation, self.cover, self.luck = units, elevation, cover, luck
        self.max_steps, self.tick, self.winner = max_steps, 0, None

    def side(self, name):
        return [unit for unit in self.units if unit.side == name]

    def under(self, grid, unit):
        return grid[min(int(unit.y * 20 // self.size), 19)][min(int(unit.x * 20 // self.size), 19)]

    def step(self, actions):
        """Takes actions by slot. Returns rewards by slot, and the reward of Blue's commander."""
        live = {slot: unit for slot, unit in enumerate(self.units) if unit.alive}
        for slot, unit in live.items():
            move, rotate, _ = actions[slot]
            unit.heading += 0.1 * rotate
            speed = 5 * move * (1 - 0.5 * self.under(self.elevation, unit))
            unit.x = clamp(unit.x + speed * math.cos(unit.heading), 0, self.size)
            unit.y = clamp(unit.y + speed * math.sin(unit.heading), 0, self.size)

        volleys = {slot: {} for slot in live}
        for slot, unit in live.items():
            in_arc = [
                other
                for other, enemy in live.items()
                if enemy.side != unit.side
                and unit.distance(enemy) <= 200
                and abs(math.degrees(unit.angle_to(enemy))) <= 45
            ]
            if in_arc:
                chosen = min(in_arc, key=lambda other: unit.distance(live[other]))
                target = live[chosen]
                side = abs(math.degrees(target.angle_to(unit)))
                aspect = 1 if side < 45 else 2 if side > 135 else 1.5
                power = 0.05 * actions[slot][2] * (1 - unit.distance(target) / 200) * aspect
                volleys[chosen][slot] = power * unit.strength * (1 - self.under(self.cover, target))

        rewards = dict.fromkeys(live, -0.01)
        for slot, unit in live.items():
            fired = sum(volleys[slot].values())
            loss = min(fired, unit.strength)
            for shooter, volley in volleys[slot].items():
                rewards[shooter] += 5 * loss * volley / fired if volley else 0
            rewards[slot] -= 5 * loss
            unit.strength -= loss
            unit.morale = clamp(unit.morale + (-1.5 * loss if loss else 0.01), 0, 1)
            routs = unit.morale < 0.25 and self.luck(slot, self.tick) < 1 - unit.morale / 0.25
            unit.alive = unit.strength > 0.01 and not routs

        self.tick += 1
        blue = [slot for slot, unit in live.items() if unit.side == "blue"]
        commander = sum(rewards[slot] for slot in blue) / len(self.side("blue"))
        left = {unit.side for unit in self.units if unit.alive}
        if len(left) == 1:
            (self.winner,) = left
            commander += 10 if self.winner == "blue" else -10
            for slot, unit in live.items():
                rewards[slot] += 10 if unit.side == self.winner else -10
        elif not left or self.tick == self.max_steps:
            self.winner = "draw"
        return rewards, commander

    def script(self, name, unit):
        if name == "stationary":
            return 0, 0, 0
        enemy = unit.nearest(self.units)
        angle, far = unit.angle_to(enemy), unit.distance(enemy) > 130
        speed, far_fire = {"line": (0.8, 0.2), "veteran": (1, 1)}[name]
        return speed * (far and abs(angle) < 1), clamp(angle / 0.1, -1, 1), far_fire if far else 1

    def drill(self, option, unit):
        if option < 5:
            return [(0.8, 0, 0.2), (0, 0, 1), (0.6, 1, 0), (0.6, -1, 0), (-1, 0, 0)][option]
        enemy = unit.nearest(self.units)
        return 0, clamp(unit.angle_to(enemy) / 0.1, -1, 1) * (unit.distance(enemy) <= 600), 1

    def macro_step(self, options, red):
        """One option for each Blue battalion. Returns the commander's reward at each tick."""
        running, rewards = {s: o for s, o in enumerate(options) if self.units[s].alive}, []
        while running and not self.winner:
            before = [(unit.strength, unit.morale) for unit in self.units]
            actions = {
                slot: self.drill(running.get(slot, 1), unit)
                if unit.side == "blue"
                else self.script(red, unit)
                for slot, unit in enumerate(self.units)
                if unit.alive
            }
            rewards.append(self.step(actions)[1])
            for slot, option in list(running.items()):
                unit, (strength, morale) = self.units[slot], before[slot]
                if (
                    not unit.alive
                    or len(rewards) == (15 if option in (2, 3) else 30)
                    or unit.morale < 0.25 <= morale
                    or (option in (0, 5) and unit.strength < 0.4 <= strength)
                    or (option == 4 and morale < 0.6 <= unit.morale)
                ):
                    del running[slot]
        return rewards

    def state(self):
        return [value for unit in self.units for value in unit.own_values()] + self.progress()

    def progress(self):
        return [self.tick / self.max_steps]

    def observation(self, unit):
        values = unit.own_values()
        for other in sorted(self.units, key=lambda other: other.side != unit.side):
            if other is unit:
                continue
            if not other.alive or not unit.alive:
                values += [0] * 5
            elif other.side != unit.side and unit.distance(other) > 600:
                values += [1, 0, 0, 0, 0]
            else:
                values += unit.contact(other, "world")
        return values + self.progress()

    def sectors(self, count):
        shares = []
        for sector in range(count):
            there = [
                unit
                for unit in self.units
                if unit.alive and min(int(unit.x * count / 1000), count - 1) == sector
            ]
            blue = sum(unit.strength for unit in there if unit.side == "blue")
            shares.append(blue / sum(unit.strength for unit in there) if there else 0.5)
        return shares

    def brigade_observation(self, frame="heading"):
        blue = self.side("blue")
        status = [v for u in blue for v in ((u.strength, u.morale) if u.alive else (0, 0))]
        return self.sectors(3) + status + threats(blue, self.units, frame) + self.progress()

    def division_observation(self, blue_size, red_size, frame="heading"):
        blue, red = brigades(self.side("blue"), blue_size), brigades(self.side("red"), red_size)
        status = [v for b in blue for v in (b.strength, b.morale, b.alive / blue_size)]
        return self.sectors(5) + status + threats(blue, red, frame) + self.progress()


def threats(own, units, frame):
    values = []
    for unit in own:
        enemy = unit.nearest(units)
        values += unit.contact(enemy, frame) if unit.alive and enemy else [1, 0, 0, 0, 0]
    return values


def brigades(side, size):
    merged = []
    for first in range(0, len(side), size):
        live = [unit for unit in side[first : first + size] if unit.alive]
        x, y, strength, morale = (
            sum(getattr(unit, name) for unit in live) / max(len(live), 1)
            for name in ("x", "y", "strength", "morale")
        )
        heading = math.atan2(*(sum(f(u.heading) for u in live) for f in (math.sin, math.cos)))
        merged.append(Unit(side[0].side, x, y, heading, strength, morale, len(live)))
    return merged
