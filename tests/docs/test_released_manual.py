"""What the manual of release 0.3 showed still works. The fixture holds it word for word."""

import inspect
import json
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
import typer

import opencda_marl as marl
from docs.write_reference import reference
from opencda_marl import api
from opencda_marl.cli.app import default_command, subcommands
from opencda_marl.config.presets import presets
from tests.helpers.commands import SHORT, assert_valid

RELEASE = Path(__file__).parents[1] / "fixtures" / "release_0.3"
MANUAL = json.loads((RELEASE / "manual.json").read_text(encoding="utf-8"))
FLAGS = {
    "run": "--test_scenario -t --marl --seed --name --checkpoint --resume --fresh --record --gui "
    "--plugin --version",
    "list": "",
    "check": "--plugin",
    "compare": "--plugin --against --label",
    "watch": "--episode --gif --gui --plugin",
    "sweep": "--seeds --seed --jobs --ray --name --plugin",
    "tune": "--trials --seeds --seed --jobs --ray --name --plugin",
    "export": "--onnx --plugin",
}
RENAMED = {"opencda_marl.contracts.Demand": "opencda_marl.contracts.SizeLimit"}
REMOVED = {"`MARL.mappo`": {"numpy_gradients"}}  # the changelog gives each one's upgrade step


def code(page, language):
    found = [block["text"] for block in MANUAL["code"][page] if block["language"] == language]
    assert found, f"{page} had no block of {language}"
    return found


def test_every_preset_is_still_there():
    assert set(MANUAL["presets"].split()) <= presets().keys()


def test_every_key_feature_and_metric_is_still_in_the_reference():
    now = {
        section.partition("\n")[0]: set(re.findall(r"^\| `([^`]+)`", section, re.MULTILINE))
        for section in re.split(r"\n###? ", reference())
    }
    gone = {title: set(was.split()) - now[title] for title, was in MANUAL["reference"].items()}
    assert {title: names for title, names in gone.items() if names} == REMOVED


@pytest.mark.parametrize(("name", "arguments"), MANUAL["names"].items())
def test_a_public_name_imports_and_takes_its_arguments(name, arguments):
    module, _, attribute = RENAMED.get(name, name).rpartition(".")
    found = getattr(import_module(module), attribute)
    if arguments:
        now = list(inspect.signature(found).parameters)
        assert [each for each in now if each in arguments.split()] == arguments.split()


@pytest.mark.parametrize("name", FLAGS)
def test_every_flag_is_still_taken(name):
    commands = {"run": typer.main.get_command(default_command)}
    commands |= typer.main.get_command(subcommands).commands
    taken = {flag for parameter in commands[name].params for flag in parameter.opts}
    assert taken >= set(f"{FLAGS[name]} --out --json --debug -d".split())


@pytest.mark.parametrize(
    "command", sorted({c for page in MANUAL["commands"].values() for c in page})
)
def test_a_command_has_known_flags_and_valid_settings(cli, command):
    assert_valid(cli, command)


@pytest.mark.parametrize("text", [*code("intersection.md", "yaml"), *code("running.md", "yaml")])
def test_a_config_file_passes_its_check(cli, text):
    Path("shown.yaml").write_text(text)
    status, _, err = cli("check", "shown.yaml")
    assert status == 0, err


@pytest.mark.slow
@pytest.mark.parametrize("page", ["extending.md", "new-world.md"])
def test_the_plugins_run(cli, page):
    for block in MANUAL["code"][page]:
        Path(block["text"].split()[1]).write_text(block["text"])
    for words in map(shlex.split, MANUAL["commands"][page]):
        at_a_junction = page == "extending.md"
        short = SHORT if at_a_junction else ["evaluation.episodes=2"]
        budget = ["training.total_timesteps=600"] * (words[0] == "-t")
        status, _, err = cli(*words, *short, *budget)
        assert status == 0, err


@pytest.mark.slow
def test_the_subclass_trains(cli):
    Path("decayed.py").write_text(*code("algorithms.md", "python"))
    (command,) = (each for each in MANUAL["commands"]["algorithms.md"] if "decayed" in each)
    small = "MARL.td3={warmup_steps: 100, hidden_dims: [8]}", "training.total_timesteps=400"
    status, out, err = cli(*shlex.split(command), *SHORT, *small, "--json")
    assert (status, json.loads(out)["updates"] > 0) == (0, True), err


@pytest.mark.slow_unless(page=["campaign.md"])
@pytest.mark.parametrize("page", ["README.md", "python.md", "campaign.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch, capsys):
    def short(config, overrides=None, **options):
        given = [f"{key}={value}" for key, value in (overrides or {}).items()]
        return api.train(config, [*given, *SHORT], **options)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(vars(marl), "train", short)
    names = {}
    for text in code(page, "python"):
        exec(re.sub(r'(episodes(=|": ))\d+', r"\g<1>2", text), names)
    assert capsys.readouterr().out
