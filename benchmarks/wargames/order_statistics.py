"""Measures how Blue moves and fires, to check that an order has the effect that it names."""

import numpy as np

from opencda_marl.worlds.wargames.battle.field import Battlefield
from opencda_marl.worlds.wargames.common.constants import STEP_M
from opencda_marl.worlds.wargames.common.field import Controller


class OrderStatistics(Controller):
    """Watches Blue tick by tick, from its positions and shots alone."""

    pause_every = 1

    def __init__(self) -> None:
        self._sums = dict.fromkeys(
            ("closing", "leftwards", "speed", "ticks", "pairs", "alike"), 0.0
        )
        self._before: tuple[np.ndarray, np.ndarray] | None = None

    def on_pause(self, field: Battlefield, underway: np.ndarray) -> None:
        units, ticks = field.units.copy(), field.battles["tick"].copy()
        if self._before is not None:
            played = ticks == self._before[1] + 1
            self._add(self._before[0][played], units[played], field.n_blue)
        self._before = units, ticks

    def end(self, field: Battlefield) -> None:
        self.on_pause(field, np.arange(0))

    def summary(self) -> dict[str, float | None]:
        """The speeds along and across the line to the enemy, and the share of joint shots."""
        sums = self._sums
        speeds = {name: sums[name] / sums["ticks"] for name in ("closing", "leftwards", "speed")}
        return speeds | {"same_target": sums["alike"] / sums["pairs"] if sums["pairs"] else None}

    def _add(self, before: np.ndarray, after: np.ndarray, n_blue: int) -> None:
        places, alive = before["x"] + 1j * before["y"], before["alive"][:, :n_blue] > 0
        lines = places[:, None, n_blue:] - places[:, :n_blue, None]
        apart = np.where(before["alive"][:, None, n_blue:], np.abs(lines), np.inf)
        threat = np.take_along_axis(lines, apart.argmin(axis=2)[..., None], axis=2)[..., 0]
        step = (after["x"] + 1j * after["y"] - places)[:, :n_blue] / STEP_M
        moved = (step * np.exp(-1j * np.angle(threat)))[alive]
        fired, target = alive & (after["shot"][:, :n_blue] > 0), after["target"][:, :n_blue]
        # Each battalion that fires, with each of its living friends.
        pairs = fired[:, :, None] & alive[:, None] & ~np.eye(n_blue, dtype=bool)
        alike = pairs & fired[:, None] & (target[:, :, None] == target[:, None])
        found = moved.real, moved.imag, np.abs(moved), alive, pairs, alike
        for name, values in zip(self._sums, found, strict=True):
            self._sums[name] += float(values.sum())
