"""The `env.reward` section."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Discriminator, Field, Tag

from opencda_marl.support.plugins import Reference
from opencda_marl.support.settings import Range, Section, Share
from opencda_marl.worlds.traffic.config.quantities import Factor, Kmh, NotNegative

SHAPING = ("hazard", "idling")
_OPTIONS = ("custom", "first_failure_share", "guidance", "report_shaping", "thresholds")

Weight = Annotated[
    Annotated[Factor, Tag("number")] | Annotated[Range, Tag("ends")],
    Discriminator(lambda weight: "ends" if isinstance(weight, list | tuple) else "number"),
]


class RewardThresholds(Section):
    fast_kmh: Kmh = Field(35, description="The speed in km/h above which the `fast` term applies.")
    stopped_kmh: Kmh = Field(
        5, description="The speed in km/h below which the `stopped` term applies."
    )
    clear_gap_m: NotNegative = Field(
        30,
        description="The gap to the car ahead, in metres, above which the `clear_road` term "
        "applies.",
    )
    yielding_ttc_s: NotNegative = Field(
        3,
        description="The time to collision, in seconds, below which the `yielding` term can apply.",
    )
    yielding_drop_kmh: Kmh = Field(
        2,
        description="The speed in km/h that a car must lose within one decision for the "
        "`yielding` term to apply.",
    )
    safe_ttc_s: NotNegative = Field(
        4, description="The time to collision, in seconds, below which the `danger` term applies."
    )
    ttc_decay: NotNegative = Field(
        1,
        description="The rate, per second of time to collision, at which the `danger` term decays "
        "exponentially.",
    )


class RewardWeights(Section):
    """The weight of each reward term; 0 turns a term off, and each car draws from a range."""

    arrival: Weight = Field(
        1.0, description="The reward that a car gets once, for finishing its trip."
    )
    collision: Weight = Field(-5.0, description="The reward that each car in a crash gets once.")
    stuck: Weight = Field(
        -5.0,
        description="The reward that a car gets once, when training removes it after "
        "`env.stuck_after_s`.",
    )
    delay: Weight = Field(
        -0.25,
        description="The reward for each second that a car loses against a lone car driving the "
        "same route flat out.",
    )
    junction_delay: Weight = Field(
        0.0,
        description="The reward for each second that a car loses inside the junction, on top of "
        "`delay`.",
    )
    standing: Weight = Field(
        0.0,
        description="The reward for each second in which a car has stood still for 3 s or more. A "
        "shorter halt gets a part of it.",
    )
    hard_braking: Weight = Field(
        -1.0, description="The reward for each second of braking harder than 4.05 m/s²."
    )
    discomfort: Weight = Field(
        0.0,
        description="The reward for each second outside the bounds of comfort on acceleration, "
        "braking or jerk.",
    )
    fuel: Weight = Field(0.0, description="The reward for each mL of fuel that a car burns.")
    closeness: Weight = Field(
        -1.0,
        description="The reward for each second in which a moving car all but touches another. It "
        "falls with the square of the gap's distance from 1.25 m, and below 3 m/s with the speed.",
    )
    blocking: Weight = Field(
        0.0,
        description="The reward for each second that another car loses while this car is on its "
        "path. Cars that are on one path together share those seconds.",
    )
    overcommitted: Weight = Field(
        0.0,
        description="The reward for each second in which neither the car nor a neighbour could "
        "stop short of the road that they share. Mild cases get a part of it.",
    )
    hazard: Weight = Field(
        -1.5,
        description="The reward for each second of driving too fast towards a conflict zone where "
        "the car must give way. With `env.cues=gaps`, it is for driving on while early for "
        "the car's gap. Mild cases get a part of it.",
    )
    idling: Weight = Field(
        -1.0,
        description="The reward for each second of staying below 3 m/s with no need to give way "
        "within 3 m. With `env.cues=gaps`, it is for not accelerating fully while the car's "
        "gap is open. Mild cases get a part of it.",
    )
    overridden: Weight = Field(
        -0.1,
        description="The reward for each second in which the shield changes the car's target "
        "speed.",
    )
    people_delay: Weight = Field(
        -0.25,
        description="The reward for each second that people lose behind this car, or in waiting "
        "for it to pass.",
    )
    people_braking: Weight = Field(
        -5.0,
        description="The reward for each second in which a person brakes hard because of this car.",
    )
    tick: Weight = Field(0.0, description="The reward for each tick that a car spends on the road.")
    progress: Weight = Field(0.0, description="The reward for each 5 m that a car drives.")
    fast: Weight = Field(
        0.0,
        description="The reward for each tick in which a car is faster than `thresholds.fast_kmh`.",
    )
    stopped: Weight = Field(
        0.0,
        description="The reward for each tick in which a car is slower than "
        "`thresholds.stopped_kmh`.",
    )
    clear_road: Weight = Field(
        0.0,
        description="The reward for each tick with a gap ahead of over `thresholds.clear_gap_m`. "
        "It is multiplied by the car's speed as a share of `env.max_speed_kmh`.",
    )
    yielding: Weight = Field(
        0.0,
        description="The reward for each tick in which a car slows down while its time to "
        "collision is under `thresholds.yielding_ttc_s`.",
    )
    danger: Weight = Field(
        0.0,
        description="The reward for each tick with a time to collision (TTC) under "
        "`thresholds.safe_ttc_s`. It is multiplied by exp(-`ttc_decay` * TTC).",
    )
    first_failure_share: Share = Field(
        1.0,
        description="The share of `collision`, `stuck` and `closeness` that a learner is charged "
        "at the start of training. It rises steadily to 1 at the end. Reported returns count them "
        "in full.",
    )
    guidance: bool = Field(
        False,
        description="Whether training adds `hazard`, `idling` and `stuck` at their default "
        "weights, on top of the weights set here. The additions grow in proportion to the "
        "size of `collision`, and are left out of reported returns.",
    )
    report_shaping: bool = Field(
        True,
        description="Whether reported returns include the `hazard` and `idling` terms. The "
        "learner trains on these terms either way.",
    )
    custom: dict[str, Weight] = Field(
        {},
        description="Your own reward terms, as a mapping from `file.py:function` to the term's "
        "weight.",
    )
    thresholds: RewardThresholds = RewardThresholds()

    def sources(self, costs: Sequence[str] = ()) -> dict[str, str]:
        """Each term's key by its name. A user's term has the name of its function."""
        found = {name: name for name in type(self).model_fields if name not in _OPTIONS}
        for key in dict.fromkeys([*self.custom, *filter(Reference.parse, costs)]):
            name = stem = (Reference.parse(key) or Reference("", key)).name
            while name in found:
                name = f"{stem}_{sum(other.startswith(stem) for other in found) + 1}"
            found[name] = key
        return found

    def of(self, key: str) -> float | tuple[float, ...]:
        return self.custom[key] if key in self.custom else getattr(self, key, 0.0)
