"""The campaign from the command line: stages, opponents, scripts in place of echelons, replays."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import opencda_marl as marl
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.envs import CampaignEnv
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import same_weights

RELEASED = Path(__file__).parents[1] / "fixtures" / "release_0.2" / "checkpoints"
_MAPPO = "{n_steps: 128, batch_size: 64, hidden_dims: [8, 8], lstm_hidden: 4, update_share: 1}"
_POOL = "{snapshots: 2, snapshot_episodes: 4, share: 0.5}"
FLAT = [
    "env={num_worlds: 4, max_steps: 200, n_blue: 4, n_red: 4}",
    f"MARL.mappo={_MAPPO}",
    "training={total_timesteps: 500, eval_freq: 0, checkpoint_freq: 100, metrics_episodes: 1}",
    f"training.self_play={_POOL}",
    "evaluation={episodes: 6, validation_episodes: 2}",
    "tensorboard.enabled=false",
]
CHAIN = [
    *FLAT,
    "stages.battalion={budget: 2, env: {max_steps: 50, num_worlds: 4}}",
    "stages.brigade={budget: 0.5, env: {num_worlds: 4}}",
    *(f"stages.{stage}.MARL.mappo={_MAPPO}" for stage in ("battalion", "brigade")),
    *(f"stages.{stage}.training.self_play={_POOL}" for stage in ("battalion", "brigade")),
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("campaign")
    presets = {"campaign": CHAIN, "campaign_flat": FLAT}
    return out, {name: marl.train(name, o, out=out, progress=False) for name, o in presets.items()}


@pytest.fixture
def runs(cli, trained, tmp_path):
    """Gives the JSON of a command in a folder that has both runs."""
    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)

    def result(*arguments):
        status, out, err = cli(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return result


def scored(runs, name, *overrides):
    return runs("-t", name, "training=false", *FLAT, *overrides)["evaluation"]


def test_one_file_holds_three_echelons_and_commands_an_army_of_any_size(trained, cli):
    top = Checkpoint.read(trained[1]["campaign"].checkpoint)
    levels = top, top.subordinates(), top.subordinates().subordinates()
    assert [each.config["env"]["echelon"] for each in levels] == [
        "division",
        "brigade",
        "battalion",
    ]
    shutil.copy(top.source, "alone.pth")
    for blue, red in ((1, 1), (3, 9), (64, 64)):
        sizes = f"env.n_blue={blue}", f"env.n_red={red}", "evaluation.episodes=2"
        status, out, err = cli("--checkpoint", "alone.pth", *sizes, "--json")
        assert status == 0, err
        assert json.loads(out)["evaluation"]["agent_ticks"] == 2 * 200 * min(
            blue, top.config["env"]["n_brigades"]
        )


def test_training_meets_every_kind_of_red(trained):
    reds = set(trained[1]["campaign"].history()["red"])
    assert {"snapshot", "nearest_orders", "mass_orders"} <= reds


@pytest.mark.slow
@pytest.mark.parametrize("echelon", ["battalion", "division"])
def test_an_interrupted_chain_resumes_exactly(trained, tmp_path, monkeypatch, echelon):
    collect = Trainer._collect

    def crash_late(trainer):
        if trainer.world.config.echelon == echelon and trainer._progress > 0.7:
            raise MemoryError
        collect(trainer)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):  # noqa: PT012
        patch.setattr(Trainer, "_collect", crash_late)
        marl.train("campaign", CHAIN, out=tmp_path, progress=False)
    both = marl.train("campaign", CHAIN, out=tmp_path, progress=False), trained[1]["campaign"]
    assert both[0].evaluation == both[1].evaluation
    assert same_weights(*(Checkpoint.read(run.paths.latest).policies["main"] for run in both))
    pd.testing.assert_frame_equal(*(run.history().drop(columns="wall_s") for run in both))


def test_scripts_in_place_of_every_echelon_are_the_script_itself(runs):
    script = scored(runs, "campaign", "driver=mass")
    replaced = scored(runs, "campaign", "driver=mass_orders", "env.scripted=[brigade, battalion]")
    keys = "score", "red_score", "obedience_rate"
    assert [replaced[key] for key in keys] == [script[key] for key in keys]
    assert scored(runs, "campaign", "driver=mass_orders")["score"] != script["score"]
    assert scored(runs, "campaign", "env.scripted=brigade")["passed_on_rate"] == 1
    assert scored(runs, "campaign")["passed_on_rate"] < 1


def test_a_script_needs_no_trained_run(cli):
    status, out, err = cli("compare", "nearest", "mass", "evaluation.episodes=4", "--json")
    assert status == 0, err
    assert [row["name"] for row in json.loads(out)["rows"]] == ["nearest", "mass"]


@pytest.mark.slow
def test_red_may_be_a_run_in_a_test_and_in_training(runs):
    result = runs("-t", "campaign", "training=false", *FLAT, "env.red=campaign_flat")
    assert result["scenario"]["red"] == "campaign_flat"
    by_file = "env.red=checkpoints/campaign_flat/best_checkpoint.pth"
    assert result["evaluation"] == scored(runs, "campaign", by_file) != scored(runs, "campaign")
    runs("-t", "campaign_flat", *FLAT, "env.red=campaign", "env.max_steps=50", "--name", "rival")
    reds = set(pd.read_csv("metrics_history/rival/episodes.csv")["red"])
    assert reds == {"campaign", "snapshot"}


@pytest.mark.slow
def test_compare_plays_all_against_all_on_both_sides(runs):
    names = ["campaign", "campaign_flat", "nearest", "mass"]
    result = runs("compare", *names)
    assert [row["name"] for row in result["rows"]] == names
    report = Path(result["report"]).read_text(encoding="utf-8")
    assert "Elo" in report
    flat, alone = result["rows"][1]["evaluation"], scored(runs, "campaign_flat")
    assert flat["score"] == alone["score"]
    assert flat["mean_return"] != alone["mean_return"]  # it is in the first policy's rewards


@pytest.mark.interop
def test_a_flat_policy_and_its_onnx_model_act_in_the_environment(runs):
    policy, exported = marl.load("campaign_flat"), runs("export", "campaign_flat", "--onnx")
    arguments = json.loads(Path(exported["description"]).read_text())["environment"]["arguments"]
    env, model = CampaignEnv(**arguments), onnxruntime.InferenceSession(exported["onnx"])
    observations, _ = env.reset(seed=0)
    actions = policy.predict(observations)
    (from_model,) = model.run(None, {"observation": np.array([*observations.values()])})
    np.testing.assert_allclose(from_model, [*actions.values()], atol=1e-5)
    assert env.step(actions)[4]["red_0"]["step_count"] == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["env.n_blue=65"], "env.n_blue must be at least 1 and at most 64"),
        (["env.n_red=1000000"], "env.n_red must be at least 1 and at most 64"),
        (["env.red=veteran"], "env.red is 'veteran', which is not a script, a checkpoint file or"),
        (["env.red=campaign_flt"], "campaign_flat"),
        (
            [f"env.red={RELEASED / 'brigade_league' / 'best_checkpoint.pth'}"],
            "was trained in another game, the brigade, and cannot play the campaign",
        ),
        (["env.red=campaign"], "env.red is a file of the run that this would replace"),
        (
            [f"env.subordinates={RELEASED / 'brigade_league' / 'best_checkpoint.pth'}"],
            "is a policy for another game, the brigade",
        ),
        (
            ["env.subordinates=checkpoints/campaign_flat/best_checkpoint.pth"],
            "has not learnt to take orders",
        ),
        (["env.decision_ticks=30"], "orders are given only at multiples of 50 ticks"),
        (["env.scripted=division"], "env.scripted"),
        (["training.mix.red=[mass, campaign_flat]"], "training.mix.red can hold only nearest"),
        (["driver=lost.py:lost", "training=false"], "there is no objective 9"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(runs, cli, arguments, message):
    Path("lost.py").write_text("def lost(view):\n    return view.agent_ids * 0 + 9\n")
    before = sorted(Path().glob("*/*/*"))
    status, _, err = cli("-t", "campaign", *CHAIN, *arguments)
    assert (status, message in " ".join(err.split())) == (2, True), err
    assert sorted(Path().glob("*/*/*")) == before
