"""The docs' examples run as they are written, on smaller budgets."""

import inspect
import json
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import opencda_marl as marl
from opencda_marl import api
from opencda_marl.errors import ConfigError
from tests.helpers.commands import SHORT, SHORT_TESTS, assert_valid, commands_in

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["../README.md", *sorted(file.name for file in DOCS.glob("*.md"))]


def page(name):
    return (DOCS / name).read_text(encoding="utf-8")


def blocks(name, language):
    found = re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)
    assert found, f"{name} has no block of {language}"
    return found


def commands(name):
    found = commands_in(page(name))
    assert found, f"{name} has no command"
    return found


def write_files(name):
    """Each block begins with a comment that names its file."""
    for block in blocks(name, "(?:python|yaml)"):
        Path(block.split()[1]).write_text(block)


@pytest.mark.parametrize("command", sorted({c for name in PAGES for c in commands_in(page(name))}))
def test_a_command_has_known_flags_and_valid_settings(cli, command):
    assert_valid(cli, command)


def test_no_command_in_a_block_of_code_escapes_that_check():
    text = "\n".join(map(page, PAGES))
    code = "".join(re.findall(r"^ *```\w+\n(.*?)```", text, re.DOTALL | re.MULTILINE))
    shown = re.findall(r"^[^#\n]*(?:opencda\.py|^ *opencda-marl) .*", code, re.MULTILINE)
    assert len(commands_in(text)) == len(shown) > 0


@pytest.mark.parametrize(
    "command", ["-t dqn --sede 1", "compare dqn --seeds 2", "-t dqn env.rat=1"]
)
def test_that_check_refuses_a_wrong_command(cli, command):
    with pytest.raises((AssertionError, ConfigError), match=r"No such option|is not a known key"):
        assert_valid(cli, command)


@pytest.mark.slow_unless(command=commands("extending.md")[:1])
@pytest.mark.parametrize("command", commands("extending.md"))
def test_a_command_on_the_extending_page(cli, command):
    write_files("extending.md")
    status, out, err = cli(*shlex.split(command), *SHORT, "--json")
    assert status == 0, err
    if command.startswith("check"):
        assert err.count("ok: ") == 5
        return
    result = json.loads(out)
    assert result["timesteps"] >= 1500 or "driver=" in command
    assert result["evaluation"]["mean_return"] == -5 or "Corridor" not in command


@pytest.mark.slow
@pytest.mark.parametrize("command", [c for c in commands("your-own-idea.md") if "examples/" in c])
def test_check_passes_each_example_of_an_own_idea(cli, command):
    shutil.copytree(DOCS.parent / "examples", "examples")
    status, _, err = cli(*shlex.split(command), "env.max_steps=300")
    assert (status, err.count("ok: ")) == (0, 5), err


def test_the_page_of_own_ideas_lists_every_field_that_a_file_is_given():
    from opencda_marl.contracts.transitions import Transitions
    from opencda_marl.core.marl.algorithms.mappo import Rollout
    from opencda_marl.core.marl.algorithms.off_policy import Batch
    from opencda_marl.worlds.traffic.reward.terms import Move
    from opencda_marl.worlds.traffic.vehicles.cars import CAR

    def listed(heading, holder=None):
        table = page("your-own-idea.md").split(f"\n| {heading} |")[1].split("\n\n")[0]
        rows = [row.strip("| ").split(" | ") for row in table.splitlines()[2:]]
        own = (row[0] for row in rows if holder is None or row[-1] == "All" or holder in row[-1])
        return set(re.findall(r"\w+", " ".join(own)))

    assert listed("`move`") == {*Move.__dataclass_fields__, "ticks", "delay"}
    assert listed("A record's field") == set(CAR.names)
    for holder in (Transitions, Rollout, Batch):
        assert listed("Field", holder.__name__) == set(holder._fields)


def test_a_world_from_outside_gets_its_own_metrics_report_and_replay(cli):
    write_files("new-world.md")
    check, train, compare, watch = map(shlex.split, commands("new-world.md"))
    assert cli(*check)[0] == 0
    status, _, err = cli(*train, "training.total_timesteps=3000", "evaluation.episodes=4")
    assert status == 0, err
    assert "landing_rate" in pd.read_csv("metrics_history/drones/episodes.csv")
    assert "Landing rate" in cli("-t", "drones.yaml", "training=false")[1]

    result = json.loads(cli(*compare, "--json")[1])
    landed = {row["name"]: row["evaluation"]["landing_rate"] for row in result["rows"]}
    assert (list(landed), landed["straight"]) == (["drones", "straight", "random"], 1)
    report = Path(result["report"]).read_text(encoding="utf-8")
    assert "Against the wind" in report
    assert "0.30 m" in report  # the wind's push after the rule's last step
    assert Path(json.loads(cli(*watch, "--json")[1])["replay"]).stat().st_size > 1000


def test_a_plain_sum_of_a_world_from_outside_reaches_the_curves_and_the_report(cli):
    write_files("new-world.md")
    source = Path("drones.py").read_text()
    own = 'metrics=(Metric("safe_landings", "landed", tensorboard_tag="own/landings"),'
    Path("drones.py").write_text(source.replace("metrics=(\n", own, 1))
    _, train, compare, _ = map(shlex.split, commands("new-world.md"))
    assert cli(*train, "training.total_timesteps=600", "evaluation.episodes=4")[0] == 0
    report = json.loads(cli(*compare, "evaluation.episodes=4", "--json")[1])["report"]
    assert "Safe landings" in Path(report).read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_tutorial(cli):
    brief = [*SHORT, "env.drain_steps=100", "MARL.td3.lstm_hidden=8"]
    assert cli("-t", "td3_simple_v4", "--marl", *brief)[0] == 0
    for words in map(shlex.split, commands("tutorial.md")):
        trains = words[0] == "-t" and "training=false" not in words
        status, _, err = cli(*words, *(brief if trains else [*SHORT_TESTS, "env.drain_steps=100"]))
        assert status == 0, err
    assert len(list(Path("reports").glob("*.html"))) == 2
    assert Path("replays/td3_simple_v4-0.html").exists()


@pytest.fixture
def run_python(tmp_path, monkeypatch):
    def short(config, overrides=None, **options):
        given = [f"{key}={value}" for key, value in (overrides or {}).items()]
        return api.train(config, [*given, *SHORT], **options)

    def run(name):
        names = {}
        for block in blocks(name, "python"):
            exec(re.sub(r'(episodes(=|": ))\d+', r"\g<1>2", block), names)
        return names

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(vars(marl), "train", short)
    return run


@pytest.mark.slow
def test_the_readme(run_python, capsys):
    run_python("../README.md")
    assert "reservation" in capsys.readouterr().out


@pytest.mark.slow
def test_the_python_page(run_python):
    names = run_python("python.md")
    assert names["table"]["name"].tolist() == ["mine", "reservation"]
    assert Path("mine/checkpoints/dqn/best_checkpoint.pth").exists()
    assert names["manager"].get_training_info()["timesteps"] > names["env"].metrics["vehicles"] > 0


def test_the_campaign_page(run_python, capsys):
    assert run_python("campaign.md")["infos"]["blue_0"]["step_count"] == 1000
    assert capsys.readouterr().out.split()[0] == "red"  # random orders lose to a script


def test_the_api_page_names_what_exists_with_its_arguments():
    listed = {}
    for section in page("api.md").split("\n## ")[1:]:
        names_table = section.partition("| Argument |")[0]
        for first, second in re.findall(r"^\| (`.*?) \| (.*?) \|", names_table, re.MULTILINE):
            module = re.match(r"`(opencda_marl[\w.]*)`", section) or re.match(r"`(.*)`", second)
            for name, arguments in re.findall(r"`(\w+)(?:\((.*?)\))?`", first):
                found = getattr(import_module(module[1]), name)
                listed.setdefault(module[1], set()).add(name)
                if arguments:
                    assert re.findall(r"\w+", arguments) == [*inspect.signature(found).parameters]
    for module in ("opencda_marl", "opencda_marl.contracts"):
        assert listed[module] == set(import_module(module).__all__)
