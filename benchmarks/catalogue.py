"""Every benchmark's name and module. A benchmark is a function from a `Bench` to a `Table`."""

from collections.abc import Callable
from importlib import import_module

from benchmarks.bench import Bench
from benchmarks.tables import Table

MODULES = {
    "traffic.against_the_manual": "study_and_manual",
    "traffic.ideas": "costs dial talking",
    "traffic.intersection": "learners guided_learners headline hazards baselines ladder "
    "large_learner prize",
    "traffic.mixed_traffic": "measures shares messages people_speed",
    "traffic.people": "people_and_manual people_crashes",
    "traffic.shield": "shield_collisions shield_cost",
    "traffic.streets": "cities network_size",
    "traffic.study": "study_cost roundabout_people roundabout_policies",
    "traffic.transfer": "transfer plants carla_tick",
    "wargames.battle": "echelons battle_rules battle_speed",
    "wargames.campaign": "campaign_duels campaign_large campaign_orders campaign_levels "
    "campaign_obedience campaign_fairness campaign_speed",
    "wargames.league": "chains brigade_orders division_orders",
    "learning.kills": "kills",
    "learning.outside": "reference_tasks foraging tag centralised_critic processes",
    "learning.tools": "tuning onnx",
    "speed.costs": "startup larger_training more_traffic sweep_gain long_run",
    "speed.gradients": "own_gradients",
    "speed.libraries": "other_libraries sb3_learns",
    "speed.peers": "simulators equal_work race junction_race",
    "speed.training": "training_speed",
}
BENCHMARKS = {name: module for module, names in MODULES.items() for name in names.split()}

# The tables of the docs, in the order in which they are measured.
PUBLISHED = (
    "learners",
    "headline",
    "guided_learners",
    "baselines",
    "hazards",
    "transfer",
    "shares",
    "messages",
    "people_and_manual",
    "chains",
    "campaign_duels",
    "reference_tasks",
)


def benchmark(name: str) -> Callable[[Bench], Table]:
    """Its module is imported only now, so that each benchmark needs only its own extras."""
    return getattr(import_module(f"benchmarks.{BENCHMARKS[name]}"), name)
