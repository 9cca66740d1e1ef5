"""The keys of the intersection's `env` section."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.support.settings import (
    AnyCase,
    Count,
    File,
    KeywordOrCode,
    Number,
    PositiveCount,
    Worlds,
)
from opencda_marl.worlds.traffic.config.carla import CarlaConfig
from opencda_marl.worlds.traffic.config.cues import GAPS, terms_above
from opencda_marl.worlds.traffic.config.flows import Flow
from opencda_marl.worlds.traffic.config.hazards import HazardsConfig
from opencda_marl.worlds.traffic.config.lanes import Lanes
from opencda_marl.worlds.traffic.config.people import PeopleConfig
from opencda_marl.worlds.traffic.config.quantities import (
    LANES,
    Factor,
    Fraction,
    Kmh,
    Label,
    Labels,
    NotNegative,
    Rate,
)
from opencda_marl.worlds.traffic.config.rewards import RewardWeights
from opencda_marl.worlds.traffic.config.study import SiteConfig, StudyConfig
from opencda_marl.worlds.traffic.config.v2x import V2XConfig
from opencda_marl.worlds.traffic.config.vehicle import VehicleConfig
from opencda_marl.worlds.traffic.constants import (
    APPROACH_M,
    NEAR_MISS_TTC_S,
    TICK_S,
)

SITE_KEYS = ("map", "lanes", "approach_m")
RoadUsers = tuple[Annotated[Literal["pedestrian", "bicycle", "tram", "rail"], AnyCase], ...]


class IntersectionKeys(WorldConfig):
    MIXABLE: ClassVar[tuple[str, ...]] = (
        "rate_vph",
        "lane_choice",
        "vary_vehicles",
        "automated_share",
        "v2x",
        "hazards",
        *SITE_KEYS,
    )

    name: Annotated[Literal["intersection"], AnyCase] = Field(
        "intersection",
        description="The world that the agents act in. The value `intersection` selects the keys "
        "in this table.",
    )
    simulator: Annotated[Literal["embedded", "sumo", "carla"], AnyCase] = Field(
        "embedded",
        description="The simulator that moves the cars: `embedded` (built in), `sumo` or `carla`. "
        "A test on counts or on SUMO's routes takes `sumo` unless you choose another. "
        "Whatever `num_worlds` says, SUMO runs at most 10 worlds and CARLA runs 1.",
    )
    num_worlds: Worlds = 16
    rate_vph: Rate = Field(
        300,
        description="The mean number of cars that arrive per hour in each entry lane. On a network "
        "without routes, the busiest place has the traffic of five such lanes.",
    )
    flows: tuple[Flow, ...] | None = Field(
        None,
        max_length=1000,
        description="A list of traffic streams, each with its own arm, lanes, rate and time span. "
        "It takes the place of `rate_vph`.",
    )
    lane_choice: Annotated[Literal["dedicated", "any"], AnyCase] = Field(
        "dedicated",
        description="How cars use lanes. With `dedicated`, a car starts in the lane for its turn. "
        "With `any`, a car may start in any lane, and changes lane on the approach.",
    )
    lanes: Lanes = Field(
        len(LANES),
        description="The lanes of the built-in junction. A number from 1 to 3 gives every arm that "
        "many each way: one lane serves all turns, two are `[LT, TR]` and three are `[L, T, R]`. "
        "A mapping lists each arm's entering lanes from the inside out, by the turns that they "
        "serve, as in `{north: [L, R], east: [TR], west: [L, T]}`. Three arms make a T.",
    )
    compass: Annotated[Literal["carla", "geographic"], AnyCase] = Field(
        "geographic",
        description="How the arms are named. With `geographic`, north is at the top of the map and "
        "east is to its right. `carla` is OpenCDA-MARL's mirror image, with north and south "
        "swapped. Turning counts and SUMO's files need `geographic`.",
    )
    approach_m: Number = Field(
        APPROACH_M,
        ge=20,
        le=500,
        description="The length in metres of each arm of the built-in junction. A trip starts at "
        "the far end of one arm and finishes at the far end of another.",
    )
    automated_share: Fraction = Field(
        1,
        ge=0,
        le=1,
        description="The share of cars that are automated, from 0 to 1. People drive the others. "
        "It changes who drives, and never the arrivals.",
    )
    second_policy: File = Field(
        None,
        description="In a test, a trained run, a checkpoint file or a driver that drives some of "
        "the automated cars, on the same road as the tested policy.",
    )
    second_share: Fraction = Field(
        0.5,
        ge=0,
        le=1,
        description="The share of the automated cars that `second_policy` drives, from 0 to 1. It "
        "changes who drives, and never the arrivals.",
    )
    cues: Annotated[Literal["raw", "map", "right_of_way", "gaps"], AnyCase] = Field(
        "map",
        description="The most that features, the choice of neighbours and rewards may know: `raw` "
        "(other cars' poses and speeds), `map` (also their routes), `right_of_way` (also which of "
        "two cars should pass first) or `gaps` (also a schedule for the whole junction).",
    )
    stagger_starts: bool = Field(
        False,
        description="Whether the first training episode of each world is shortened by a different "
        "share, so that the worlds do not all fill and empty at the same time.",
    )
    rehearsal_share: Fraction = Field(
        0,
        ge=0,
        le=1,
        description="The share of training episodes that replay the traffic around recent "
        "failures, in place of new traffic. Validation and tests never do.",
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
    max_speed_kmh: Kmh | None = Field(
        None,
        gt=0,
        description="A cap on every car's speed, in km/h. Null means 65 at a single junction, and "
        "each lane's own limit, up to 130, on a network. Delay is measured against a lone car "
        "with the same cap.",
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
        description="The number of ticks at the start of an episode during which new cars arrive. "
        "With `counts`, a SUMO route file or a longer recording, a test plays the whole period, "
        "and an episode of training or validation is a stretch of this length.",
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
        "stuck; null never removes one. A route that takes a lone car over 13 s gets that much "
        "more time. On a network, it is the time for which a car has stood still, and cars that "
        "block each other in a ring are removed at once. Validation and tests remove no cars.",
    )
    near_miss_ttc_s: NotNegative = Field(
        NEAR_MISS_TTC_S,
        description="The time to collision, in seconds, below which a car counts as having had a "
        "near miss.",
    )
    map: File = Field(
        None,
        description="The file to take the roads from: OpenDRIVE (`.xodr`), or SUMO's `.net.xml` "
        "or `.sumocfg`. Null means the built-in junction, and `streets` generated networks.",
    )
    junction: Label | Labels | None = Field(
        None,
        description="The id of the junction to use, or `all` for the whole network of the map. A "
        "list of ids is taken as one junction, with the roads between them. Null means the map's "
        "only junction, roundabout or signal, and otherwise `all`. A test on a `.sumocfg` takes "
        "`all` if its policy can drive a network.",
    )
    ignore: RoadUsers = Field(
        (), description="The road users to take out of a SUMO scenario, for every policy alike."
    )
    counts: File = Field(
        None,
        description="A CSV or Excel file of turning counts. Each test episode has exactly the cars "
        "of one hour of it, in place of `rate_vph` and `flows`.",
    )
    counts_site: Label | None = Field(
        None, description="The name or id of the site to use, needed when `counts` has several."
    )
    counts_from: Label | None = Field(
        None,
        description="The start of the hour to take from `counts`, as in `2026-03-10 07:30` or "
        "`07:30`; null means the peak hour.",
    )
    route_file: File = Field(
        None,
        description="A SUMO `.rou.xml` file whose cars are the demand on a SUMO map, in place of "
        "`rate_vph` and `flows`. Null means those that a `.sumocfg` names, if any.",
    )
    study_network: bool = Field(
        False,
        description="Whether automated cars drive a study's SUMO network, with its bays, trucks "
        "and speed limits, in the embedded simulator too. Training a preset on counts or on "
        "SUMO's routes turns it on unless you set it.",
    )
    growth: Number = Field(
        1,
        gt=0,
        le=10,
        description="A factor on the vehicles of `counts` or of SUMO's routes, as in 1.3 for 30% "
        "more.",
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
    vehicle: Annotated[VehicleConfig, BeforeValidator(VehicleConfig.spelt_out)] = VehicleConfig()
    hazards: HazardsConfig = HazardsConfig()
    people: PeopleConfig = PeopleConfig()
    site: SiteConfig = SiteConfig()
    study: StudyConfig = StudyConfig()
    v2x: Annotated[V2XConfig, BeforeValidator(V2XConfig.spelt_out)] = V2XConfig()
    reward: RewardWeights = RewardWeights()
    costs: tuple[Annotated[str, KeywordOrCode], ...] = Field(
        (),
        description="The reward terms that are kept out of the reward as costs, for a learner to "
        "limit. As a cost, `hard_braking` counts once in a trip, so its mean is a share of trips.",
    )
    preference: dict[str, Factor] = Field(
        {},
        description="For a term whose weight in `env.reward` is a range, the weight that every "
        "car has in a test. Without it, each car draws its own, as it does in training.",
    )
    carla: CarlaConfig = CarlaConfig()

    @field_validator("reward")
    @classmethod
    def _switch_off_defaults_that_cues_forbid(
        cls, reward: RewardWeights, info: ValidationInfo
    ) -> RewardWeights:
        above = terms_above(info.data.get("cues", GAPS))
        unnamed = [term for term in above if term not in reward.model_fields_set]
        return reward.model_copy(update=dict.fromkeys(unnamed, 0.0))
