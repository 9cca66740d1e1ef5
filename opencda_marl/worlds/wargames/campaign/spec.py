"""What the campaign declares: the columns of each feature, the actions and the metrics.

Positions are in the side's own frame, and armies' strengths are shares of the side's starting
number. So a policy reads the same from either side, and in an army of any size.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from opencda_marl.contracts.spec import (
    ActionKind,
    ActionSpec,
    Column,
    Feature,
    Metric,
    Shown,
    WorldSpec,
)
from opencda_marl.worlds.wargames.campaign import constants as c
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.common import spec as common

CONTACT_M = 600.0  # where a contact's distance is clipped
FAR_M = 1500.0
LONG_AGO_TICKS = 300.0

_SHARE, _SIGNED = Column("", 0, 1), Column("", -1, 1)
_AIM = Column("rad", -1, 1)  # a bearing, clipped so that small angles stand out
_CONTACT, _FAR = Column("m", 0, CONTACT_M), Column("m", 0, FAR_M)
_SPREAD, _AGO = Column("m", 0, 600), Column("ticks", 0, LONG_AGO_TICKS)
_BATTALIONS = Column("battalions", 0, 8)

STATUS = {
    "strength": _SHARE,
    "morale": _SHARE,
    "spread": _SPREAD,
    "depth": Column("m", 0, c.FIELD_M),
    "off_centre": Column("m", 0, c.FIELD_M / 2),
    "faces_forward": _SIGNED,
    "faces_inward": _SIGNED,
    "friends_near": _BATTALIONS,
    "enemies_near": _BATTALIONS,
    "odds": _SIGNED,
}
UNIT_SEEN = {
    "side": _SIGNED,
    "distance": _CONTACT,
    "ahead": _SIGNED,
    "left": _SIGNED,
    "bearing": _AIM,
    "faces_us": _SIGNED,
    "has_us_left": _SIGNED,
    "strength": _SHARE,
    "morale": _SHARE,
}
ORDER = {
    "distance": _CONTACT,
    "ahead": _SIGNED,
    "left": _SIGNED,
    "bearing": _AIM,
    "holder": _SIGNED,
}
ARMY = {
    "progress": _SHARE,
    "lead": Column("", -0.3, 0.3),
    "final_lead": Column("", -0.6, 0.6),
    "strength": _SHARE,
    "spread": _SPREAD,
    "own_share": _SHARE,
    "own_distance": Column("m", 0, 1000),
    "enemy_strength": _SHARE,
    "enemy_in_sight": _SHARE,
    "enemy_unseen_for": _AGO,
    "enemy_idle_for": _AGO,
}
OBJECTIVE_SEEN = {
    "distance": _FAR,
    "ahead": _SIGNED,
    "left": _SIGNED,
    "worth": Column("", 0, 0.45),
    "holder": _SIGNED,
    "held_for": _AGO,
    "depth": Column("m", 500, 1500),
    "friends_near": _SHARE,
    "friends_nearer": _SHARE,
    "friends_facing": _SHARE,
    "friend_distance": _FAR,
    "enemies_near": _SHARE,
    "enemies_facing": _SHARE,
    "enemies_on_way": _SHARE,
    "enemy_distance": _FAR,
    "from_last_loss": _FAR,
}
OBJECTIVE_ORDERED = {"own_order": _SHARE, "friends_ordered": _SHARE, "superior_order": _SHARE}
STATE = {
    "enemy_strength": _SHARE,
    "enemy_spread": _SPREAD,
    "enemy_distance": _FAR,
    "enemies_near": _SHARE,
    "armies_apart": _FAR,
    "threatened_worth": Column("", 0, 0.45),
    "against_mass": _SHARE,
    "against_learned_battalions": _SHARE,
    "against_snapshot": _SHARE,
}


@dataclass(frozen=True)
class Objectives(ActionSpec):
    """An order: the number of an objective."""

    def checked(self, world_actions: np.ndarray, rows: int) -> np.ndarray:
        orders = np.asarray(world_actions, dtype=np.float64)
        if (unknown := orders[~np.isin(orders, range(c.OBJECTIVES))]).size:
            known = ", ".join(f"{n} ({name})" for n, name in enumerate(c.OBJECTIVE_NAMES))
            raise ValueError(f"there is no objective {unknown[0]:g}; the objectives are {known}")
        return super().checked(orders, rows)


ORDER_ACTION = Objectives(ActionKind.DISCRETE, (0,), (c.OBJECTIVES - 1,))

METRICS = (
    *common.METRICS,
    Metric("score", "score", "episodes", "Campaign/score", better="higher"),
    Metric("red_score", "red_score", "episodes", label="Red's score", shown=Shown.IN_REPORTS),
    Metric(
        "obedience_rate",
        "obedient_ticks",
        "ordered_ticks",
        "Campaign/obedience_rate",
        label="Battalions on task",
        format="{:.1%}",
        shown=Shown.IN_REPORTS,
    ),
    Metric(
        "passed_on_rate",
        "passed_on_ticks",
        "commanded_ticks",
        "Campaign/passed_on_rate",
        label="Orders passed on",
        format="{:.1%}",
        shown=Shown.IN_REPORTS,
    ),
)


def campaign_spec(env: CampaignConfig) -> WorldSpec:
    features = _features(env)
    sees = ("army", "objectives") if env.is_commander else ("army", "nearest_objectives")
    return WorldSpec(
        features,
        ("status", "nearest_enemy", *(("order",) if "order" in features else sees)),
        ORDER_ACTION if env.is_commander else common.PRIMITIVE_ACTION,
        decision_ticks=env.decision_every,
        context_features={
            "unit": _feature(
                "A friend or a visible enemy: its side, distance and bearing, the way in which it "
                "faces, its strength and its morale. Half of the places go to the nearest enemies.",
                UNIT_SEEN,
            )
        },
        default_context_features=("unit",),
        state_feature="state",
        metrics=METRICS,
        success_metric="win_rate",
        failure_metric="loss_rate",
        validation_group=env.echelon,
        opponent_key="red",
        order_names=c.OBJECTIVE_NAMES if env.is_commander else (),
        choice_feature="objectives" if env.is_commander else None,
    )


def _features(env: CampaignConfig) -> dict[str, Feature]:
    features = {
        "status": _feature(
            "The formation's strength, morale, spread, place and heading, and the strength of the "
            "friends and visible enemies around it.",
            STATUS,
        ),
        "nearest_enemy": _feature(
            "The nearest visible enemy, in the columns of the neighbour feature `unit`.", UNIT_SEEN
        ),
        "army": _feature(
            "The time, the lead so far and at the end if nothing changes hands, the state of the "
            "own army, and what the side remembers of the enemy's.",
            ARMY,
        ),
        "nearest_objectives": _feature(
            "For each objective, from the nearest: its distance, bearing, worth and holder, and "
            "the friends and remembered enemies that are near it or face it.",
            OBJECTIVE_SEEN,
            c.OBJECTIVES,
        ),
        "state": _feature(
            "Where the enemy really is and who plays it, without fog. It is meant for a critic.",
            STATE,
        ),
    }
    if env.is_commander:
        features["objectives"] = _feature(
            "The columns of `nearest_objectives` in the order of the objectives' numbers, and who "
            "is ordered to each. It exists only for commanders.",
            OBJECTIVE_SEEN | OBJECTIVE_ORDERED,
            c.OBJECTIVES,
        )
    elif env.under_orders:
        features["order"] = _feature(
            "The distance, bearing and holder of the battalion's objective. It exists only with "
            "`env.under_orders`.",
            ORDER,
        )
    return features


def _feature(description: str, columns: Mapping[str, Column], times: int = 1) -> Feature:
    return Feature(description, (*columns.values(),) * times)
