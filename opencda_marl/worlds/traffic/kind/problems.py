"""What can be wrong with the intersection's config that its schema alone cannot see."""

from collections.abc import Iterator

from opencda_marl.contracts.kind import Mix, Problem
from opencda_marl.errors import ConfigError, suggest
from opencda_marl.extras import require_extra
from opencda_marl.support.files import is_file
from opencda_marl.support.plugins import is_reference, load_plugin
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.config.cues import OF_REWARD_TERMS, terms_above
from opencda_marl.worlds.traffic.config.keys import SITE_KEYS
from opencda_marl.worlds.traffic.config.sites import sites_in
from opencda_marl.worlds.traffic.kind.networks import problems_of_network

MOST_SITES = 16
_IN_A_NETWORK = {f"site.{key}" for key in ("bays_m", "speed_limit_kmh", "bypasses", "lane_width_m")}


def problems_of(env: IntersectionConfig, trains: bool, mix: Mix) -> Iterator[Problem]:
    custom = dict.fromkeys(env.reward.custom, "env.reward.custom")
    for name, key in (dict.fromkeys(filter(is_reference, env.costs), "env.costs") | custom).items():
        try:
            if not callable(load_plugin(name)):
                raise ConfigError(f"{name} is not a function")
        except ConfigError as error:
            yield Problem(key, f"cannot be used: {error}")
    yield from _of_terms(env, trains)
    yield from _of_second_policy(env, trains)
    yield from problems_of_network(env, trains, mix)
    yield from _of_map(env)
    yield from _of_mixed_sites(env, mix)
    yield from _of_files(env)
    yield from _of_demand(env, trains, mix)
    yield from _of_study(env, trains)
    if trains and not any(mix.get("automated_share", [env.automated_share])):
        key = "training.mix" if "automated_share" in mix else "env"
        cause = "is 0, so there would be no automated cars to train; set training=false to evaluate"
        yield Problem(f"{key}.automated_share", cause)
    qualities = {"env.v2x": [env.v2x], "training.mix.v2x": mix.get("v2x", ())}
    for key, each in qualities.items():
        for fault in filter(None, (quality.latency_fault(env.tick_s) for quality in each)):
            yield Problem(f"{key}.latency_s", fault)


def _of_terms(env: IntersectionConfig, trains: bool) -> Iterator[Problem]:
    terms = env.terms
    for cost in env.costs:
        if cost not in (*terms.sources, *terms.sources.values()):
            cause = f"has '{cost}', which is no reward term. {suggest(cost, terms.sources)}"
            yield Problem("env.costs", cause)
    for cost in terms.costs:
        if cost in terms.ranges or cost in env.preference:
            yield Problem(
                "env.costs",
                f"has '{cost}', which as a cost can have no range of weights or preference",
            )
        if trains and cost in terms_above(env.cues):
            yield Problem(
                "env.costs", f"has '{cost}', which needs env.cues={OF_REWARD_TERMS[cost]}"
            )
    for term in env.preference.keys() - terms.sources:
        hint = suggest(term, terms.ranges or terms.sources)
        yield Problem(f"env.preference.{term}", f"names no reward term. {hint}")


def _of_second_policy(env: IntersectionConfig, trains: bool) -> Iterator[Problem]:
    if env.second_policy is None and "second_share" in env.changed_from_default():
        yield Problem("env.second_share", "is the share of env.second_policy, and there is none")
    if env.second_policy and trains:
        yield Problem(
            "env.second_policy", "is only for a test; train first, then add training=false"
        )
    if env.second_policy and not env.automated_share:
        yield Problem("env.second_policy", "drives automated cars, and there are none")


def _of_map(env: IntersectionConfig) -> Iterator[Problem]:
    if env.junction is not None and not (env.map or env.carla.town):
        yield Problem("env.junction", "picks a junction of env.map, and there is none")
    if env.carla.town and not env.town and not env.map:
        cause = "is read from a CARLA server; for another simulator, give its file as env.map"
        yield Problem("env.carla.town", cause)
    if env.town:
        for key in sorted(env.changed_from_default().keys() & {"lanes", "approach_m"}):
            yield Problem(f"env.{key}", "shapes the built-in junction, and not env.carla.town")
    if env.geographic_file and not env.is_geographic:
        yield Problem(
            "env.compass",
            f"is carla, but env.{env.geographic_file} names its arms as a map does; set "
            "env.compass=geographic, in which north and south change places",
        )
    if fault := env.layout.fault(env.arm_names):
        yield Problem("env.lanes", fault)
    if env.has_sumo_map and env.simulator == "carla":
        cause = "is SUMO's, and CARLA needs OpenDRIVE, which netconvert --opendrive-output writes"
        yield Problem("env.map", cause)


def _of_mixed_sites(env: IntersectionConfig, mix: Mix) -> Iterator[Problem]:
    if not (sites := sites_in(env, mix).values()):
        return
    key = next(f"training.mix.{key}" for key in SITE_KEYS if key in mix)
    if len(sites) > MOST_SITES:
        yield Problem(key, f"makes {len(sites)} junctions, and the limit is {MOST_SITES}")
    if env.simulator != "embedded":
        yield Problem(key, "needs the embedded simulator")
    if min(mix.get("automated_share", [env.automated_share])) < 1:
        yield Problem(key, "needs every car to be automated, as people know only one junction")
    for site in sites:
        if site.is_network:
            yield Problem(key, "mixes single junctions; env.map=streets mixes networks by itself")
        if site.is_scheduled or site.replay_file:
            yield Problem(key, "needs env.rate_vph or env.flows, as a file's cars fit one junction")
        if site.map and not is_file(site.map):
            yield Problem("training.mix.map", f"names no file; got {site.map!r}")
        for own, cause in _of_map(site):
            yield Problem(f"training.mix.{own[4:]}" if own[4:] in mix else own, cause)


def _of_files(env: IntersectionConfig) -> Iterator[Problem]:
    for key in ("replay_file", "counts", "route_file"):
        if (name := getattr(env, key)) and not is_file(name):
            yield Problem(f"env.{key}", f"names no file; got {name!r}")
    for key in ("counts_site", "counts_from"):
        if getattr(env, key) is not None and not env.counts:
            yield Problem(f"env.{key}", "picks a part of env.counts, and there is none")
    if env.route_file and not env.has_sumo_map:
        yield Problem("env.route_file", "needs SUMO's .net.xml or .sumocfg as env.map")


def _of_demand(env: IntersectionConfig, trains: bool, mix: Mix) -> Iterator[Problem]:
    if env.is_scheduled or env.replay_file:
        return
    if env.flows is not None:
        if trains and not env.mean_cars:
            yield Problem("env.flows", "demand no cars, so there would be none to train on")
    elif trains and not any(mix.get("rate_vph", [env.rate_vph])):
        key = "training.mix.rate_vph" if "rate_vph" in mix else "env.rate_vph"
        yield Problem(key, "is 0, so there would be no cars to train on")


def _of_study(env: IntersectionConfig, trains: bool) -> Iterator[Problem]:
    signal, has_people = env.people.signal, env.automated_share < 1
    of_signal = [f"people.signal.{k}" for k in ("phases", "right_on_red") if getattr(signal, k)]
    of_site, of_study = (
        [f"{name}.{key}" for key in getattr(env, name).model_dump(exclude_defaults=True)]
        for name in ("site", "study")
    )
    if env.growth != 1 and not env.is_scheduled:
        yield Problem(
            "env.growth", "is a factor on env.counts or on SUMO's routes, and there are none"
        )
    for key in () if env.is_study else (*of_signal, *of_site, *of_study):
        yield Problem(
            f"env.{key}", "is for a study, which needs env.counts or one junction of SUMO's routes"
        )
    for key in of_signal if has_people and not env.has_sumo_drivers else ():
        yield Problem(
            f"env.{key}",
            "is only obeyed by SUMO's drivers; set env.simulator=sumo and env.automated_share=0",
        )
    if (
        env.people.control == "network"
        and has_people
        and not (env.has_sumo_drivers and env.has_sumo_map)
    ):
        yield Problem("env.people.control", "is network, which needs a SUMO map and SUMO's drivers")
    for key in {*of_site} & _IN_A_NETWORK if env.has_sumo_map else ():
        yield Problem(f"env.{key}", "shapes a junction that is built here, and env.map has its own")
    for key in {*of_study} - {"study.units"} if not env.counts else ():
        yield Problem(f"env.{key}", "is for env.counts, and SUMO's routes bring their own")
    if env.people.control == "roundabout" and not env.map and not env.is_geographic:
        yield Problem("env.compass", "is carla, but the built-in roundabout needs geographic")
    if env.is_on_study_network and trains:
        require_extra("libsumo", "study", "training on counts, unless env.study_network is false,")
    elif env.is_study_in_sumo:
        for module in ("libsumo", *["transportations_library"] * (not env.automated_share)):
            require_extra(module, "study", "a junction study")
    if env.is_study and (of_signal or of_site or (env.map and env.people.control == "roundabout")):
        from opencda_marl.worlds.traffic.study.study import study_of

        yield from study_of(env).problems()
