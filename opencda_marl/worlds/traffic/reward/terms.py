"""The terms of the reward: what each measures of a move, before it is weighted."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from opencda_marl.errors import RunError
from opencda_marl.support.plugins import load_plugin
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.cues import GAPS, SHARING_ROAD
from opencda_marl.worlds.traffic.config.rewards import RewardThresholds
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS
from opencda_marl.worlds.traffic.observation.features import TrafficView
from opencda_marl.worlds.traffic.observation.neighbours import share_among_blockers
from opencda_marl.worlds.traffic.vehicles.cars import ARRIVED, CRASHED, STUCK
from opencda_marl.worlds.traffic.vehicles.stopping import stopping_distances

HAZARD_SLACK_M = 0.3  # so that standing at the edge of a zone is no hazard
WAITING_RANGE_M = 3.0  # a car this near a yield zone has a reason to stand
IDLING_BELOW_MPS = 3.0
OVERCOMMITTED_M = (-4.0, 0.0)  # the stopping margins at which that term is 1, and 0
PATIENCE_S = 3.0
PROGRESS_UNIT_M = 5.0
RUSHING_FROM_S = 0.15
FULL_PULL_MPS = 1.5  # a target this far above the speed gives full acceleration


@dataclass(frozen=True)
class Move:
    """What became of the cars that acted."""

    before: np.ndarray
    after: np.ndarray
    view: TrafficView  # the true view of the same cars after the move
    seconds: np.ndarray
    ttc: np.ndarray | float = np.inf  # the least time to collision with any other car
    overridden: np.ndarray | bool = False  # whether the shield changed the car's target
    # The seconds of delay and of hard braking that each car caused people.
    people_delay: np.ndarray | float = 0.0
    people_braking: np.ndarray | float = 0.0
    # The car's own seconds of hard braking, and outside any bound of comfort.
    hard_braking: np.ndarray | float = 0.0
    discomfort: np.ndarray | float = 0.0
    closeness: np.ndarray | float = 0.0  # from 0, if no car came within 1.25 m, to 1 at a touch
    fuel: np.ndarray | float = 0.0  # mL
    first_hard_braking: np.ndarray | float = 0.0  # 1 if it was the first of the car's trip

    def only(self, rows: np.ndarray) -> "Move":
        each = (getattr(self, field.name) for field in fields(self)[3:])
        figures = (np.broadcast_to(figure, self.seconds.shape)[rows] for figure in each)
        return Move(self.before[rows], self.after[rows], self.view.only(rows), *figures)

    @property
    def ticks(self) -> np.ndarray:
        return np.rint(self.seconds / self.view.scene.road.tick_s)

    @property
    def top_speed_mps(self) -> float:
        return self.view.scene.road.top_speed_mps

    @property
    def moving(self) -> np.ndarray:
        """Rises from 0 at a standstill to 1 at the speed below which a car idles."""
        return _pace(self.after["speed"], self.top_speed_mps)

    @cached_property
    def delay(self) -> np.ndarray:
        """The seconds lost against a lone car that drives flat out, so bends cost nothing."""
        free_flow_time = self.view.scene.road.free_flow_time
        return self.seconds - (free_flow_time(self.after) - free_flow_time(self.before))


def _pace(speed: np.ndarray, top_speed_mps: float) -> np.ndarray:
    return np.clip(speed / min(IDLING_BELOW_MPS, top_speed_mps), 0, 1)


def _hazard(move: Move) -> np.ndarray:
    """Rises from 0 to 1 as stopping would take from half to all of the way to a yield zone.

    A crash comes seconds after the choice that caused it, but this term is charged at once.
    """
    room = move.view.feature("yield_distance")[:, 0] + HAZARD_SLACK_M
    stopping_m = stopping_distances(move.after, move.view.scene.road.vehicle)
    return move.seconds * np.clip(2 * stopping_m / room - 1, 0, 1)


def _idling(move: Move) -> np.ndarray:
    """Charges standing for no reason. `hazard` alone teaches all cars to wait, which gridlocks."""
    pace = np.maximum(move.after["speed"], move.after["target_speed"])  # pulling away is not idle
    slowness = 1 - _pace(pace, move.top_speed_mps)
    return move.seconds * slowness * (move.view.feature("yield_distance")[:, 0] > WAITING_RANGE_M)


def _rushing(move: Move) -> np.ndarray:
    """Charges driving on while early for the gap, as time is best lost far from the junction."""
    early = np.clip(move.view.feature("gap_wait")[:, 0] / RUSHING_FROM_S, 0, 1)
    return move.seconds * early * move.moving


def _dawdling(move: Move) -> np.ndarray:
    """Charges being slow to take an open gap, which holds up all the cars that wait."""
    late = np.clip(-move.view.feature("gap_wait")[:, 0] / RUSHING_FROM_S, 0, 1)
    target = move.after["target_speed"]
    held_back = np.clip(1 - (target - move.before["speed"]) / FULL_PULL_MPS, 0, 1)
    return move.seconds * late * held_back * (target < move.top_speed_mps - FULL_PULL_MPS)


def _blocking(move: Move) -> np.ndarray:
    """Each car's delay, shared among the cars that are on the road that it has yet to drive."""
    scene, rows = move.view.scene, move.view.rows
    lost = np.zeros(len(scene.cars))
    lost[rows] = move.delay.clip(min=0)
    return share_among_blockers(scene.neighbours(SHARING_ROAD), lost)[rows]


def _junction_delay(move: Move) -> np.ndarray:
    """Time that is lost inside the junction, where a slow car is in everyone's way."""
    return move.delay * (move.view.feature("dist_to_intersection")[:, 0] == 0)


def _overcommitted(move: Move) -> np.ndarray:
    """Rises to 1 as neither of two cars could stop short of their shared road any more.

    It is the same for both, and so does not say which of them should have slowed.
    """
    ranked, counts, _ = move.view.scene.neighbours(SHARING_ROAD)
    margin = np.where(counts > 0, ranked["remoteness"][:, 0], np.inf)[move.view.rows]
    return move.seconds * move.moving * np.interp(margin, OVERCOMMITTED_M, (1, 0))


Term = Callable[[Move], np.ndarray | float]

TERMS: dict[str, Term] = {
    "arrival": lambda move: move.after["status"] == ARRIVED,
    "collision": lambda move: move.after["status"] == CRASHED,
    "stuck": lambda move: move.after["status"] == STUCK,
    "delay": lambda move: move.delay,
    "junction_delay": _junction_delay,
    "standing": lambda move: move.seconds * np.minimum(move.after["standing_s"] / PATIENCE_S, 1),
    "hard_braking": lambda move: move.hard_braking,
    "discomfort": lambda move: move.discomfort,
    "fuel": lambda move: move.fuel,
    "closeness": lambda move: move.seconds * move.moving * move.closeness**2,
    "people_delay": lambda move: move.people_delay,
    "people_braking": lambda move: move.people_braking,
    "blocking": _blocking,
    "overcommitted": _overcommitted,
    "hazard": _hazard,
    "idling": _idling,
    "overridden": lambda move: move.seconds * move.overridden,
    "progress": lambda move: (move.after["distance"] - move.before["distance"]) / PROGRESS_UNIT_M,
}
TERMS_FOR_GAPS: dict[str, Term] = {"hazard": _rushing, "idling": _dawdling}
TERMS_AS_COSTS: dict[str, Term] = {"hard_braking": lambda move: move.first_hard_braking}


def _tick_terms(limits: RewardThresholds) -> dict[str, Term]:
    """The terms that are paid per tick. Each is judged once, at the end of a decision."""

    def kmh(cars: np.ndarray) -> np.ndarray:
        return cars["speed"] * KMH_PER_MPS

    def clear_road(move: Move) -> np.ndarray:
        clear = move.view.feature("dist_to_front_vehicle")[:, 0] > limits.clear_gap_m
        return move.ticks * clear * move.after["speed"] / move.top_speed_mps

    def yielding(move: Move) -> np.ndarray:
        slowed = kmh(move.before) - kmh(move.after) >= limits.yielding_drop_kmh
        return move.ticks * slowed * (move.ttc < limits.yielding_ttc_s)

    def danger(move: Move) -> np.ndarray:
        fading = np.exp(-limits.ttc_decay * np.minimum(move.ttc, limits.safe_ttc_s))
        return move.ticks * fading * (move.ttc < limits.safe_ttc_s)

    return {
        "tick": lambda move: move.ticks,
        "fast": lambda move: move.ticks * (kmh(move.after) > limits.fast_kmh),
        "stopped": lambda move: move.ticks * (kmh(move.after) < limits.stopped_kmh),
        "clear_road": clear_road,
        "yielding": yielding,
        "danger": danger,
    }


def terms_of(config: IntersectionConfig) -> dict[str, Term]:
    """The function of each term that the config switches on, a user's own included."""
    terms, known = config.terms, TERMS | _tick_terms(config.reward.thresholds)
    known |= TERMS_FOR_GAPS if config.cues == GAPS else {}
    known |= {name: term for name, term in TERMS_AS_COSTS.items() if name in terms.costs}
    sources = {name: terms.sources[name] for name in terms.names}
    return {
        name: known.get(key) or _checked(key, load_plugin(key)) for name, key in sources.items()
    }


def _checked(name: str, term: Term) -> Term:
    def checked_term(move: Move) -> np.ndarray:
        values = np.asarray(term(move), dtype=np.float64)
        if values.shape != move.seconds.shape:
            shapes = f"{values.shape}, not {move.seconds.shape}"
            raise RunError(f"the reward term {name} gave shape {shapes}")
        if not np.isfinite(values).all():
            raise RunError(f"the reward term {name} gave NaN or infinity")
        return values

    def in_each_world(move: Move) -> np.ndarray:
        """Call the term once for each world, since it may compare the cars that it is given."""
        worlds = move.view.scene.worlds[move.view.rows]
        parts = np.split(np.arange(len(worlds)), np.flatnonzero(np.diff(worlds)) + 1)
        return np.concatenate([checked_term(move.only(rows)) for rows in parts])

    return in_each_world
