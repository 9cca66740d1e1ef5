"""A user's kind, with and without the optional parts."""

import json
from pathlib import Path

import pytest

import opencda_marl as marl
from tests.docs.test_examples import write_files

BRIEF = ["training.total_timesteps=300", "evaluation.episodes=2", "MARL.algorithm=mappo"]

SMALL = """
from dataclasses import replace
from drones import DroneConfig, Drones, Sky
from opencda_marl.contracts import Breakdown, Details, Problem, SizeLimit, Suggestion

class Config(DroneConfig):
    assisted: bool = False
    gusts: str | None = None

class Listed(Sky):
    def episode(self, w, miss):
        agents = {"miss": miss, "drone": [f"drone {n}" for n in range(len(miss))]}
        return replace(super().episode(w, miss), agents=agents)

class Small(Drones):
    Config = Config
    policy_keys, input_files, baselines = ("assisted",), ("gusts",), ("straight",)

    def build(self, purpose):
        return Listed(self.env)

    def problems(self, trains, mix):
        if self.env.wind == 1:
            yield Problem("env.wind", "is too strong")

    def size_limits(self, observation_size, mix):
        yield SizeLimit(("env", "drones"), self.env.drones, 50, "drones")

    def breakdown(self):
        return Breakdown("miss", "drone", "Miss by drone")

    def details(self, episodes, driver):
        return Details({"played": len(episodes)})

    def suggestions(self, features, trained):
        yield Suggestion("A storm", ["env.wind=0.9"])
"""


@pytest.fixture
def drones(cli):
    write_files("new-world.md")
    return cli


def test_a_kind_may_define_the_members_of_a_report_itself(drones):
    Path("small.py").write_text(SMALL)
    Path("small.yaml").write_text("env: {name: 'small.py:Small', assisted: true}")
    status, out, err = drones("-t", "small.yaml", *BRIEF)
    assert status == 0, err
    assert "A storm" in out
    assert "best_checkpoint.pth straight --plugin" in out

    Path("rule.yaml").write_text("{env: {name: 'small.py:Small'}, driver: straight}")
    status, out, err = drones("compare", "small", "rule.yaml", "--plugin", "small.py", "--json")
    assert status == 0, err
    rows = json.loads(out)["rows"]
    assert [(row["assisted"], row["evaluation"]["played"]) for row in rows] == [
        ("true", 2),
        ("false", 2),
    ]
    assert "Miss by drone" in Path(json.loads(out)["report"]).read_text(encoding="utf-8")

    assert "env.wind is too strong" in drones("check", "small.yaml", "env.wind=1")[2]
    assert "over the limit of 50 drones" in drones("check", "small.yaml", "env.drones=51")[2]


def test_a_report_and_a_codec_can_be_parts_of_their_own(drones):
    name = "env.name=complex_drones.py:ComplexDrones"
    status, out, err = drones("-t", "drones.yaml", name, *BRIEF)
    assert status == 0, err
    assert "best_checkpoint.pth random --plugin" in out
    plugins = ["complex_drones.py"]
    assert 0 <= marl.evaluate("drones", plugins=plugins)["most_landed"] <= 3
    policy = marl.load("drones", plugins=plugins)
    assert isinstance(policy.predict(3 + 4j), complex)
    assert policy.predict({"one": 3 + 4j}) == {"one": policy.predict(3 + 4j)}
    assert "`recording` method" in drones("watch", "drones", "--plugin", *plugins)[2]


@pytest.mark.parametrize(
    ("base", "member", "message"),
    [
        ("WorldKind", "pass", "Mine needs a method `build`"),
        ("Drones", "def demands(self, size, mix): ...", "name it size_limits"),
        ("Drones", "def codec(self): ...", "Mine.codec must be a property"),
        ("Drones", "resources = 3", "Mine.resources must be a property"),
        ("WorldKind", "report = Report", "Mine.report must be a property"),
        ("Drones", "report = property(lambda self: Report(self.env))", "so axis belongs there"),
    ],
)
def test_a_member_that_would_not_work_is_named(drones, base, member, message):
    imports = "from drones import Drones\nfrom opencda_marl.contracts import Report, WorldKind"
    Path("mine.py").write_text(f"{imports}\nclass Mine({base}):\n    {member}")
    status, _, err = drones("check", "drones.yaml", "env.name=mine.py:Mine")
    assert (status, message in err) == (2, True), err
