"""A program written against a release keeps working. Never edit a release's list of names."""

import json
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
import typer

from opencda_marl.cli.app import default_command, subcommands
from opencda_marl.config.presets import presets
from tests.released.surface import arguments, fields

LISTS = sorted((Path(__file__).parents[1] / "fixtures").glob("release_*/names.json"))
SHARED_FLAGS = "--json --debug -d"
FLAGS = {
    "run": "--test_scenario -t --marl --seed --out --name --checkpoint --resume --fresh --record "
    "--gui --plugin --version",
    "list": "--out",
    "check": "",
    "compare": "--out --plugin",
    "watch": "--episode --gif --gui --out --plugin",
    "sweep": "--seeds --seed --jobs --ray --name --out --plugin",
    "export": "--out",
}
PRESETS = """
    all_way_stop behavior brigade_league cartpole_dqn division_league dqn experiment_brigade
    experiment_division experiment_mappo_2v2 flat_league mappo pendulum_mappo pendulum_sac
    pendulum_td3 q_learning reservation rule_based sac simple_spread_mappo taxi_q_learning
    td3_large td3_simple_v4 traffic_light vanilla
"""


def accepts(now, released):
    """Whether every call that fitted the released arguments fits those of today."""

    def parts(spelt):
        words = spelt.split()
        star = next((at for at, word in enumerate(words) if word[0] == "*"), len(words))
        return words[:star], [word for word in words if word != "*"]

    (in_order, every), (was_in_order, was_every) = parts(now), parts(released)
    names, was_names = ([word.rstrip("=") for word in words] for words in (in_order, was_in_order))
    return (
        names[: len(was_names)] == was_names
        and all(word in every or f"{word}=" in every for word in was_every)
        and all(word in was_every or word[-1] == "=" or word[0] == "*" for word in every)
    )


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b= * c=", True),
        ("a= b= c= d=", True),
        ("b= a * c=", False),
        ("a b * c=", False),
        ("a * b= c=", False),
        ("a b= * c= d", False),
        ("a b=", False),
    ],
)
def test_the_check_of_arguments_tells_a_break_from_an_addition(now, fits):
    assert accepts(now, "a b= * c=") == fits


def broken_in(module, names):
    for name, released in names.items():
        *owners, last = name.split(".")
        owner = reduce(lambda found, key: getattr(found, key, None), owners, module)
        if not hasattr(owner, last):
            if not (owners and owner and last in fields(owner)):
                yield f"{module.__name__}.{name} is gone"
        elif released is not None:
            found = getattr(owner, last)
            if not accepts(now := arguments(getattr(found, "py_func", found)), released):
                yield f"{module.__name__}.{name} took ({released}) and now takes ({now})"


@pytest.mark.parametrize("frozen", LISTS, ids=lambda path: path.parent.name)
def test_every_released_name_is_at_its_path_and_takes_its_arguments(frozen):
    modules = json.loads(frozen.read_text())
    assert [
        problem for name in modules for problem in broken_in(import_module(name), modules[name])
    ] == []


@pytest.mark.parametrize("name", FLAGS)
def test_every_released_flag_is_still_taken(name):
    commands = {"run": typer.main.get_command(default_command)}
    commands |= typer.main.get_command(subcommands).commands
    taken = {flag for parameter in commands[name].params for flag in parameter.opts}
    assert taken >= set(f"{FLAGS[name]} {SHARED_FLAGS}".split())


def test_every_released_preset_is_still_there():
    assert presets().keys() >= set(PRESETS.split())
