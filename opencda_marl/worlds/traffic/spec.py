"""The intersection's action and metrics, and the spec that joins them to its features."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from opencda_marl.contracts.spec import (
    INTERVENTIONS,
    ActionKind,
    ActionSpec,
    Metric,
    Shown,
    WorldSpec,
    weight_features,
)
from opencda_marl.contracts.world import MEAN_RETURN
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.cues import NEIGHBOUR_CHOICE, RAW, WITHOUT_PLANNER
from opencda_marl.worlds.traffic.config.terms import RewardTerms
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS, TOP_SPEED_MPS
from opencda_marl.worlds.traffic.observation.context_table import (
    CONTEXT_BINS,
    CONTEXT_FEATURES,
    CONTEXT_OF_CUES,
)
from opencda_marl.worlds.traffic.observation.feature_table import (
    BINS_WITHOUT_PLANNER,
    DEFAULT_BINS,
    FEATURES,
    FEATURES_OF_CUES,
    nearby_feature,
)

_QUIET = partial(Metric, shown=Shown.IN_FILES)
_SAFETY = partial(Metric, better="lower", shown=Shown.IN_REPORTS)
_RIDE = partial(Metric, better="lower", shown=Shown.IN_COMPARISONS)
METRICS = (
    Metric("vehicles", "agents", format="{:,.0f}", shown=Shown.AFTER_A_RUN),
    Metric("success_rate", "arrived", "agents", "Episode/success_rate", "Success", better="higher"),
    Metric(
        "collision_rate",
        "crashed",
        "agents",
        "Episode/collision_rate",
        "Collisions",
        better="lower",
        rare=True,
    ),
    Metric(
        "unfinished_rate",
        "unfinished",
        "agents",
        "Episode/unfinished_rate",
        label="Unfinished",
        better="lower",
        shown=Shown.WHILE_TRAINING,
    ),
    Metric(
        "mean_delay_s",
        "delay_s",
        "uncrashed",
        "Traffic/mean_delay_s",
        label="Mean delay",
        format="{:.2f} s",
        better="lower",
        unit="seconds",
    ),
    _RIDE(
        "crashes_per_million",
        "crashed",
        "agents",
        None,
        "Crashes a million",
        "{:,.0f}",
        unit="crashed cars in a million",
        scale=1e6,
        rare=True,
    ),
    _RIDE(
        "hard_braking_rate", "hard_braking", "agents", "Safety/hard_braking_rate", "Hard braking"
    ),
    _RIDE(
        "discomfort_rate",
        "uncomfortable_ticks",
        "vehicle_ticks",
        "Safety/discomfort_rate",
        "Outside comfort",
    ),
    _RIDE("close_pass_rate", "close_passes", "agents", "Safety/close_pass_rate", "Close passes"),
    Metric(
        "throughput_vph",
        "arrived",
        "serving_h",
        "Traffic/throughput_vph",
        label="Throughput",
        format="{:,.0f} vph",
        better="higher",
        shown=Shown.IN_REPORTS,
        unit="vehicles an hour",
    ),
    Metric(
        "average_speed_kmh",
        "speed_kmh",
        "car_steps",
        "Traffic/average_speed_kmh",
        label="Average speed",
        format="{:.1f} km/h",
        shown=Shown.AFTER_A_RUN,
    ),
    _SAFETY("conflict_rate", "conflicts", "agents", "Safety/conflict_rate", "Conflicts"),
    _SAFETY(
        "fuel_ml", "fuel_ml", "arrived", "Traffic/fuel_ml", "Fuel", "{:.1f} mL", unit="mL a car"
    ),
    Metric(
        "mean_stops", "stops", "agents", None, "Stops a car", "{:.2f}", "lower", Shown.AFTER_A_RUN
    ),
    _QUIET(
        "encroachment_rate", "encroachments", "agents", "Safety/encroachment_rate", better="lower"
    ),
    _QUIET("mean_pet_s", "pet_s", "encroachments", better="higher"),
    _QUIET("gridlocked_episodes", "gridlocked", format="{:,.0f}"),
    _QUIET("vehicle_ticks", "vehicle_ticks"),
    _QUIET("target_speed_gap_kmh", "speed_gap_kmh", "decisions", "Traffic/target_speed_gap_kmh"),
    _QUIET("near_miss_count", "near_misses", None, "Safety/near_miss_count"),
    _QUIET("ttc_violation_rate", "ttc_violations", "car_steps", "Safety/ttc_violation_rate"),
    _QUIET(
        INTERVENTIONS,
        "overrides",
        "decisions",
        "Safety/intervention_rate",
        label="Shield overrides",
        better="lower",
    ),
)
_KNOWN_TO_SUMO = ("agents", "arrived", "crashed", "unfinished", "delay_s")
_OF_EACH_DRIVER = (
    "vehicles",
    "success_rate",
    "collision_rate",
    "mean_delay_s",
    "hard_braking_rate",
)


def _by_driver(driver: str) -> Iterator[Metric]:
    for metric in METRICS:
        if metric.name in _OF_EACH_DRIVER:
            yield replace(
                metric,
                name=f"{driver}.{metric.name}",
                total=f"{driver}_{metric.total}",
                per=metric.per and f"{driver}_{metric.per}",
                tensorboard_tag=metric.tensorboard_tag and f"{driver.title()}/{metric.name}",
                shown=Shown.IN_REPORTS,
            )


_OF_HAZARDS = (
    Metric(
        "hazards.vehicles", "hazards", label="Vehicles", format="{:,.0f}", shown=Shown.IN_REPORTS
    ),
    _SAFETY(
        "hazards.collision_rate",
        "obedient_crashed",
        "obedient",
        "Hazards/collision_rate",
        "Collisions of the others",
        rare=True,
    ),
)


def _of_terms(terms: RewardTerms) -> Iterator[Metric]:
    """The `rewards` add up to the mean return. The `costs` have no weights."""
    for name in terms.reported:
        yield _QUIET(f"rewards.{name}", f"reward_{name}", "automated_agents", f"Rewards/{name}")
    for name in terms.costs:
        totals = f"cost_{name}", "automated_agents"
        yield _SAFETY(f"costs.{name}", *totals, f"Costs/{name}", f"{name} a trip", "{:.4f}")


def _metrics(env: IntersectionConfig, people: bool, hazards: bool) -> tuple[Metric, ...]:
    metrics = tuple(
        replace(metric, shown=Shown.IN_REPORTS)
        if env.shield and metric.name == INTERVENTIONS
        else metric
        for metric in METRICS
        if not (env.has_streets and "encroachments" in (metric.total, metric.per))
    )
    metrics += _OF_HAZARDS * hazards
    if env.has_sumo_drivers:
        return tuple(
            metric if metric.total in _KNOWN_TO_SUMO else replace(metric, shown=Shown.IN_FILES)
            for metric in (*metrics, MEAN_RETURN)
        )
    if env.second_policy:
        metrics += (*_by_driver("first_policy"), *_by_driver("second_policy"))
    if env.has_streets or not people:
        return metrics
    of_agents = replace(MEAN_RETURN, per="automated_agents")
    return *metrics, *_by_driver("people"), *_by_driver("automated"), of_agents


# Without routes, the time to collision stands in for the distances to a shared stretch.
_RAW_CONTEXT_BINS = {
    **{name: CONTEXT_BINS[name] for name in ("own_speed", "other_speed")},
    "ttc": BINS_WITHOUT_PLANNER["min_ttc"],
}

TARGET_SPEED = ActionSpec(ActionKind.CONTINUOUS, (0.0,), (TOP_SPEED_MPS,), KMH_PER_MPS, "m/s")


def intersection_spec(
    env: IntersectionConfig, *, people: bool = False, hazards: bool = False
) -> WorldSpec:
    """`people` and `hazards` say that a training mix has them, even if `env` has none."""
    speed = "road_speed" if env.vehicle.top_speed_mps > TOP_SPEED_MPS else "speed"
    terms = env.terms
    metrics = _metrics(env, people or env.automated_share < 1, hazards or env.hazards.any)
    return WorldSpec(
        features=FEATURES | weight_features(terms.ranges),
        default_features=tuple(speed if n == "speed" else n for n in FEATURES_OF_CUES[env.cues]),
        action=replace(TARGET_SPEED, high=(env.vehicle.top_speed_mps,)),
        decision_ticks=env.decision_ticks,
        context_features=CONTEXT_FEATURES,
        default_context_features=CONTEXT_OF_CUES[env.cues],
        state_feature="road_state",
        role_feature="arm",
        default_bins=BINS_WITHOUT_PLANNER if env.cues in WITHOUT_PLANNER else DEFAULT_BINS,
        default_context_bins=_RAW_CONTEXT_BINS if env.cues == RAW else CONTEXT_BINS,
        metrics=metrics if env.has_sumo_drivers else (*metrics, *_of_terms(terms)),
        success_metric="success_rate",
        failure_metric="collision_rate",
        nearby_feature=nearby_feature,
        neighbour_choice=NEIGHBOUR_CHOICE[env.cues],
        controlled_features=(speed, "road_speed"),
        reward_terms=terms.names,
        costs=tuple(terms.costs),
        weight_ranges=terms.ranges,
        has_senders=True,
    )
