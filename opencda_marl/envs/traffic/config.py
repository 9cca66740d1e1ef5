"""The `env` section for the intersection."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.contracts.settings import (
    STORED,
    AnyCase,
    Count,
    File,
    Number,
    PositiveCount,
    Section,
    Share,
    Worlds,
)
from opencda_marl.envs.traffic.constants import (
    CAR_LENGTH_M,
    CONTROL_S,
    KMH_PER_MPS,
    LANE_OFFSETS_M,
    NEAR_MISS_TTC_S,
    TICK_S,
    TOP_SPEED_MPS,
    VARIATION,
)
from opencda_marl.envs.traffic.cues import GAPS, terms_above

LANES = tuple(range(len(LANE_OFFSETS_M)))
ARM_NAMES = ("north", "east", "south", "west")
MOST_WORLDS = {"sumo": 10, "carla": 1}
PHYSICAL_OVERRUN = 0.4
# A learner's aids, an output, and the keys that a scenario's label shows in another form.
_NOT_OF_THE_SCENARIO = (
    *("reward", "stagger_starts", "stuck_after_s", "record_file"),
    *("flows", "replay_file", "carla"),
)

Rate = Annotated[Number, Field(ge=0, le=3600)]
Kmh = Annotated[Number, Field(ge=0, le=200)]
Weight = Annotated[Number, Field(ge=-1e9, le=1e9)]
NotNegative = Annotated[Number, Field(ge=0)]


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
    """The weight of each reward term; 0 turns a term off."""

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
        description="The share of `collision` and `stuck` that a learner is charged at the start "
        "of training. It rises steadily to 1 at the end. Reported returns count them in full.",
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

    @property
    def terms(self) -> dict[str, float]:
        return (
            self.model_dump(
                exclude={
                    "custom",
                    "first_failure_share",
                    "guidance",
                    "report_shaping",
                    "thresholds",
                }
            )
            | self.custom
        )


class Peak(Section):
    intensity: NotNegative = Field(
        1,
        description="A switch for the peak: 0 turns it off, and all values above 0 have the same "
        "effect.",
    )
    position: Share = Field(
        0.5, description="The time of the peak's centre, as a share of the flow's duration."
    )
    width: NotNegative = Field(
        0.3,
        description="The spread of the peak. The standard deviation of its arrival times is 0.3 "
        "times this value, as a share of the flow's duration.",
    )


class Flow(Section):
    name: str = Field(
        "",
        description="The label of the flow's cars in `agents.csv`. If it is empty, the label is "
        "the flow's `direction`.",
    )
    direction: Annotated[Literal["north", "east", "south", "west"], AnyCase] = Field(
        description="The arm that the flow's cars come from: `north`, `east`, `south` or `west`."
    )
    rate_vph: Rate = Field(
        300, description="The mean number of cars that arrive per hour in each of the flow's lanes."
    )
    lanes: tuple[Annotated[Count, Field(le=LANES[-1])], ...] = Field(
        LANES,
        min_length=1,
        description="The entry lanes that the flow uses, from 0 for the inner lane to 2 for the "
        "outer lane.",
    )
    start_step: Count = Field(
        0, description="The tick of the episode at which the flow's cars start to arrive."
    )
    end_step: Count | None = Field(
        None,
        description="The tick of the episode at which the flow's cars stop arriving; null means "
        "`env.max_steps`.",
    )
    speed_variation: Annotated[Share, Field(lt=1)] = Field(
        0,
        description="The largest share by which a car's cruising speed is randomly raised or "
        "lowered under a rule-based driver. A learner only sees the drawn share, as the "
        "`haste` feature.",
    )
    middle_peak: Peak | None = Field(
        None,
        description="A section that makes 30% of the flow's cars arrive in one rush; null keeps "
        "the arrival rate constant.",
    )

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_step is not None and self.end_step < self.start_step:
            raise ValueError(f"has an end_step of {self.end_step}, before its start_step")
        return self

    def ticks(self, max_steps: int) -> range:
        end = max_steps if self.end_step is None else min(self.end_step, max_steps)
        return range(min(self.start_step, end), end)


class CarlaConfig(Section):
    host: str = Field("127.0.0.1", description="The host name or IP address of the CARLA server.")
    port: PositiveCount = Field(
        2000, le=65_535, description="The port on which the CARLA server listens."
    )
    timeout: Number = Field(
        20,
        gt=0,
        description="The time in seconds to wait for an answer from the server. Loading a world "
        "may take five times as long.",
    )
    town: str | None = Field(
        None,
        description="The name of a server map to load, such as `Town02`. Null generates the road "
        "from `env.map` or from the built-in junction.",
    )
    blueprint: str | None = Field(
        None,
        description="The CARLA vehicle model of every car, such as `vehicle.audi.tt`; null means "
        "a Lincoln MKZ, or another model if the server has no MKZ.",
    )
    rendering: bool = Field(
        False, description="Whether the server draws the world, which is much slower."
    )
    reload_episodes: Count = Field(
        10,
        description="The number of episodes between reloads of the server's world, which guard "
        "against freezes in long runs; 0 turns these reloads off.",
    )
    reconnects: Count = Field(
        3,
        le=1000,
        description="The number of attempts to reconnect to a lost server before the run stops.",
    )


class IntersectionConfig(WorldConfig):
    MIXABLE: ClassVar[tuple[str, ...]] = ("rate_vph", "lane_choice", "vary_vehicles")

    name: Annotated[Literal["intersection"], AnyCase] = Field(
        "intersection",
        description="The world that the agents act in. The value `intersection` selects the keys "
        "in this table.",
    )
    simulator: Annotated[Literal["embedded", "sumo", "carla"], AnyCase] = Field(
        "embedded",
        description="The simulator that moves the cars: `embedded` (built in), `sumo` or `carla`. "
        "Whatever `num_worlds` says, SUMO runs at most 10 worlds and CARLA runs 1.",
    )
    num_worlds: Worlds = 16
    rate_vph: Rate = Field(
        300, description="The mean number of cars that arrive per hour in each entry lane."
    )
    flows: tuple[Flow, ...] | None = Field(
        None,
        max_length=1000,
        description="A list of traffic streams, each with its own arm, lanes, rate and time span. "
        "If set, it replaces `rate_vph`.",
    )
    lane_choice: Annotated[Literal["dedicated", "any"], AnyCase] = Field(
        "dedicated",
        description="How cars use lanes. With `dedicated`, a car starts in the lane for its turn. "
        "With `any`, a car may start in any lane, and changes lane on the approach.",
    )
    cues: Annotated[Literal["raw", "map", "right_of_way", "gaps"], AnyCase] = Field(
        "right_of_way",
        description="The most that features, the choice of neighbours and rewards may know: `raw` "
        "(other cars' poses and speeds), `map` (also their routes), `right_of_way` (also which of "
        "two cars should pass first) or `gaps` (also a schedule for the whole junction).",
    )
    stagger_starts: bool = Field(
        False,
        description="Whether the first training episode of each world is shortened by a different "
        "share, so that the worlds do not all fill and empty at the same time.",
    )
    shield: bool = Field(
        False,
        description="Whether a safety filter changes any target speed that could lead to a crash. "
        "It rules out crashes in the `embedded` simulator only.",
    )
    vary_vehicles: bool = Field(
        False,
        description="Whether each car gets its own random response lag, acceleration, braking and "
        "length.",
    )
    max_speed_kmh: Kmh = Field(
        65,
        gt=0,
        description="The cap on every car's target speed, in km/h, up to 65. Delay is measured "
        "against a lone car with the same cap.",
    )
    cruise_speed_kmh: Kmh | None = Field(
        None,
        gt=0,
        description="The cruising speed in km/h of the rule-based drivers, including the one that "
        "drives during a learner's warm-up; null means each driver's own default. It is capped "
        "by `max_speed_kmh`.",
    )
    tick_s: Number = Field(
        TICK_S, ge=0.005, le=0.1, description="The length of one simulator tick, in seconds."
    )
    max_steps: PositiveCount = Field(
        2400,
        le=72_000,
        description="The number of ticks at the start of an episode during which new cars arrive.",
    )
    drain_steps: Count = Field(
        1200,
        le=72_000,
        description="The largest number of extra ticks, after `max_steps`, in which the remaining "
        "cars can finish. The episode ends sooner if they all do.",
    )
    decision_ticks: PositiveCount = Field(
        5,
        le=100,
        description="The number of ticks between two decisions of a car. The shield and the "
        "rule-based drivers act at least every 0.25 s, whatever this value is.",
    )
    stuck_after_s: Number | None = Field(
        25.0,
        gt=0,
        description="The time on the road, in seconds, after which training removes a car as "
        "stuck; null never removes one. Validation and tests remove no cars.",
    )
    near_miss_ttc_s: NotNegative = Field(
        NEAR_MISS_TTC_S,
        description="The time to collision, in seconds, below which a car counts as having had a "
        "near miss.",
    )
    map: File = Field(
        None,
        description="The OpenDRIVE (`.xodr`) file to take the junction from; null means the "
        "built-in four-arm junction.",
    )
    junction: Count | str | None = Field(
        None,
        union_mode="left_to_right",
        description="The id of the junction to use, needed when the map has several.",
    )
    replay_file: File = Field(
        None,
        description="A JSON file of recorded arrivals that every episode plays, in place of "
        "`rate_vph` and `flows`.",
    )
    record_file: File = Field(
        None,
        description="The JSON file to which the arrivals of the first test episode are written, "
        "for later use as a `replay_file`.",
    )
    reward: RewardWeights = RewardWeights()
    carla: CarlaConfig = CarlaConfig()

    @field_validator("max_speed_kmh")
    @classmethod
    def _within_the_top_speed(cls, kmh: float, info: ValidationInfo) -> float:
        """Release 0.2 stored higher values, and drove at the top speed."""
        top = round(TOP_SPEED_MPS * KMH_PER_MPS)
        if kmh > top and info.context != STORED:
            raise ValueError(f"must be at most {top}, which is the cars' top speed in km/h")
        return min(kmh, float(top))

    @field_validator("reward")
    @classmethod
    def _without_defaults_above_cues(
        cls, reward: RewardWeights, info: ValidationInfo
    ) -> RewardWeights:
        above = terms_above(info.data.get("cues", GAPS))
        unnamed = [term for term in above if term not in reward.model_fields_set]
        return reward.model_copy(update=dict.fromkeys(unnamed, 0.0))

    @property
    def scenario(self) -> dict[str, Any]:
        """The settings that tell one row of results from another."""
        always = ("rate_vph", "lane_choice", "simulator", "max_steps", "shield", "cues")
        usual = {key: getattr(self, key) for key in always}
        changed = self.changed_from_default(*always, *_NOT_OF_THE_SCENARIO)
        if self.simulator == "carla":
            changed |= {k: v for k in ("town", "blueprint") if (v := getattr(self.carla, k))}
        if self.replay_file:
            return usual | {"rate_vph": self.replay_file, "lane_choice": "recorded"} | changed
        if self.flows is not None:
            flows = repr([flow.model_dump() for flow in self.flows]).encode()
            changed["flows"] = f"{len(self.flows)}#{hashlib.sha256(flows).hexdigest()[:6]}"
            usual["rate_vph"] = "flows"
        return usual | changed

    @property
    def worlds(self) -> int:
        """`num_worlds`, or as many as the simulator can hold."""
        return min(self.num_worlds, MOST_WORLDS.get(self.simulator, self.num_worlds))

    @property
    def control_ticks(self) -> int:
        """Between two actions of the shield or a rule-based driver. It divides `decision_ticks`."""
        most = int(CONTROL_S / self.tick_s + 1e-9)
        return max(n for n in range(1, most + 1) if self.decision_ticks % n == 0)

    @property
    def town(self) -> str | None:
        return self.carla.town if self.simulator == "carla" else None

    @property
    def max_speed_mps(self) -> float:
        return min(self.max_speed_kmh / KMH_PER_MPS, TOP_SPEED_MPS)

    @property
    def longest_car_m(self) -> float:
        varied = self.vary_vehicles or self.simulator == "carla"  # whose saloons are 4.9 m long
        return VARIATION["length"][1] if varied else CAR_LENGTH_M

    @property
    def overrun(self) -> float:
        """The share by which the shield and the stop lines allow for a longer stop."""
        return PHYSICAL_OVERRUN if self.simulator == "carla" else 0.0

    @property
    def mean_cars(self) -> float:
        """Demanded in an episode on the built-in junction's twelve lanes, unless it is a replay."""
        return self.mean_cars_given(lambda flow: len(set(flow.lanes)))

    def mean_cars_given(self, count_lanes: Callable[[Flow], int]) -> float:
        """Demanded in an episode on a map where each flow enters by `count_lanes(flow)` lanes."""
        flows = self.flows
        if flows is None:
            flows = tuple(Flow(direction=arm, rate_vph=self.rate_vph) for arm in ARM_NAMES)
        lane_ticks = (f.rate_vph * count_lanes(f) * len(f.ticks(self.max_steps)) for f in flows)
        return sum(lane_ticks) * self.tick_s / 3600
