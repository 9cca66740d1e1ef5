"""Reward terms by name, costs, and weights that each car draws."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.trainer import Trainer
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import InputError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.worlds import make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from tests.helpers.runs import TINY, same_weights, small, tiny_config
from tests.helpers.traffic import FLAT_OUT

DIAL = {"reward": {"delay": [-2, -1]}}


class Erratic:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, view):
        return self.rng.choice([0, 18, 18, 18], (len(view.agent_ids), 1))


def world_with(training=False, **settings):
    usual = {"num_worlds": 2, "max_steps": 300, "rate_vph": 500, "decision_ticks": 10}
    return make_world(IntersectionConfig(**usual | settings), training=training)


def steps_of(world, count=40):
    view, policy = world.reset(0), Erratic()
    for _ in range(count):
        step = world.step(policy.act(view))
        yield view, step, dict(zip(world.spec.reward_terms, step.terms.T, strict=True))
        view = step.view


def test_the_weighted_terms_add_up_to_the_reward_and_to_the_return():
    weights = {"arrival": 2, "collision": -7, "delay": -0.3, "hard_braking": -1.5, "fuel": -0.1}
    world = world_with(reward=weights | {"closeness": 0})
    for _, step, terms in steps_of(world):
        assert step.reward == pytest.approx(sum(w * terms[name] for name, w in weights.items()))
    found = evaluate(world, Erratic(), 2, 0).summary
    parts = [value for name, value in found.items() if name.startswith("rewards.")]
    assert sum(parts) == pytest.approx(found["mean_return"])
    assert found["rewards.collision"] == pytest.approx(-7 * found["collision_rate"]) != 0


def test_the_fuel_term_is_the_fuel_that_results_report():
    found = evaluate(world_with(reward={"fuel": -1}, rate_vph=15), FLAT_OUT, 6, 3).summary
    assert found["success_rate"] == 1
    assert -found["rewards.fuel"] == pytest.approx(found["fuel_ml"], rel=0.01)


def test_a_cost_leaves_the_reward_and_is_reported_without_a_weight():
    usual = evaluate(world_with(), Erratic(), 2, 0).summary
    found = evaluate(world_with(costs=["collision", "hard_braking"]), Erratic(), 2, 0).summary
    assert found["costs.collision"] == found["collision_rate"] > 0
    assert found["costs.hard_braking"] == found["hard_braking_rate"] > 0
    left_out = usual["rewards.collision"] + usual["rewards.hard_braking"]
    assert found["mean_return"] == pytest.approx(usual["mean_return"] - left_out)


def test_each_car_keeps_the_weight_that_it_drew_and_is_paid_by_it():
    only_delay = dict.fromkeys(("arrival", "collision", "hard_braking", "closeness"), 0)
    weights = {}
    for view, step, terms in steps_of(world_with(reward=only_delay | DIAL["reward"])):
        seen = view.feature("delay_weight")[:, 0]
        assert step.reward == pytest.approx(seen * terms["delay"])
        for car, weight in zip(view.agent_ids.tolist(), seen, strict=True):
            assert weights.setdefault(car, weight) == weight
    drawn = sorted(weights.values())
    assert len(set(drawn)) == len(drawn) > 30
    assert -2 <= drawn[0] < -1.8
    assert -1.2 < drawn[-1] <= -1


@pytest.mark.parametrize("v2x", ["perfect", "harsh"])
@pytest.mark.parametrize("training", [False, True])
def test_a_preference_holds_in_a_test_and_not_in_training(training, v2x):
    world = world_with(training, **DIAL, preference={"delay": -1.25}, v2x=v2x)
    *_, (view, _, _) = steps_of(world, 12)
    assert (set(view.feature("delay_weight")[:, 0]) == {-1.25}) != training


def test_a_range_changes_no_arrival():
    worlds = world_with(), world_with(**DIAL)
    for world in worlds:
        world.reset(0)
    assert worlds[0].fleet.tobytes() == worlds[1].fleet.tobytes()


@pytest.mark.parametrize("algorithm", ["td3", "sac", "dqn", "mappo"])
def test_every_neural_learner_observes_its_weight_and_is_given_the_terms(algorithm):
    chosen = f"MARL.{algorithm}.features=[speed]", "env.reward.delay=[-2,-1]", "MARL.state_dim="
    manager = MARLManager(config := tiny_config(*small(algorithm), *chosen))
    given = []
    manager.algorithm.remember = given.append
    for view, step, _ in steps_of(make_world(config.env, training=True), 6):
        manager.record(manager.explore(view), step)
    assert given[-1].observation[:, 1] == pytest.approx(
        2 * view.feature("delay_weight")[:, 0] + 3, abs=1e-6
    )
    column = config.kind.spec.reward_terms.index("delay")
    assert manager.algorithm.terms_of(given[-1])["delay"] == pytest.approx(
        step.terms[:, column], abs=1e-6
    )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    out = tmp_path_factory.mktemp("dial")
    brief = [*TINY, *small("mappo"), "env.rate_vph=600"]
    for preset in ("mappo_dial", "mappo_constrained"):
        marl.train(preset, brief, out=out, progress=False)
    return out


def test_terms_and_costs_are_in_the_csv_files_and_in_tensorboard(runs):
    for name in ("episodes", "progress", "evaluations"):
        table = pd.read_csv(runs / "metrics_history" / "mappo_constrained" / f"{name}.csv")
        assert table["costs.hard_braking"].tolist() == pytest.approx(table["hard_braking_rate"])
        assert table["rewards.collision"].tolist() == pytest.approx(-100 * table["collision_rate"])
    tags = EventAccumulator(str(runs / "runs" / "mappo_constrained")).Reload().Tags()["scalars"]
    assert {"Rewards/delay", "Costs/hard_braking", "Algorithm/multiplier/hard_braking"} <= {*tags}


def test_a_policy_keeps_its_range_whatever_the_reward_of_a_test(runs):
    def delay(overrides):
        return marl.evaluate("mappo_dial", overrides, out=runs)["mean_delay_s"]

    assert delay({"env.preference.delay": -1}) == delay({"env.reward.delay": -1})
    assert delay({"env.preference.delay": -1}) != delay({"env.preference.delay": -2})


@pytest.mark.slow
@pytest.mark.charts
def test_a_comparison_along_a_preference_draws_the_trade_off(runs):
    names, against = (
        ["mappo_constrained", "mappo_dial", "map_rule"],
        {"env.preference.delay": [-2, -1]},
    )
    table = marl.compare(names, against=against, out=runs, progress=False)
    shared = {"env.lane_choice": "any", "env.drain_steps": 1200}
    alone = marl.evaluate("mappo_dial", shared, out=runs)
    assert table.set_index("name")["mean_delay_s"]["mappo_dial"] == alone["mean_delay_s"]
    points = pd.read_csv(Path(table.report).with_suffix("") / "the-trade-off.csv")
    swept = pd.read_csv(table.csv).query("name == 'mappo_dial' and kind == 'sweep'")
    fuel = points.query("name == 'mappo_dial' and panel == 'fuel_ml'")
    assert fuel[["x", "value"]].values == pytest.approx(
        swept[["mean_delay_s", "fuel_ml"]].values, nan_ok=True
    )


def test_predict_takes_the_preference_from_the_environment(runs):
    def first_actions(**settings):
        observations, _ = IntersectionEnv(**settings).reset(seed=0)
        return [*map(float, np.ravel(list(policy.predict(observations).values())))]

    policy = marl.load("mappo_dial", out=runs)
    assert first_actions(preference={"delay": -1}) != first_actions(preference={"delay": -2})
    with pytest.raises(InputError, match=r"needs 'delay_weight'.*preference="):
        first_actions()


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("mappo_dial", ["env.preference.delya=-1"], r"preference.delya names no .* 'delay'"),
        ("mappo_dial", ["env.preference.fuel=-1"], "preference.fuel would change nothing"),
        ("mappo_dial", ["env.preference.delay=-9"], "knows only weights from"),
        ("mappo_dial", ["env.reward.delay=0"], "knows only weights from"),
        ("mappo_dial", ["env.preference.delay=fast"], "preference.delay must be a number"),
        ("mappo_constrained", ["env.preference.delay=-1"], "would change nothing"),
    ],
)
def test_a_preference_that_cannot_work_is_refused(runs, name, overrides, message):
    for command in (marl.evaluate, marl.watch, marl.trajectories):
        with pytest.raises(InputError, match=message):
            command(name, overrides, out=runs)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env.costs=[colision]"], r"env.costs has 'colision', which is no .* 'collision'"),
        (["env.costs=[no_such.py:term]"], "env.costs cannot be used"),
        (["env.costs=[collision]"], "takes 'collision' out of the reward, and nothing limits it"),
        (["env.costs=[hazard]"], "needs env.cues=right_of_way"),
        (["MARL.algorithm=dqn"], "nothing limits it"),
        (["MARL.mappo.cost_limits.fuel=20"], "cost_limits.fuel limits nothing"),
        (["MARL.mappo.cost_limits.hard_braking=5%"], "cost_limits.hard_braking must be a number"),
        (["MARL.mappo.cost_limits.hard_braking=true"], "must be a number"),
        (["MARL.mappo.cost_limits.hard_braking=.nan"], "cost_limits.hard_braking must"),
        (["MARL.mappo.cost_limits.hard_braking=0"], "must be above 0"),
        (["env.reward.hard_braking=[-2,-1]"], "as a cost can have no range"),
        (["env.reward.delay=[-1,-2]"], "env.reward.delay must be a range"),
        (["env.reward.delay=[-3,-2,-1]"], "env.reward.delay must be a range"),
        (["env.reward.delay=[-1,soon]"], "env.reward.delay must be a number"),
    ],
)
def test_a_bad_cost_limit_or_range_is_refused_by_name(overrides, message):
    with pytest.raises(InputError, match=message):
        resolve("mappo_constrained", overrides)


def test_a_presets_limit_gives_way_to_other_costs():
    chosen = ["env.costs=[collision]", "MARL.mappo.cost_limits={collision: 0.001}"]
    assert resolve("mappo_constrained", chosen).MARL.mappo.cost_limits == {"collision": 0.001}


@pytest.mark.parametrize("as_cost", [False, True])
def test_a_users_term_goes_by_its_name_and_a_test_asks_for_its_file(tmp_path, cli, as_cost):
    Path("mine.py").write_text("def moving(move):\n    return move.seconds\n")
    own = ["env.reward.custom={mine.py:moving: [-1, 0]}"]
    if as_cost:
        own = ["env.costs=[mine.py:moving]", "MARL.mappo.cost_limits.moving=5"]
    run = marl.train("mappo", [*TINY, *small("mappo"), *own], progress=False)
    assert run.evaluation["costs" if as_cost else "rewards"]["moving"] != 0
    again = "-t", "mappo", "training=false", "evaluation.episodes=1", "env.max_steps=60"
    assert "--plugin" in cli(*again)[2]
    assert cli(*again, "--plugin", "mine.py")[0] == 0


def test_users_terms_of_one_name_are_told_apart():
    reward = {"custom": {"a.py:delay": 1, "a.py:own": 1, "b.py:own": 1}}
    names = IntersectionConfig(reward=reward).terms.reported
    assert {"delay", "delay_2", "own", "own_2"} <= {*names}


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["mappo_dial", "mappo_constrained", "mappo_talking"])
def test_an_interrupted_run_ends_as_if_it_had_never_stopped(preset, tmp_path, monkeypatch):
    def weights(name):
        run = marl.train(preset, [*TINY, *small("mappo")], out=tmp_path, name=name, progress=False)
        return Checkpoint.read(run.paths.latest).policies["main"], run.history().drop(
            columns="wall_s"
        )

    def fails_midway(trainer):
        if trainer.algorithm.timesteps > 1400:
            raise KeyboardInterrupt
        collect(trainer)

    collect, (whole, episodes) = Trainer._collect, weights("whole")
    monkeypatch.setattr(Trainer, "_collect", fails_midway)
    with pytest.raises(KeyboardInterrupt):
        weights("stopped")
    monkeypatch.setattr(Trainer, "_collect", collect)
    assert (
        0 < Checkpoint.read(tmp_path / "checkpoints/stopped/latest_checkpoint.pth").timesteps < 1500
    )
    resumed, again = weights("stopped")
    assert same_weights(whole, resumed)
    assert episodes.equals(again)
