"""The intersection's action and metrics, and the spec that joins them to its features."""

from dataclasses import replace
from functools import partial

from opencda_marl.contracts.spec import (
    INTERVENTIONS,
    ActionKind,
    ActionSpec,
    Metric,
    Shown,
    WorldSpec,
)
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.constants import (
    KMH_PER_MPS,
    TOP_SPEED_MPS,
)
from opencda_marl.envs.traffic.cues import NEIGHBOUR_CHOICE, WITHOUT_PLANNER
from opencda_marl.envs.traffic.feature_table import (
    BINS_WITHOUT_PLANNER,
    CONTEXT_FEATURES,
    CONTEXT_OF_CUES,
    DEFAULT_BINS,
    FEATURES,
    FEATURES_OF_CUES,
    nearby_feature,
)

_QUIET = partial(Metric, shown=Shown.IN_FILES)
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
    _QUIET("target_speed_gap_kmh", "speed_gap_kmh", "car_steps", "Traffic/target_speed_gap_kmh"),
    _QUIET("near_miss_count", "near_misses", None, "Safety/near_miss_count"),
    _QUIET("ttc_violation_rate", "ttc_violations", "car_steps", "Safety/ttc_violation_rate"),
    _QUIET(
        INTERVENTIONS,
        "overrides",
        "car_steps",
        "Safety/intervention_rate",
        label="Shield overrides",
        better="lower",
    ),
)
_WITH_SHIELD = tuple(
    replace(metric, shown=Shown.IN_REPORTS) if metric.name == INTERVENTIONS else metric
    for metric in METRICS
)

TARGET_SPEED = ActionSpec(ActionKind.CONTINUOUS, (0.0,), (TOP_SPEED_MPS,), KMH_PER_MPS, "m/s")


def intersection_spec(env: IntersectionConfig) -> WorldSpec:
    return WorldSpec(
        features=FEATURES,
        default_features=FEATURES_OF_CUES[env.cues],
        action=TARGET_SPEED,
        decision_ticks=env.decision_ticks,
        context_features=CONTEXT_FEATURES,
        default_context_features=CONTEXT_OF_CUES[env.cues],
        state_feature="road_state",
        role_feature="arm",
        default_bins=BINS_WITHOUT_PLANNER if env.cues in WITHOUT_PLANNER else DEFAULT_BINS,
        metrics=_WITH_SHIELD if env.shield else METRICS,
        success_metric="success_rate",
        failure_metric="collision_rate",
        nearby_feature=nearby_feature,
        neighbour_choice=NEIGHBOUR_CHOICE[env.cues],
        controlled_feature="speed",
    )
