"""The `env` section for the intersection."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.contracts.settings import (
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
    KMH_PER_MPS,
    LANE_OFFSETS_M,
    NEAR_MISS_TTC_S,
    TICK_S,
    VARIATION,
)

LANES = tuple(range(len(LANE_OFFSETS_M)))
ARM_NAMES = ("north", "east", "south", "west")
MOST_WORLDS = {"sumo": 10, "carla": 1}

Rate = Annotated[Number, Field(ge=0, le=3600)]
Kmh = Annotated[Number, Field(ge=0, le=200)]
Weight = Annotated[Number, Field(ge=-1e9, le=1e9)]
NotNegative = Annotated[Number, Field(ge=0)]


class RewardThresholds(Section):
    fast_kmh: Kmh = Field(35, description="For `fast`")
    stopped_kmh: Kmh = Field(5, description="For `stopped`")
    clear_gap_m: NotNegative = Field(30, description="For `clear_road`")
    yielding_ttc_s: NotNegative = Field(3, description="For `yielding`")
    yielding_drop_kmh: Kmh = Field(2, description="For `yielding`, within one decision")
    safe_ttc_s: NotNegative = Field(4, description="For `danger`")
    ttc_decay: NotNegative = Field(1, description="For `danger`, per second")


class RewardWeights(Section):
    """The weight of each reward term; 0 turns a term off."""

    arrival: Weight = Field(1.0, description="For finishing the trip")
    collision: Weight = Field(-5.0, description="For each car in a crash")
    stuck: Weight = Field(-5.0, description="For a car removed after `stuck_after_s`")
    delay: Weight = Field(-0.25, description="Per second lost against a lone car going flat out")
    hazard: Weight = Field(-1.5, description="Per second of going too fast for what lies ahead")
    idling: Weight = Field(-1.0, description="Per second of holding back for no reason")
    overridden: Weight = Field(-0.1, description="Per second in which the shield overrides it")
    tick: Weight = Field(0.0, description="Per tick on the road")
    progress: Weight = Field(0.0, description="Per 5 m driven")
    fast: Weight = Field(0.0, description="Per tick above `fast_kmh`")
    stopped: Weight = Field(0.0, description="Per tick below `stopped_kmh`")
    clear_road: Weight = Field(0.0, description="Per tick at top speed with a clear gap ahead")
    yielding: Weight = Field(0.0, description="Per tick of slowing down at a short TTC")
    danger: Weight = Field(0.0, description="Per tick at a TTC of 0, fading until `safe_ttc_s`")
    guidance: bool = Field(
        False, description="Train on the default `hazard`, `idling` and `stuck` too, unreported"
    )
    report_shaping: bool = Field(
        True, description="False trains on `hazard` and `idling`, and leaves them out of returns"
    )
    custom: dict[str, Weight] = Field(
        {}, description="Your own terms, as `file.py:function: weight`"
    )
    thresholds: RewardThresholds = RewardThresholds()

    @property
    def terms(self) -> dict[str, float]:
        return (
            self.model_dump(exclude={"custom", "guidance", "report_shaping", "thresholds"})
            | self.custom
        )


class Peak(Section):
    intensity: NotNegative = Field(1, description="0 turns the peak off")
    position: Share = Field(0.5, description="Its centre, as a share of the flow's time")
    width: NotNegative = Field(0.3, description="Its sigma is 0.3 times this share")


class Flow(Section):
    name: str = Field("", description="Its cars' label in `agents.csv`")
    direction: Annotated[Literal["north", "east", "south", "west"], AnyCase] = Field(
        description="The arm that its cars come from"
    )
    rate_vph: Rate = Field(300, description="Arrivals an hour in each of its lanes")
    lanes: tuple[Annotated[Count, Field(le=LANES[-1])], ...] = Field(
        LANES, min_length=1, description="0 is the inner lane"
    )
    start_step: Count = Field(0, description="The tick at which it starts")
    end_step: Count | None = Field(None, description="The tick at which it ends; null for the last")
    speed_variation: Annotated[Share, Field(lt=1)] = Field(
        0, description="Each car's cruising speed varies by up to this share"
    )
    middle_peak: Peak | None = Field(None, description="30% of its cars arrive in this rush")

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_step is not None and self.end_step < self.start_step:
            raise ValueError(f"has an end_step of {self.end_step}, before its start_step")
        return self

    def ticks(self, max_steps: int) -> range:
        end = max_steps if self.end_step is None else min(self.end_step, max_steps)
        return range(min(self.start_step, end), end)


class CarlaConfig(Section):
    host: str = Field("127.0.0.1", description="Of the CARLA server")
    port: PositiveCount = Field(2000, le=65_535, description="Its port")
    timeout: Number = Field(20, gt=0, description="Seconds to wait for it")
    town: str | None = Field(
        None, description="Load this map of the server's; null generates the world from ours"
    )
    blueprint: str | None = Field(
        None, description="The car, such as `vehicle.audi.tt`; null for a Lincoln MKZ"
    )
    rendering: bool = Field(False, description="Draw the world, which is much slower")
    reload_episodes: Count = Field(10, description="Episodes between reloads; 0 for none")
    reconnects: Count = Field(3, le=1000, description="Tries to get a lost server back")


class IntersectionConfig(WorldConfig):
    MIXABLE: ClassVar[tuple[str, ...]] = ("rate_vph", "lane_choice", "vary_vehicles")

    name: Annotated[Literal["intersection"], AnyCase] = Field(
        "intersection", description="The world"
    )
    simulator: Annotated[Literal["embedded", "sumo", "carla"], AnyCase] = Field(
        "embedded", description="What moves the cars: `embedded`, `sumo` or `carla`"
    )
    num_worlds: Worlds = 16
    rate_vph: Rate = Field(300, description="Arrivals an hour in each entry lane")
    flows: tuple[Flow, ...] | None = Field(
        None, max_length=1000, description="Demand by arm, lane and time, in place of `rate_vph`"
    )
    lane_choice: Annotated[Literal["dedicated", "any"], AnyCase] = Field(
        "dedicated",
        description="`dedicated`: cars start in the lane of their turn. `any`: anywhere",
    )
    cues: Annotated[Literal["right_of_way", "gaps"], AnyCase] = Field(
        "right_of_way",
        description="What the default features, `hazard` and `idling` rest on; or `gaps`",
    )
    shield: bool = Field(False, description="Filter every target speed, so that no cars collide")
    vary_vehicles: bool = Field(False, description="Each car has its own lag, power and length")
    max_speed_kmh: Kmh = Field(65, gt=0, description="Caps every target speed")
    cruise_speed_kmh: Kmh | None = Field(
        None, gt=0, description="Of rule-based drivers, the warm-up's too; null for their own"
    )
    tick_s: Number = Field(TICK_S, ge=0.005, le=0.1, description="Seconds in a tick")
    max_steps: PositiveCount = Field(2400, le=72_000, description="Ticks during which cars arrive")
    drain_steps: Count = Field(1200, le=72_000, description="Most ticks for the road to empty")
    decision_ticks: PositiveCount = Field(5, le=100, description="Ticks between decisions")
    stuck_after_s: Number | None = Field(
        25.0, gt=0, description="In training only, remove a car that has been on the road this long"
    )
    near_miss_ttc_s: NotNegative = Field(
        NEAR_MISS_TTC_S, description="A shorter TTC is a near miss"
    )
    map: File = Field(None, description="An OpenDRIVE file; null for the built-in junction")
    junction: Count | str | None = Field(
        None, union_mode="left_to_right", description="Its id, where that map has several"
    )
    replay_file: File = Field(None, description="Recorded arrivals, in place of any other demand")
    record_file: File = Field(None, description="Write the first test episode's arrivals here")
    reward: RewardWeights = RewardWeights()
    carla: CarlaConfig = CarlaConfig()

    @property
    def scenario(self) -> dict[str, Any]:
        """The settings that tell one row of results from another."""
        always = ("rate_vph", "lane_choice", "simulator", "max_steps", "shield")
        usual = {key: getattr(self, key) for key in always}
        others = ("vary_vehicles", "tick_s", "max_speed_kmh", "cruise_speed_kmh", "map", "junction")
        changed = {
            key: value
            for key in others
            if (value := getattr(self, key)) != type(self).model_fields[key].default
        }
        changed |= {"town": self.town} if self.town else {}
        if self.replay_file:
            return usual | {"rate_vph": self.replay_file, "lane_choice": "recorded"} | changed
        return usual | ({} if self.flows is None else {"rate_vph": "flows"}) | changed

    @property
    def worlds(self) -> int:
        """`num_worlds`, or as many as the simulator can hold."""
        return min(self.num_worlds, MOST_WORLDS.get(self.simulator, self.num_worlds))

    @property
    def town(self) -> str | None:
        return self.carla.town if self.simulator == "carla" else None

    @property
    def max_speed_mps(self) -> float:
        return self.max_speed_kmh / KMH_PER_MPS

    @property
    def longest_car_m(self) -> float:
        return VARIATION["length"][1] if self.vary_vehicles else CAR_LENGTH_M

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
