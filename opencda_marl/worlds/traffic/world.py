"""The intersection as a batched world: episodes, views and rewards around a simulator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opencda_marl.contracts.world import Episode, Policy, Step, World
from opencda_marl.support.seeding import Stream, generator
from opencda_marl.worlds.records import clear, put, widened
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.drivers.following import Vanilla, cruising_speed
from opencda_marl.worlds.traffic.drivers.safety.shield import Shield
from opencda_marl.worlds.traffic.episodes import TrafficDemand
from opencda_marl.worlds.traffic.hazards import UNDER_WAY, Hazards
from opencda_marl.worlds.traffic.maps import road_to_mix
from opencda_marl.worlds.traffic.measures.measuring import RECENT, Measures
from opencda_marl.worlds.traffic.measures.tracks.of_fleet import FleetTracks
from opencda_marl.worlds.traffic.measures.trajectories import Trajectories
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.scene import Scene
from opencda_marl.worlds.traffic.observation.v2x.radio import Radio
from opencda_marl.worlds.traffic.people.major_road import with_major_road
from opencda_marl.worlds.traffic.people.population import Population
from opencda_marl.worlds.traffic.results import Results
from opencda_marl.worlds.traffic.reward.payment import Reward
from opencda_marl.worlds.traffic.reward.terms import Move
from opencda_marl.worlds.traffic.reward.weights import Weights
from opencda_marl.worlds.traffic.simulators import open_simulator
from opencda_marl.worlds.traffic.spec import intersection_spec
from opencda_marl.worlds.traffic.training_aids import StuckCars, rehearsal_for, staggered
from opencda_marl.worlds.traffic.vehicles.active import (
    ActiveCars,
    find_active_cars,
    first_open_slots,
)
from opencda_marl.worlds.traffic.vehicles.cars import CAR, UNUSED, equip
from opencda_marl.worlds.traffic.vehicles.queues import Queues, index_worlds, queues_of
from opencda_marl.worlds.traffic.viewer import Viewer, Views


class IntersectionWorld(World):
    """Each car of an episode has a slot of its own in `fleet`, from its demand to the end."""

    def __init__(
        self,
        config: IntersectionConfig,
        *,
        training: bool = False,
        mix: Mapping[str, Sequence[Any]] | None = None,
        validation: bool = False,
    ) -> None:
        self.config, self._mix = config, mix or {}
        self.num_worlds = config.worlds
        is_test = not (training or validation)
        self.road = road_to_mix(config, self._mix, is_test=is_test)
        self.demand = TrafficDemand(config, self.road, self._mix, is_test=is_test)
        has_people = min(self.demand.possible("automated_share")) < 1
        has_hazards = any(shares.any for shares in self.demand.possible("hazards"))
        self.spec = intersection_spec(config, people=has_people, hazards=has_hazards)
        self.hazards = Hazards(self.road, self.num_worlds) if has_hazards else None
        used, qualities = self.demand.usable_routes, self.demand.possible("v2x")
        obeyed = with_major_road(self.demand.widest, self.road, self.demand)
        self.population = Population(self.road, obeyed, used) if has_people else None
        self._people = {"people": obeyed.people}
        perfect = all(quality.is_perfect for quality in qualities)
        self._radio = None if perfect else Radio(self.road, config, qualities)
        self._measures = Measures(self.road, config, used)
        self.shield = None
        if config.shield:
            widest = self.demand.widest
            if not self.road.is_network:
                self.road.require_free_starts(widest.longest_car_m, used, "the shield")
            self.shield = Shield(self.road, widest)
        self._weights = Weights(config, is_test=is_test)
        self._reward = Reward(config, self._weights, training=training)
        self._viewer = Viewer(self.road, self._weights, self.hazards, self.population, self._radio)
        self._training = training
        self._rehearsal = rehearsal_for(config, self.road) if training else None
        after_s = config.stuck_after_s if training else None
        self._stuck = StuckCars(after_s, self.road, self.demand) if after_s else None
        self._results = Results(
            config,
            self.road,
            self.demand,
            self._measures,
            self._reward,
            self._weights,
            lists_crashes=is_test,
        )
        self._paused = np.zeros(self.num_worlds, bool)
        self._seed: int | None = None
        self._first_open: np.ndarray
        self._queues: Queues
        self._driver: Policy | None = None
        self.driving: tuple[np.ndarray, np.ndarray]  # the worlds and slots of the latest view
        self.scene: Scene  # the truth behind the latest view
        self.scene_slots: np.ndarray  # the slot of each of its rows
        self._simulator = open_simulator(config, self.road, config.max_speed_mps, used)

    def reset(self, seed: int) -> TrafficView:
        self._seed = seed
        self._simulator.forget()
        self.fleet = np.zeros((self.num_worlds, 0), CAR)
        for part in self._parts.values():
            part.reset()
        self.clocks = np.zeros(self.num_worlds, np.int64)
        self._episodes = self.first_episode + np.arange(self.num_worlds)
        for world in range(self.num_worlds):
            self._begin_episode(world)
        return self._first_view()

    def step(self, actions: np.ndarray) -> Step:
        if self._seed is None:
            raise RuntimeError("call reset(seed) before step")
        worlds, slots = self.driving
        rows, fleet = worlds * self.fleet.shape[1] + slots, self.fleet.reshape(-1)
        wishes = self.spec.action.checked(actions, len(rows))[:, 0]
        if self.shield:
            self.shield.overridden[:] = False
        self._command(rows, wishes)
        before, started = fleet.take(rows), self.clocks.take(worlds)
        self._measures.begin_decision(rows)
        self._advance(rows, wishes)
        if self._stuck:
            self._stuck.remove(self.fleet, rows, self.clocks[worlds], self.scene, self.scene_slots)

        active = find_active_cars(self.fleet, self._queues, worlds, slots)
        if self.hazards:
            self.hazards.update(self.fleet, (active.worlds, active.slots))
        everyone = self._look(active)
        automated = everyone.true.rows
        acted = active.acted.take(automated).nonzero()[0]
        final_view = everyone.true.only(acted)
        after = self.scene.cars.take(final_view.rows)
        terminated = ~active.driving.take(final_view.rows)
        ticks = np.where(terminated, after["end_tick"], self.clocks.take(worlds)) - started
        seconds, ttc = ticks * self.config.tick_s, self._measures.ttc.take(rows)
        overridden = self.shield.overridden.take(rows) if self.shield else np.zeros(len(rows), bool)
        delay, braking = self.population.collect_costs(rows) if self.population else (0.0, 0.0)
        recent = self._measures.recent.take(rows)
        ride = (recent[name] for name in RECENT.names or ())
        move = Move(before, after, final_view, seconds, ttc, overridden, delay, braking, *ride)
        payment = self._reward.pay(move, worlds, slots, self.progress)
        if self._rehearsal:
            self._rehearsal.watch(self.fleet, rows, recent["closeness"], self.clocks)
        self._measures.add_decision(rows, after, payment.reported, overridden)
        if self.population:
            self._tally_people(active)
        self._paused = np.zeros_like(self._paused)

        over = self.clocks >= np.where(active.busy, self._horizon, self._arrival_ticks)
        if self._simulator.in_lockstep:
            over[:] = over.all()
        going_on = self._note_agents(active, active.driving & ~over.take(active.worlds))
        return Step(
            reward=payment.for_learner,
            terms=payment.terms,
            terminated=terminated,
            truncated=~going_on.take(final_view.rows) & ~terminated,
            ticks=ticks,
            final_view=everyone.heard.only(acted) if self._radio else final_view,
            # A new episode starts with an empty road, so the same scene serves the next view.
            view=everyone.heard.only(going_on.take(automated)),
            finished=self._settled_trips(over) if self._training else None,
            episodes=[self._next_episode(world) for world in over.nonzero()[0].tolist()],
        )

    def consult(self, driver: Policy) -> None:
        """During the next step only, let a rule-based driver act again every `control_ticks`."""
        self._driver = driver

    def keep_tracks(self, episodes: range) -> None:
        """Give these episodes their `tracks`. Call it before they begin."""
        self._results.tracks = FleetTracks(self.road, self.config, episodes)

    def keep_trajectories(self) -> Trajectories:
        """Of the next episode, in a world that has one copy. Call it before `reset`."""
        self._results.trajectories = Trajectories(self.road)
        return self._results.trajectories

    def pause(self, paused: np.ndarray) -> None:
        """For the next step only, time stands still in these worlds and their cars do not act."""
        self._paused, acting = paused, ~paused[self.driving[0]]
        self.driving = self.driving[0][acting], self.driving[1][acting]

    @property
    def driven_by_second(self) -> np.ndarray:
        """For each row of the latest view, whether `env.second_policy` drives it."""
        return self._measures.tallies["second"][self.driving]

    def warmup_policy(self) -> Policy:
        return Vanilla(self.config.cruise_speed_kmh)

    def close(self) -> None:
        self._simulator.close()

    def state_dict(self) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "fleet": self.fleet.copy(),
            "clocks": self.clocks.copy(),
            "episodes": self._episodes.copy(),
            **{name: part.state_dict() for name, part in self._parts.items()},
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> TrafficView:
        self._seed = state["seed"]
        self._simulator.forget()
        self.fleet = state["fleet"].copy()
        self.clocks, self._episodes = state["clocks"].copy(), state["episodes"].copy()
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
        return self._first_view()

    def arrivals_file(self) -> bytes:
        """The arrivals of the first world's episode, as a file for `env.replay_file`."""
        cars = self.fleet[0, self.fleet["status"][0] != UNUSED]
        cruise = self.config.cruise_speed_kmh
        cars["recorded_speed"] = cruising_speed(cruise, cars["haste"], cars["recorded_speed"])
        return self.demand.recording(cars)

    @property
    def _parts(self) -> dict[str, Any]:
        """The parts that have a state of their own."""
        parts = {
            "measures": self._measures,
            "reward": self._reward,
            "weights": self._weights if self._weights.are_drawn else None,
            "people": self.population,
            "v2x": self._radio,
            "shield": self.shield,
            "hazards": self.hazards,
            "rehearsal": self._rehearsal,
        }
        return {name: part for name, part in parts.items() if part is not None}

    @property
    def _horizon(self) -> int:
        return self.demand.ticks + self.demand.drain_ticks

    @property
    def _arrival_ticks(self) -> np.ndarray:
        """The number of ticks during which cars arrive in each world's episode."""
        if self._training and self.config.stagger_starts:
            return staggered(self.demand.ticks, self._episodes)
        return np.full(self.num_worlds, self.demand.ticks)

    def _settled_trips(self, over: np.ndarray) -> dict[str, float]:
        """The totals of the trips that have ended since the last step, for the learning curves.

        A trip counts only once all earlier ones have ended. Otherwise crashes, which end sooner,
        would be counted sooner.
        """
        unsettled = self._first_open
        self._first_open = first_open_slots(self.fleet, unsettled)
        settled = np.where(over, self.fleet.shape[1], self._first_open)
        return self._results.of_trips(self.fleet, self.clocks, unsettled, settled)

    def _command(self, rows: np.ndarray, wishes: np.ndarray) -> None:
        targets = np.minimum(wishes, self.config.max_speed_mps)
        if self.shield:
            targets = self.shield.filter(
                self.fleet, self.driving, targets, self.population, self.hazards
            )
        self.fleet.reshape(-1)["target_speed"][rows] = targets

    def _advance(self, decided: np.ndarray, wishes: np.ndarray) -> None:
        """Run to the next decision. People, the shield and a consulted driver act on the way."""
        config, driver, queues = self.config, self._driver, self._queues
        supervised, interval = driver is not None or self.shield is not None, config.control_ticks
        advance = self._simulator.advance
        if self._results.trajectories:
            advance = partial(self._results.trajectories.advance, self._simulator)
        for elapsed in range(0, config.decision_ticks, interval):
            if elapsed and supervised:
                self._act_between_decisions(driver, decided, wishes)
            ticks = np.minimum(interval, self._horizon - self.clocks) * ~self._paused
            on_road = queues.on_road[:, : queues.counts.max()].copy(), queues.counts.copy()
            advance(self.fleet, self.clocks, ticks, queues)
            self.clocks += ticks
            if self.population:
                self.population.drive(self.fleet, self.clocks, self._paused, queues)
            if self._radio:
                self._radio.deliver(self.fleet, self.clocks, queues)
            self._measures.update(self.fleet, self.clocks, queues, on_road)
            if self._results.tracks:
                self._results.tracks.note(self._episodes, self.fleet, self.clocks, queues)
        self._driver = None

    def _act_between_decisions(
        self, driver: Policy | None, decided: np.ndarray, wishes: np.ndarray
    ) -> None:
        active, agents = self._find_agents()
        rows = self.driving[0] * self.fleet.shape[1] + self.driving[1]
        if driver is not None:
            self._command(rows, driver.act(self._view_of(active, agents))[:, 0])
            return
        held = np.full(len(rows), self.config.max_speed_mps)  # for cars that have just started
        held[np.isin(rows, decided)] = wishes[np.isin(decided, rows)]
        self._command(rows, held)

    def _first_view(self) -> TrafficView:
        self._queues, self._driver = queues_of(self.fleet, self.road.routes.table), None
        self._first_open = first_open_slots(self.fleet, np.zeros(self.num_worlds, np.int64))
        return self._view_of(*self._find_agents())

    def _find_agents(self) -> tuple[ActiveCars, np.ndarray]:
        nobody = np.zeros(0, np.int64)
        active = find_active_cars(self.fleet, self._queues, nobody, nobody)
        return active, self._note_agents(active, active.driving & ~self._paused[active.worlds])

    def _note_agents(self, active: ActiveCars, driving: np.ndarray) -> np.ndarray:
        """Which of the cars that drive on are to act next."""
        places = active.worlds, active.slots
        if self.population:
            driving = driving & (self.fleet["person"][places] == 0)
        if self.hazards:
            driving = driving & (self.hazards.stages(places) != UNDER_WAY)
        self.driving = active.worlds[driving], active.slots[driving]
        return driving

    def _view_of(self, active: ActiveCars, agents: np.ndarray) -> TrafficView:
        true, heard = self._look(active)
        return heard.only(agents.take(true.rows)) if self.hazards else heard

    def _look(self, active: ActiveCars) -> Views:
        views = self._viewer.look(self.fleet, active, self._episodes, self.clocks)
        self.scene, self.scene_slots = views.true.scene, active.slots
        return views

    def _tally_people(self, active: ActiveCars) -> None:
        people = np.flatnonzero(self.scene.cars["person"] & ~self._paused[active.worlds])
        rows = active.worlds[people] * self.fleet.shape[1] + active.slots[people]
        rewards, overridden = np.zeros(len(rows)), np.zeros(len(rows), bool)
        self._measures.add_decision(rows, self.scene.cars.take(people), rewards, overridden)

    def _begin_episode(self, world: int) -> None:
        assert self._seed is not None
        seed, episode = self._seed, int(self._episodes[world])
        scenario = self.demand.scenario(seed, episode)
        cars = self.demand.cars(scenario, seed, episode)
        if self._rehearsal:
            rng = generator(seed, Stream.REHEARSAL, episode)
            cars = self._rehearsal.perhaps_instead(world, cars, self.demand.ticks, rng)
        if self._training and self.config.stagger_starts:
            cars = cars[cars["demand_tick"] < self._arrival_ticks[world]]
        self.fleet = widened(self.fleet, len(cars))
        clear(self.fleet, world)
        self.clocks[world] = 0
        put(self.fleet[world], slice(len(cars)), cars)
        self._measures.begin_episode(world, self.fleet.shape[1], cars)
        self._reward.begin_episode(world, self.fleet.shape[1])
        if self._weights.are_drawn:
            rng = generator(seed, Stream.PREFERENCES, episode)
            self._weights.begin_episode(world, self.fleet.shape[1], len(cars), rng)
        if self.shield:
            self.shield.begin_episode(world)
        if self.population:
            rng = generator(seed, Stream.PEOPLE, episode)
            lone_ticks = self.population.begin_episode(world, self.fleet, len(cars), scenario, rng)
            self._measures.tallies["lone_ticks"][world, : len(cars)] = lone_ticks
        equip(self.fleet[world, : len(cars)], self.road.vehicle)
        if self.hazards:
            rng = generator(seed, Stream.HAZARDS, episode)
            chosen = self.hazards.begin_episode(world, self.fleet, len(cars), scenario.hazards, rng)
            self._measures.tallies["hazard"][world, : len(cars)] = chosen
        if self.config.second_policy:
            draws = generator(seed, Stream.SECOND_POLICY, episode).random(len(cars))
            self._measures.tallies["second"][world, : len(cars)] = draws < self.config.second_share
        if self._radio:
            rng = generator(seed, Stream.MESSAGES, episode)
            self._radio.begin_episode(world, self.fleet.shape[1], scenario.v2x, rng)

    def _next_episode(self, world: int) -> Episode:
        """Close a world's episode and begin its next."""
        index, cars = int(self._episodes[world]), self.fleet[world]
        cars = cars[: np.count_nonzero(cars["status"] != UNUSED)]
        ticks = int(self._arrival_ticks[world]), int(self.clocks[world])
        episode = self._results.of_episode(
            index, world, cars, ticks, self._simulator.delays_s(world)
        )
        if self._rehearsal:
            self._rehearsal.end_episode(world, cars)
        self._episodes[world] += self.num_worlds
        self._first_open[world] = 0
        self._begin_episode(world)
        if self._queues.behind.shape == self.fleet.shape:
            index_worlds(self._queues, self.fleet, self.road.routes.table, world, world + 1)
        else:
            self._queues = queues_of(self.fleet, self.road.routes.table)
        scenario = self.demand.scenario(self._seed or 0, index).model_copy(update=self._people)
        return replace(episode, scenario=scenario.scenario_with(self._mix))
