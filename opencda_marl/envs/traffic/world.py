"""The intersection as a batched world: episodes, views and rewards around a simulator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields

from opencda_marl.core.seeding import Stream, generator
from opencda_marl.core.world import Episode, Policy, Step, World
from opencda_marl.envs.traffic.cars import CAR, DRIVING, QUEUED, STUCK, UNUSED
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.constants import TOP_SPEED_MPS
from opencda_marl.envs.traffic.demand import (
    draw_arrivals,
    require_lanes_for_flows,
    usable_routes,
    vary_vehicles,
)
from opencda_marl.envs.traffic.drivers import Vanilla
from opencda_marl.envs.traffic.drivers.following import cruising_speed
from opencda_marl.envs.traffic.features import TrafficView
from opencda_marl.envs.traffic.maps import road_of
from opencda_marl.envs.traffic.recordings import Recorded, arrivals_in_time, recording_of
from opencda_marl.envs.traffic.rewards import Move, Reward, guidance_weights
from opencda_marl.envs.traffic.scene import Scene
from opencda_marl.envs.traffic.shield import Shield
from opencda_marl.envs.traffic.simulators import open_simulator
from opencda_marl.envs.traffic.spec import intersection_spec
from opencda_marl.envs.traffic.trips import TALLY, close_trips, tallied

IDS_PER_EPISODE = 1_000_000


class IntersectionWorld(World):
    """Each car of an episode has a slot of its own in `fleet`, from its demand to the end."""

    def __init__(
        self,
        config: IntersectionConfig,
        *,
        training: bool = False,
        mix: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.config, self._mix = config, mix or {}
        self.spec = intersection_spec(config)
        self.num_worlds = config.worlds
        self.road = road_of(config)
        self.recorded = None
        if config.replay_file:
            path = Path(config.replay_file).expanduser()
            self.recorded = arrivals_in_time(path, self.road, config.max_steps)
        require_lanes_for_flows(config, self.road.routes.table)
        self._shield = None
        if config.shield:
            widest = self._widest_scenario
            self.road.require_free_starts(widest.longest_car_m, self.usable_routes, "the shield")
            self._shield = Shield(self.road, widest)
        self._reward = Reward(config.reward)
        self._guidance = Reward(guidance_weights(config.reward)) if training else None
        self._stuck_after_s = config.stuck_after_s if training else None
        self._seed: int | None = None
        held = self._shield is not None and not self._shield.lets_cars_pull_away
        first_target = 0.0 if held else TOP_SPEED_MPS
        self._simulator = open_simulator(config, self.road, first_target, self.usable_routes)

    def reset(self, seed: int) -> TrafficView:
        self._seed = seed
        self._simulator.forget()
        self.fleet = np.zeros((self.num_worlds, 0), CAR)
        self._tally = np.zeros((self.num_worlds, 0), TALLY)
        self.clocks = np.zeros(self.num_worlds, np.int64)
        self._episodes = self.first_episode + np.arange(self.num_worlds)
        for world in range(self.num_worlds):
            self._begin_episode(world)
        return self._look(self.fleet["status"] == DRIVING)

    def step(self, actions: np.ndarray) -> Step:
        if self._seed is None:
            raise RuntimeError("call reset(seed) before step")
        acting = self.fleet["status"] == DRIVING
        wishes = self.spec.action.checked(actions, acting.sum())[:, 0]
        targets = wishes = wishes.clip(max=self.config.max_speed_mps)
        if self._shield is not None:
            targets = self._shield.filter(self.fleet, wishes)
            self.fleet["overridden"][acting] = targets != wishes
        self.fleet["target_speed"][acting] = targets
        before, started = self.fleet[acting], self.clocks.repeat(acting.sum(axis=1))
        self._advance()

        driving = self.fleet["status"] == DRIVING
        shown = acting | driving
        everyone = self._look(shown)
        worlds = np.nonzero(shown)[0]
        acted = acting[shown]
        final_view = everyone.only(acted)
        after = everyone.scene.cars[acted]
        terminated = after["status"] != DRIVING
        ticks = np.where(terminated, after["end_tick"], self.clocks[worlds[acted]]) - started
        move = Move(before, after, final_view, ticks * self.config.tick_s)
        rewards, ttc = self._reward(move), everyone.scene.ttc[acted]
        self._tally[acting] = tallied(
            self._tally[acting], after, rewards, ttc, self.config.near_miss_ttc_s
        )

        over = self._episodes_over()
        return Step(
            reward=rewards + self._guidance(move) if self._guidance else rewards,
            terminated=terminated,
            truncated=over[worlds[acted]] & ~terminated,
            ticks=ticks,
            final_view=final_view,
            # A new episode starts with an empty road, so the same scene serves the next view.
            view=everyone.only(driving[shown] & ~over[worlds]),
            episodes=[self._next_episode(world) for world in np.flatnonzero(over).tolist()],
        )

    def warmup_policy(self) -> Policy:
        return Vanilla(self.config.cruise_speed_kmh)

    def close(self) -> None:
        self._simulator.close()

    def state_dict(self) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "fleet": self.fleet.copy(),
            "tally": self._tally.copy(),
            "clocks": self.clocks.copy(),
            "episodes": self._episodes.copy(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> TrafficView:
        self._seed = state["seed"]
        self._simulator.forget()
        # By name: a field that an earlier release did not save starts at 0.
        self.fleet, self._tally = (
            require_fields(state["fleet"], CAR),
            require_fields(state["tally"], TALLY),
        )
        self.clocks, self._episodes = state["clocks"].copy(), state["episodes"].copy()
        return self._look(self.fleet["status"] == DRIVING)

    @property
    def usable_routes(self) -> np.ndarray:
        """A recording with any lane change in it counts as `lane_choice: any`."""
        table = self.road.routes.table
        if self.recorded is None:
            return usable_routes(self._widest_scenario, table)
        return table["dedicated"] | ~table["dedicated"][self.recorded.cars["route"]].all()

    def recording(self) -> bytes:
        """The arrivals of the first world's episode, as a file for `env.replay_file`."""
        cars = self.fleet[0, self.fleet["status"][0] != UNUSED]
        cruise = self.config.cruise_speed_kmh
        cars["recorded_speed"] = cruising_speed(cruise, cars["haste"], cars["recorded_speed"])
        return recording_of(Recorded(cars, self._flow_names), self.road)

    @property
    def _widest_scenario(self) -> IntersectionConfig:
        """With lane changes, and with varied cars, if any episode may have them."""
        widest = {"lane_choice": "any", "vary_vehicles": True}
        mixed = {key: value for key, value in widest.items() if value in self._mix.get(key, ())}
        return self.config.model_copy(update=mixed)

    @property
    def _flow_names(self) -> list[str]:
        if self.recorded is not None:
            return self.recorded.flow_names
        return [flow.name or flow.direction for flow in self.config.flows or ()]

    @property
    def _horizon(self) -> int:
        return self.config.max_steps + self.config.drain_steps

    def _advance(self) -> None:
        ticks = np.minimum(self.config.decision_ticks, self._horizon - self.clocks)
        self._simulator.advance(self.fleet, self.clocks, ticks)
        self.clocks += ticks
        if self._stuck_after_s is not None:
            now = np.broadcast_to(self.clocks[:, None], self.fleet.shape)
            overdue = (now - self.fleet["start_tick"]) * self.config.tick_s >= self._stuck_after_s
            stuck = overdue & (self.fleet["status"] == DRIVING)
            self.fleet["status"][stuck], self.fleet["end_tick"][stuck] = STUCK, now[stuck]

    def _look(self, shown: np.ndarray) -> TrafficView:
        worlds, slots = np.nonzero(shown)
        world_starts = np.searchsorted(worlds, np.arange(self.num_worlds + 1))
        scene = Scene(self.road, self.fleet[shown], world_starts)
        ids = self._episodes[worlds] * IDS_PER_EPISODE + slots
        return TrafficView(scene, np.arange(len(ids)), ids)

    def _episodes_over(self) -> np.ndarray:
        status = self.fleet["status"]
        drained = ~((status == QUEUED) | (status == DRIVING)).any(axis=1)
        return (self.clocks >= self._horizon) | (drained & (self.clocks >= self.config.max_steps))

    def _scenario(self, episode: int) -> IntersectionConfig:
        rng = self._generator(Stream.SCENARIO, episode)
        drawn = {
            key: values[int(rng.integers(len(values)))] for key, values in sorted(self._mix.items())
        }
        return self.config.model_copy(update=drawn)

    def _generator(self, stream: Stream, episode: int) -> np.random.Generator:
        assert self._seed is not None
        return generator(self._seed, stream, episode)

    def _begin_episode(self, world: int) -> None:
        scenario = self._scenario(episode := int(self._episodes[world]))
        if self.recorded is None:
            rng = self._generator(Stream.ARRIVALS, episode)
            cars = draw_arrivals(scenario, self.road.routes.table, rng)
        else:
            cars = self.recorded.cars.copy()
        if scenario.vary_vehicles:
            vary_vehicles(cars, self._generator(Stream.VEHICLES, episode))
        if (missing := len(cars) - self.fleet.shape[1]) > 0:
            self.fleet = np.hstack([self.fleet, np.zeros((self.num_worlds, missing), CAR)])
            self._tally = np.hstack([self._tally, np.zeros((self.num_worlds, missing), TALLY)])
        self.fleet[world], self._tally[world], self.clocks[world] = 0, 0, 0
        self.fleet[world, : len(cars)] = cars

    def _next_episode(self, world: int) -> Episode:
        """Close a world's episode and begin its next."""
        index = int(self._episodes[world])
        used = self.fleet["status"][world] != UNUSED
        totals, agents = close_trips(
            self.fleet[world, used], self._tally[world, used], int(self.clocks[world]), self.road
        )
        if self._flow_names:
            agents["flow"] = np.array(self._flow_names, object)[self.fleet["flow"][world, used]]
        self._episodes[world] += self.num_worlds
        self._begin_episode(world)
        return Episode(index, totals, self._scenario(index).scenario, agents)
