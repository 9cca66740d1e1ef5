"""Brings what an earlier format stored up to date. No other module knows of those formats.

| Version | What it lacks, or means otherwise |
|---|---|
| 1 | Cues, and some of the state that makes resuming exact |
| 2 | People, messages, teams and action masks |
| 3 | Its defaults were a planner's cues and CARLA's compass, and a rush had no intensity |
| 4 | Experience held actions in place of choices, and MAPPO had `numpy_gradients` |
| 5 | Its car was abrupt, its reward ignored the ride, and its default features were others |
| 6 | Its speed cap was 65 km/h by default |
| 7 | Its longest green was 30 s by default |
| 8 | Reward terms by name, in experience and in the cars' totals |
"""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from opencda_marl.config.stored import read_stored, unopened
from opencda_marl.support.seeding import Stream, generator
from opencda_marl.worlds.kinds import BUILT_IN, DEFAULT_WORLD
from opencda_marl.worlds.wargames.battle.config import ECHELONS

FORMAT_VERSION = 9  # of checkpoints and metadata

_SUCCESSES = ("success_rate", "win_rate")
_OWN = [
    "speed",
    "route_position",
    "speed_limit",
    "turn",
    "lane_position",
    "min_ttc",
    "time_on_road",
]
_PAIR = ["ahead", "right", "heading_cos", "heading_sin", "other_speed", "own_speed", "seniority"]
_FORMER_FEATURES = {
    "raw": {
        "features": [*_OWN, "dist_to_front_vehicle"],
        "context_features": [
            *(*_PAIR, "ttc", "own_turn", "other_turn", "centre_lead", "own_centre_ahead"),
            *("own_centre_left", "other_centre_ahead", "other_centre_left"),
        ],
    },
    "map": {
        "features": [*_OWN, "open_road"],
        "context_features": [
            *(*_PAIR, "own_distance", "other_distance", "own_stop_margin", "other_stop_margin"),
            *("distance_lead", "own_exit", "other_exit", "own_zone_limit", "other_zone_limit"),
            *("own_open_road", "other_open_road"),
        ],
    },
}

Stored = dict[str, Any]


def upgrade(stored: Mapping[str, Any], version: int) -> Stored:
    """A checkpoint's content, a run's metadata, or anything else that holds a `config`."""
    stored = dict(stored)
    if version < 4:
        _upgrade_metadata(stored)
        for holder in _config_holders(stored):
            holder["config"] = _upgraded_config(holder["config"])
        if stored.get("learner") is not None:
            _upgrade_learner(stored["learner"], stored["config"])
    if version < 5:
        for holder in _config_holders(stored):
            holder["config"] = _without("numpy_gradients", holder["config"])
    if version < 6:
        for holder in _config_holders(stored):
            holder["config"] = _with_former_features(_with_abrupt_car(holder["config"]))
    if version < 7:
        for holder in _config_holders(stored):
            holder["config"] = _without_usual(holder["config"], "max_speed_kmh", 65)
    if version < 8:
        for holder in _config_holders(stored):
            holder["config"] = _without_usual(holder["config"], "people.signal.max_green_s", 30)
    if version < 9 and stored.get("trainer") is not None:
        _upgrade_trainer(stored["trainer"], stored["config"], version)
    for holder in _config_holders(stored):
        holder["config"] = read_stored(holder["config"])
    return stored | {"format_version": FORMAT_VERSION}


def upgrade_experience(state: Mapping[str, Any], version: int, learner: Any) -> Mapping[str, Any]:
    """Convert stored buffers. That needs the learner's layout, reward terms and action map."""
    if "teams" in state:
        teams = learner.teams.items()
        return {"teams": {n: upgrade_experience(state["teams"][n], version, a) for n, a in teams}}
    # TD3 and SAC, which have target networks and no menu, always stored their choices.
    holds_actions = hasattr(learner, "menu") or "target" not in state

    def upgraded(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        if not {"next_observation", "discount", "agent_id", "last"} <= part.keys():
            return {name: upgraded(value) for name, value in part.items()}
        rows, shape = dict(part), (len(part["last"]), len(learner.spec.reward_terms))
        if (
            np.shape(rows.get("terms", ())) != shape
        ):  # also if a caller's own loop has another reward
            rows["terms"] = np.zeros(shape, np.float32)
        if version >= 5 or not hasattr(learner, "nearest_choices"):
            return rows
        for name in ("observation", "next_observation"):  # masks were not always read
            rows[name] = np.pad(
                rows[name], ((0, 0), (0, learner.layout.size - rows[name].shape[1]))
            )
        if holds_actions:
            rows["action"] = learner.nearest_choices(rows["observation"], rows["action"])
        return rows

    return upgraded(state)


def _without(key: str, config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {name: _without(key, value) for name, value in config.items() if name != key}


def _config_holders(stored: Stored) -> Iterator[Stored]:
    """A commander's checkpoint also holds the echelons under it."""
    holder: Stored | None = stored
    while holder is not None and "config" in holder:
        yield holder
        holder = holder.get("policies", {}).get("subordinates")


def _upgrade_metadata(stored: Stored) -> None:
    if "platform" in stored:
        stored.setdefault("release", stored["platform"].get("opencda-marl"))
        stored.setdefault("inputs", {})
        figures = stored.get("evaluation", {})
        stored.setdefault("success_metric", next((m for m in _SUCCESSES if m in figures), None))


def _upgraded_config(config: Stored) -> Stored:
    config = copy.deepcopy(config)
    env = config["env"]
    if env["name"] == DEFAULT_WORLD:
        _upgrade_intersection(env)
    elif env["name"] not in BUILT_IN and "kwargs" in env:
        config["env"] = {"teams": "shared", "action_masks": False, "clip_observations": True} | env
        config["env"]["processes"] = env.get("processes") or None  # false was the default
    elif env["name"] == "division" and env.get("brigade_checkpoint"):
        env.setdefault("red_bearing_frame", env.get("bearing_frame", "heading"))
    return config


def _upgrade_intersection(env: Stored) -> None:
    env.setdefault("cues", "right_of_way")
    env["max_speed_kmh"] = min(env.get("max_speed_kmh") or 65, 65)  # no car was ever faster
    env.setdefault("compass", "carla")
    if env.get("counts") or re.search(r"(net\.xml|\.sumocfg)(\.gz)?$", env.get("map") or "", re.I):
        env["compass"] = "geographic"  # as they were read, whatever the key said
    people = env.get("people", {})
    if people.get("control") != "two_way_stop" and people.get("major") == ["east", "west"]:
        del people["major"]  # the default of the time, which had no effect
    for flow in env.get("flows") or ():
        if peak := flow.get("middle_peak"):
            peak["intensity"] = float(peak["intensity"] > 0)


def _with_abrupt_car(config: Stored) -> Stored:
    env = config["env"]
    if env["name"] != DEFAULT_WORLD:
        return config
    reward = {"hard_braking": 0, "closeness": 0} | env.get("reward", {})
    return config | {"env": {"vehicle": "abrupt"} | env | {"reward": reward}}


def _without_usual(config: Stored, key: str, usual: float) -> Stored:
    """A key of the intersection whose default was `usual`, and is now null."""
    config = copy.deepcopy(config)
    *sections, name = key.split(".")
    holder = config["env"] if config["env"]["name"] == DEFAULT_WORLD else {}
    for section in sections:
        holder = holder.get(section, {})
    if holder.get(name) == usual:
        holder[name] = None
    return config


def _with_former_features(config: Stored) -> Stored:
    """A search stores no features if it used the defaults, which have changed since."""
    env, marl = config["env"], config["MARL"]
    former = _FORMER_FEATURES.get(env.get("cues")) if env["name"] == DEFAULT_WORLD else None
    name = marl["algorithm"] if marl["algorithm"] in marl else "custom"
    if former is None or name == "q_learning" or name not in marl:
        return config
    unset = {key: names for key, names in former.items() if marl[name].get(key, ()) is None}
    return config | {"MARL": marl | {name: marl[name] | unset}}


def _upgrade_learner(learner: Stored, config: Stored) -> None:
    def untouched(stream: Stream) -> Mapping[str, Any]:
        return generator(config["training"]["seed"], stream).bit_generator.state

    # A user's subclass may extend any of the algorithms, and each reads only its own entries.
    for state in (learner, *learner.get("teams", {}).values()):
        state.setdefault("unlearnt", 0)
        state.setdefault("scores", None)
        state.setdefault("update_rng", untouched(Stream.SMOOTHING))
        state.setdefault("memory", {"rows": None, "next": 0, "rng": untouched(Stream.REPLAY)})


def _upgrade_trainer(trainer: Stored, config: Stored, version: int) -> None:
    trainer.setdefault("validation_due", False)
    metrics, world, name = trainer["metrics"], trainer["world"], config["env"]["name"]
    metrics.setdefault("pools", [{"sums": {}, "plotted_at": 0}] * 2)
    metrics.setdefault("finished", {"totals": {}, "is_due": False, "latest": {}})
    metrics.setdefault("orders", {"counts": 0})
    if name not in BUILT_IN:
        if "lives" in world and "kwargs" in config["env"]:
            trainer["world"] = {"warmups": [], "open": []} | world
        return
    declared = unopened(config).kind.spec.metrics
    totals = {key for metric in declared for key in (metric.total, metric.per) if key}
    zeros = dict.fromkeys(sorted(totals - {"episodes"}), 0.0)
    metrics["recent"] = [zeros | episode for episode in metrics["recent"]]
    if name == DEFAULT_WORLD:
        if version < 5:
            _move_out_of_cars(world)
        _widen_records(world)
        terms = sum(metric.name.startswith("rewards.") for metric in declared)
        world["reward"] = {"sums": np.zeros((*world["fleet"].shape, terms))}
    elif name in ECHELONS:
        from numpy.lib.recfunctions import require_fields

        from opencda_marl.worlds.wargames.battle.engine.records import BATTLE, UNIT

        world["units"] = require_fields(world["units"], UNIT)
        world["battles"] = require_fields(world["battles"], BATTLE)


def _move_out_of_cars(world: Stored) -> None:
    """The shield's count was in the car's record, and the tallies were the world's own."""
    from numpy.lib.recfunctions import require_fields

    from opencda_marl.worlds.traffic.measures.measuring import LONG_AGO
    from opencda_marl.worlds.traffic.people.traits import PERSON

    stalled = require_fields(world["fleet"], [("stalled", "i8")])["stalled"]
    world["shield"] = {"stalled": stalled}
    world.setdefault("measures", {"cleared": LONG_AGO})
    world["measures"]["tallies"] = world.pop("tally")
    if population := world.get("people"):
        population["people"] = require_fields(population["people"], PERSON)
        population["people"]["stalled"] = stalled


def _widen_records(world: Stored) -> None:
    """A field that was not saved starts at 0."""
    from numpy.lib.recfunctions import require_fields

    from opencda_marl.worlds.traffic.measures.trips import TALLY
    from opencda_marl.worlds.traffic.observation.v2x.messages import MESSAGE, MOTION_RECORD
    from opencda_marl.worlds.traffic.vehicles.cars import CAR

    world["fleet"] = require_fields(world["fleet"], CAR)
    world["measures"]["tallies"] = require_fields(world["measures"]["tallies"], TALLY)
    if radio := world.get("v2x"):
        radio["messages"] = require_fields(radio["messages"], MESSAGE)
        radio["trails"] = require_fields(radio["trails"], MOTION_RECORD)
