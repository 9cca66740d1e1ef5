"""Rewrite docs/reference.md from the config schema and the worlds' specs.

python docs/write_reference.py
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from opencda_marl.config import Config
from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.contracts.sections import NearbyConfig, StageConfig
from opencda_marl.contracts.spec import Feature, Metric
from opencda_marl.contracts.world import COMMON_METRICS
from opencda_marl.worlds.external.config import ExternalConfig
from opencda_marl.worlds.traffic import spec as traffic
from opencda_marl.worlds.traffic.config.flows import Flow, Peak
from opencda_marl.worlds.traffic.config.people import Phase
from opencda_marl.worlds.traffic.observation.context_table import CONTEXT_OF_CUES
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES_OF_CUES
from opencda_marl.worlds.wargames.battle import spec as battle
from opencda_marl.worlds.wargames.battle.config import ECHELONS
from opencda_marl.worlds.wargames.campaign import spec as campaign
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig, CampaignRewards

PAGE = Path(__file__).with_name("reference.md")

OPENING = """\
# Reference

This page lists every config key, observation feature and metric. Set a key in a YAML file, or on
the command line by its dotted path. A preset overrides some of the defaults shown here, and
`check` prints the values that a run would use:

```sh
python opencda.py check mappo env.rate_vph=400 MARL.mappo.clip_param=0.1
```

A *world* is an environment, and a *tick* is one step of its simulator. An agent makes a
*decision* every one or more ticks. A *timestep* is one decision by one agent. Timesteps and
episodes are counted over all the copies of the world that run side by side.
"""
CLOSING = """\
This page is generated. To change it, edit the descriptions in the code and run
`python docs/write_reference.py`."""

# The paragraph above each table of keys, by the section's path.
INTRODUCTIONS = {
    "": "These keys stand at the top level of a config, outside any section.",
    "training": "These keys set how long training lasts, where it runs and what it saves.",
    "training.convergence": "Training has converged when returns and success rates are steady "
    "over a window of episodes, success is high enough, and collisions or losses are not rising. "
    "In a world with no success rate, the steady returns must beat those of the first episodes.",
    "training.self_play": "In the campaign, or a battle with equal sides, the learner can train "
    "against frozen copies of itself, called snapshots. See [self-play](league.md#self-play).",
    "evaluation": "Validation runs during training and picks the best checkpoint. The test runs "
    "after training, on other episodes. The policy does not explore in either.",
    "folders": "Each run gets a subfolder of its own name in each of these folders. A relative "
    "path is taken from the directory given with `--out`.",
    "logging": "This section controls what a run prints in the terminal.",
    "tensorboard": "Training curves are written for TensorBoard by default.",
    "wandb": "Logging to Weights & Biases is optional, and needs the `wandb` package.",
    "MARL": "This section chooses the algorithm. The settings of a built-in algorithm go in the "
    "subsection of its name, as in `MARL.td3.batch_size`. See [algorithms](algorithms.md).",
    "MARL.td3": "TD3 learns a deterministic policy for continuous actions.",
    "MARL.sac": "Soft actor-critic learns a stochastic policy for continuous actions.",
    "MARL.dqn": "DQN learns a Q-network for one discrete action, or for a list of target speeds "
    "or changes of speed.",
    "MARL.q_learning": "Tabular Q-learning cuts each feature into bins, and learns a value for "
    "each action in each combination of bins.",
    "MARL.mappo": "Multi-agent PPO learns on-policy, with continuous or discrete actions.",
    "MARL.ALGORITHM.nearby": "These keys shape the intersection's `nearby_vehicles` feature. They "
    "matter only if the algorithm's `features` include it.",
    "env": "At [the intersection](intersection.md), each car is an agent that chooses its target "
    "speed. This is the default world. Driving *flat out* means accelerating fully and slowing "
    "only for bends. The *time to collision* is the time until two cars' centres would come "
    "within 4 m at their present velocities.",
    "env.vehicle": "These keys set the limits of the automated cars. In place of the section, "
    "`env.vehicle` may be a name: `comfortable`, the default, or `abrupt`. See "
    "[the vehicle](intersection.md#the-vehicle).",
    "env.hazards": "These keys make some automated cars stop obeying their policy for a part of "
    "their trip. See [hazards](intersection.md#hazards).",
    "env.people": "These keys apply when `env.automated_share` is below 1. See "
    "[people](people.md).",
    "env.people.signal": "These keys time the signal of `env.people.control=signal`. It is "
    "actuated, except in [a study](study.md), which has a plan.",
    "env.people.signal.phases[N]": "Each item in the list is one phase of a study's "
    "[signal plan](junctions.md#the-signal-plan).",
    "env.site": "These keys describe [a study's junction](junctions.md) beyond its lanes.",
    "env.study": "These keys say how [a study](study.md) takes its counts, and writes its report.",
    "env.v2x": "These keys set the quality of what a car knows about other cars. In place of the "
    "section, `env.v2x` may be a name: `perfect`, `good`, `realistic` or `harsh`. See "
    "[messages](messages.md).",
    "env.reward": "A car's reward is a weighted sum of terms. Each number below is the weight of "
    "one term: a negative weight is a penalty, and 0 turns the term off. A weight may also be "
    "[a range](your-own-idea.md#a-dial). See [the exact definitions](intersection.md#reward).",
    "env.reward.thresholds": "These keys set when the `fast`, `stopped`, `clear_road`, `yielding` "
    "and `danger` terms apply. Each condition is judged at the end of a decision, and counts for "
    "all of that decision's ticks.",
    "env.carla": "These keys apply only with `env.simulator=carla`. See "
    "[CARLA](simulators.md#carla).",
    "env.flows[N]": "Each item in the list `env.flows` is one stream of randomly arriving cars. "
    "See [an example](intersection.md#flows).",
    "env.flows[N].middle_peak": "With a peak, 30% of a flow's cars arrive at normally distributed "
    "times. The peak moves arrivals in time, and adds none.",
    "campaign": "In [the campaign](campaign.md), the learner plays Blue against Red for five "
    "objectives. A *formation* is what gets one action: a battalion, or a brigade if the policy is "
    "a division's.",
    "env.rewards": "Every echelon of the campaign has these terms. See "
    "[rewards](campaign.md#rewards).",
    "stages.ECHELON": "With `env.subordinates=stages`, each lower echelon is first trained in a "
    "run of its own, called a stage. `stages.battalion` and `stages.brigade` both take these "
    "keys. See [stages](league.md#stages).",
    "external": "These keys apply to a Gymnasium or PettingZoo environment, or to a world of your "
    "own. A `WorldKind` of your own declares its own keys instead. See [extending](extending.md).",
}

METRIC_MEANINGS = {
    "mean_return": "The undiscounted sum of an agent's rewards, averaged over agents.",
    "mean_length_ticks": "The mean length of an episode, in ticks.",
    "agent_ticks": "The number of ticks for which each agent was active, summed over agents.",
    "vehicles": "The number of cars that were due to enter, including those still queueing.",
    "success_rate": "The share of `vehicles` that finished their trip.",
    "collision_rate": "The share of `vehicles` that crashed. A crash of two cars counts both.",
    "crashes_per_million": "The `collision_rate` as a number of cars in a million. A test also "
    "gives the ends of its 95% interval, as `crashes_per_million_low` and "
    "`crashes_per_million_high`.",
    "unfinished_rate": "The share of `vehicles` that neither finished nor crashed.",
    "mean_delay_s": "The mean time in seconds that a car lost against a lone car driving flat out, "
    "including time in the queue. Crashed cars are left out, and unfinished cars count with their "
    "time so far.",
    "throughput_vph": "The number of finished trips per hour, timed over the period of "
    "arrivals, or until the last car that finished had entered the map if that is later.",
    "average_speed_kmh": "The speed in km/h of all cars, averaged over the ends of all decisions.",
    "conflict_rate": "The share of `vehicles` that came within 1.5 s of touching another car, if "
    "both had kept their speed along their routes. See [measures](measures.md).",
    "hard_braking_rate": "The share of `vehicles` that ever braked at more than 4.05 m/s².",
    "close_pass_rate": "The share of `vehicles` that crashed, or whose outline ever came within "
    "1 m of another's.",
    "fuel_ml": "The mean fuel in millilitres that a finished trip used.",
    "mean_stops": "The mean number of times that a car stopped after getting under way.",
    "encroachment_rate": "The share of `vehicles` that entered a crossing less than 2 s after a "
    "car on the other route had left it.",
    "mean_pet_s": "The mean, over those cars, of each one's least post-encroachment time in "
    "seconds.",
    "discomfort_rate": "The share of the time on the road in which a car's acceleration or jerk "
    "was outside the bounds of comfort.",
    "vehicle_ticks": "The number of ticks that each car spent on the road, summed over all cars, "
    "whoever drove them.",
    "target_speed_gap_kmh": "The absolute difference in km/h between a car's target speed and its "
    "actual speed, averaged over all decisions.",
    "near_miss_count": "The number of cars whose time to collision was under "
    "`env.near_miss_ttc_s` at the end of any decision.",
    "ttc_violation_rate": "The share of decisions that ended with a time to collision under 4 s.",
    "gridlocked_episodes": "The number of episodes that ended with cars that could no longer move.",
    "intervention_rate": "The share of decisions in which the shield changed the target speed.",
    "win_rate": "The share of battles that Blue won.",
    "loss_rate": "The share of battles that Red won.",
    "draw_rate": "The share of battles that neither side won.",
    "score": "Blue's mean score, as a share of what holding every objective throughout would give.",
    "red_score": "Red's mean score, on the same scale.",
    "obedience_rate": "The share of ticks in which a Blue battalion under orders was on its "
    "objective, or closed on it at a quarter of full speed or more.",
    "passed_on_rate": "The share of ticks in which a Blue battalion had the same objective as its "
    "brigade.",
    "blue_strength_left": "The mean share of Blue's starting strength that is left at the end of "
    "a battle. A battalion that has left the battlefield counts as 0.",
    "red_strength_left": "The mean share of Red's starting strength that is left at the end of "
    "a battle. A battalion that has left the battlefield counts as 0.",
}

# For each key and its meaning, the default in each section that has it.
Defaults = dict[tuple[str, str], dict[str, str]]


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def block(title: str, introduction: str, columns: Sequence[str], rows: Iterable[Sequence]) -> str:
    """A heading, a paragraph and a table."""
    table = [columns, ["---"] * len(columns), *rows]
    lines = "".join(f"| {' | '.join(cells)} |\n" for cells in table)
    return f"### {title}\n\n{introduction}\n\n{lines}"


def keys_of(section: type[BaseModel]) -> Iterator[tuple[str, str, str]]:
    """Each key, its default and its meaning. Subsections have tables of their own."""
    for key, field in section.model_fields.items():
        if not isinstance(field.default, BaseModel):
            default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
            yield key, default, field.description


def key_table(section: type[BaseModel], path: str, title: str = "", without=()) -> str:
    rows = [
        (f"`{key}`", default, meaning)
        for key, default, meaning in keys_of(section)
        if (key, meaning) not in without
    ]
    return block(title or f"`{path}`", INTRODUCTIONS[path], ("Key", "Default", "Meaning"), rows)


def key_tables(section: BaseModel, path: str, title: str = "") -> Iterator[str]:
    yield key_table(type(section), path, title)
    for key, value in section:
        if isinstance(value, BaseModel):
            yield from key_tables(value, f"{path}.{key}")


def defaults_in(sections: Mapping[str, type[BaseModel]]) -> Defaults:
    found: Defaults = {}
    for name, section in sections.items():
        for key, default, meaning in keys_of(section):
            found.setdefault((key, meaning), {})[name] = default
    return found


def merged_table(title: str, introduction: str, keys: Defaults, sections: int) -> str:
    """Each key once, with the sections that have it and their defaults."""
    rows = []
    for (key, meaning), defaults in keys.items():
        names_by_default: dict[str, list[str]] = {}
        for name, default in defaults.items():
            names_by_default.setdefault(default, []).append(name)
        shown = "; ".join(
            default if len(names_by_default) == 1 else f"{default} ({', '.join(names)})"
            for default, names in names_by_default.items()
        )
        having = "all" if len(defaults) == sections else ", ".join(defaults)
        rows.append((f"`{key}`", having, shown, meaning))
    return block(title, introduction, ("Key", "Applies to", "Default", "Meaning"), rows)


def feature_table(title: str, introduction: str, features: Mapping[str, Feature]) -> str:
    rows = []
    for name, feature in features.items():
        column = feature.columns[0]
        bounds = f"{column.low:.3g} to {column.high:.3g} {column.unit}".strip()
        size = bounds if feature.width == 1 else f"{feature.width} numbers"
        level = [f"`{feature.level}`"] if feature.level else []
        rows.append((f"`{name}`", *level, size, feature.description))
    return block(
        title, introduction, ("Feature", *["Cues"] * len(level), "Range or size", "Meaning"), rows
    )


def metric_table(title: str, introduction: str, metrics: Iterable[Metric]) -> str:
    rows = [(f"`{metric.name}`", METRIC_MEANINGS[metric.name]) for metric in metrics]
    return block(title, introduction, ("Metric", "Meaning"), rows)


def run_keys() -> Iterator[str]:
    yield key_table(Config, "", "Top level")
    for key, section in Config():
        if isinstance(section, BaseModel) and key not in ("env", "MARL", "stages"):
            yield from key_tables(section, key)


def algorithm_keys() -> Iterator[str]:
    yield key_table(type(Config().MARL), "MARL")
    shared = {key: having for key, having in defaults_in(SECTIONS).items() if len(having) > 1}
    yield merged_table(
        "Shared algorithm keys",
        "Several algorithms have these keys. Set each under the algorithm that you use, as in "
        "`MARL.sac.gamma`. An agent sees its own `features` and, at the intersection, a list of "
        "*neighbours*: the cars whose routes conflict with its own. A *neighbour "
        "encoder* reads that list and summarises it as one vector. The tables after this one "
        "hold the keys that only one algorithm has.",
        shared,
        len(SECTIONS),
    )
    for name, section in SECTIONS.items():
        yield key_table(section, f"MARL.{name}", without=shared)
    yield key_table(NearbyConfig, "MARL.ALGORITHM.nearby")


def world_keys() -> Iterator[str]:
    yield from key_tables(Config().env, "env", "`env` for the intersection")
    yield key_table(Phase, "env.people.signal.phases[N]")
    yield key_table(Flow, "env.flows[N]")
    yield key_table(Peak, "env.flows[N].middle_peak")
    yield merged_table(
        "`env` for a battle",
        "In [the battalion game](battle.md), the learner plays Blue against Red. An *echelon* is a "
        "level of command: an agent is one battalion, the commander of a brigade of battalions, "
        "or the commander of a division of brigades.",
        defaults_in(ECHELONS),
        len(ECHELONS),
    )
    yield key_table(CampaignConfig, "campaign", "`env` for the campaign")
    yield key_table(CampaignRewards, "env.rewards")
    yield key_table(StageConfig, "stages.ECHELON")
    yield key_table(ExternalConfig, "external", "`env` for another world")


def by_cues(defaults: Mapping[str, Sequence[str]]) -> str:
    return "\n".join(f"- With `{cues}`: {code(names)}." for cues, names in defaults.items())


def intersection_features() -> Iterator[str]:
    yield feature_table(
        "A car's own features",
        "List the features that a car should see under its algorithm's `features` key. Each value "
        "is clipped to its range and scaled to [-1, 1]. A distance or time that refers to another "
        "car is at the top of its range if there is no such car. A reward term whose weight is a "
        "range adds the feature `TERM_weight`. A *conflict zone* is a stretch "
        "of a car's route on which it could touch another car; see "
        "[what a car sees](intersection.md#what-a-car-sees).\n\n"
        "The Cues column gives the least `env.cues` that allows a feature. These are the "
        f"defaults at each level:\n\n{by_cues(FEATURES_OF_CUES)}",
        traffic.FEATURES,
    )
    yield feature_table(
        "Context features",
        "These features describe one neighbour, called the other car below, and the conflict zone "
        "that the two cars share. A car sees them for up to `max_neighbours` neighbours. The "
        "`context_features` key chooses among them, and these are its defaults:\n\n"
        f"{by_cues(CONTEXT_OF_CUES)}",
        traffic.CONTEXT_FEATURES,
    )


def battle_features() -> Iterator[str]:
    def defaults(echelon: str, **keys: object) -> str:
        return code(battle.battle_spec(ECHELONS[echelon](**keys)).default_features)

    yield feature_table(
        "A battalion's features",
        f"The default features are {defaults('battalion')}. With `env.under_orders`, they are "
        f"{defaults('battalion', under_orders=True)}. Sizes are for two battalions a side. See "
        "[the exact layouts](battle.md#observations).",
        battle.battle_spec(ECHELONS["battalion"](under_orders=True)).features,
    )
    chained = ECHELONS["brigade"](under_orders=True, subordinates="stages")
    yield feature_table(
        "A commander's features",
        "A *formation* is what gets one order: a battalion in a brigade, or a brigade in a "
        "division. A formation's *threat* is its nearest enemy. The default features are "
        f"{defaults('brigade')}. With `env.subordinates`, they are "
        f"{defaults('brigade', subordinates='stages')}, and `env.under_orders` adds `order`. "
        "Without subordinates, `env.bearing_frame=world` makes the default "
        f"{defaults('brigade', bearing_frame='world')}. Sizes are for a brigade, with two "
        "battalions a side.",
        battle.battle_spec(chained).features,
    )


def campaign_features() -> Iterator[str]:
    specs = [
        campaign.campaign_spec(CampaignConfig.model_validate(keys))
        for keys in ({}, {"under_orders": True}, {"echelon": "division"})
    ]
    flat, ordered, commander = (code(spec.default_features) for spec in specs)
    yield feature_table(
        "A formation's features",
        f"A commander's default features are {commander}. A battalion's are {flat} or, with "
        f"`env.under_orders`, {ordered}. No size depends on that of the armies.",
        {name: feature for spec in specs for name, feature in spec.features.items()},
    )
    yield feature_table(
        "A formation's neighbours",
        "The neighbour encoder reads up to `max_neighbours` units within `env.contact_radius_m`.",
        specs[0].context_features,
    )


def metrics() -> Iterator[str]:
    yield metric_table(
        "Every world",
        "Over several episodes, totals are summed before they are divided, so that every agent "
        "has the same weight in a mean over agents.",
        COMMON_METRICS,
    )
    yield metric_table(
        "Intersection metrics",
        "The success, collision and unfinished rates sum to 1. Where people drive, these figures "
        "cover all cars, and the groups `people` and `automated` repeat `vehicles`, "
        "`success_rate`, `collision_rate`, `mean_delay_s` and `hard_braking_rate` for each kind of "
        "driver. A person's delay is measured against the same person alone, with no sign or "
        "signal. Only automated cars are agents. With `env.hazards`, the group `hazards` has the "
        "number of such `vehicles`, and the `collision_rate` of the other automated cars. With "
        "`env.second_policy`, the groups `first_policy` and `second_policy` have the same figures "
        "as `people`. The group `rewards` has each term's part of `mean_return`, and `costs` has "
        "the mean of each of `env.costs` for a trip.",
        traffic.METRICS,
    )
    yield metric_table("Battle metrics", "The win, loss and draw rates sum to 1.", battle.METRICS)
    yield metric_table(
        "Campaign metrics",
        "The campaign has a battle's metrics, and these as well.",
        campaign.METRICS[len(battle.METRICS) :],
    )


def link(title: str) -> str:
    """To a heading on this page, by GitHub's rule for anchors."""
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    return f"[{title}](#{anchor})"


def reference() -> str:
    parts = {
        "Run keys": ("the budget, evaluation, output folders and logging", run_keys()),
        "Algorithm keys": ("the choice of algorithm and its hyperparameters", algorithm_keys()),
        "World keys": ("traffic, rewards, simulators, wargames and other worlds", world_keys()),
        "Intersection features": ("what a car can observe", intersection_features()),
        "Battle features": ("what a battalion or a commander can observe", battle_features()),
        "Campaign features": ("what a formation can observe", campaign_features()),
        "Metrics": ("the figures that a run reports", metrics()),
    }
    contents = "".join(f"- {link(title)}: {topic}.\n" for title, (topic, _) in parts.items())
    body = [text for title, (_, tables) in parts.items() for text in (f"## {title}\n", *tables)]
    return "\n".join([OPENING, contents, *body, CLOSING]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
