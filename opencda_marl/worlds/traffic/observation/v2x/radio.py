"""The messages of a batch of worlds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opencda_marl.errors import ConfigError
from opencda_marl.worlds.records import clear, widened
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.v2x import V2XConfig
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.observation.v2x.hearing import as_reported, audiences
from opencda_marl.worlds.traffic.observation.v2x.messages import (
    CHANNEL,
    MESSAGE,
    MOTION_RECORD,
    channel_of,
    deliver,
)
from opencda_marl.worlds.traffic.road.road_map import RoadMap
from opencda_marl.worlds.traffic.vehicles.queues import Queues


class Radio:
    def __init__(
        self, road: RoadMap, config: IntersectionConfig, qualities: Sequence[V2XConfig]
    ) -> None:
        """`qualities` lists every `env.v2x` that an episode may have."""
        for quality in qualities:
            if fault := quality.latency_fault(config.tick_s):
                raise ConfigError(f"env.v2x.latency_s {fault}")
        self._road, self._worlds, self._ticks = road, config.worlds, config.control_ticks
        longest = max(round(quality.latency_s / config.tick_s) for quality in qualities)
        self._depth = -(-longest // self._ticks) + 2
        self.reset()

    def reset(self) -> None:
        self._channels = np.zeros(self._worlds, CHANNEL)
        self._messages = np.zeros((self._worlds, 0), MESSAGE)
        self._trails = np.zeros((self._worlds, 0, self._depth), MOTION_RECORD)

    def begin_episode(
        self, world: int, slots: int, quality: V2XConfig, rng: np.random.Generator
    ) -> None:
        self._channels[world] = channel_of(quality, self._road.tick_s, int(rng.integers(2**63)))
        self._messages, self._trails = widened(self._messages, slots), widened(self._trails, slots)
        clear(self._messages, world)
        clear(self._trails, world)

    def deliver(self, fleet: np.ndarray, clocks: np.ndarray, queues: Queues) -> None:
        """Call after every `control_ticks`."""
        stored = self._messages, self._trails, self._channels
        deliver(fleet, *stored, clocks, queues.on_road, queues.counts, self._ticks)

    def heard(
        self, truth: Scene, slots: np.ndarray, clocks: np.ndarray
    ) -> tuple[Scene, np.ndarray]:
        """The heard scene, and for each automated car of the true scene its row in the new one."""
        road, starts = self._road, truth.world_starts
        pairs, reception = as_reported(
            truth.cars,
            starts,
            slots,
            self._messages,
            self._channels,
            clocks,
            road.routes,
            road.tick_s,
        )
        picks, audience_starts, rows = audiences(pairs, starts, self._channels["range_m"].copy())
        true_rows = picks // 2
        times = truth.time_on_road[true_rows]
        heard = Scene(road, pairs.take(picks), audience_starts, times, reception.take(picks))
        heard.true_rows, heard.weights = true_rows, truth.weights
        return heard, rows

    def state_dict(self) -> dict[str, Any]:
        arrays = {"channels": self._channels, "messages": self._messages, "trails": self._trails}
        return {name: array.copy() for name, array in arrays.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._channels, self._messages, self._trails = (
            state[name].copy() for name in ("channels", "messages", "trails")
        )
