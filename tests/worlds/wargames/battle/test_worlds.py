import numpy as np
import pytest

from opencda_marl.config import resolve
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.marl_manager import JointDecision, MARLManager
from opencda_marl.errors import ConfigError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.runs.checking import check_contracts
from opencda_marl.worlds import BUILT_IN, make_driver, make_world
from opencda_marl.worlds.wargames.battle.config import ECHELONS
from tests.helpers.runs import small
from tests.worlds.wargames.battle.helpers import CONCENTRATE, LEFT, close, twin


def constant(name, order="concentrate_fire", episodes=12, mix=None, **settings):
    env = BUILT_IN[name](**{"red": "line", "num_worlds": 4} | settings)
    return evaluate(make_world(env, mix=mix), make_driver(order, env), episodes, seed=5)


@pytest.mark.slow_unless(name=["brigade"])
@pytest.mark.parametrize("name", ECHELONS)
def test_each_echelon_keeps_the_worlds_contracts(name):
    config = resolve({"env": {"name": name, "red": "random", "max_steps": 60}}, small("mappo"))
    assert len(list(check_contracts(config))) == 5


@pytest.mark.parametrize("name", ECHELONS)
def test_results_do_not_depend_on_the_number_of_worlds(name):
    alone, together = (constant(name, num_worlds=n).summary for n in (1, 5))
    assert alone == together
    assert alone["win_rate"] + alone["loss_rate"] + alone["draw_rate"] == pytest.approx(1)
    assert 0 < alone["win_rate"] < 1


def test_an_order_means_the_same_at_every_echelon():
    worlds = [constant(name, "withdraw", n_blue=4, n_red=4).episodes for name in ECHELONS]
    battalions, brigade, division = ([e.totals["drawn"] for e in episodes] for episodes in worlds)
    assert battalions == brigade == division
    assert [e.totals for e in worlds[1]] == [e.totals for e in worlds[2]]


def test_a_commander_is_discounted_by_ticks_inside_and_across_options():
    manager = MARLManager(resolve("experiment_brigade", ["env.num_worlds=1", "env.red=line"]))
    world = make_world(manager.config.env)
    view, battle, expected = world.reset(0), twin(world.field), []
    while not battle.winner:
        orders = np.array([[CONCENTRATE] * 2 if expected else [LEFT] * 2])
        step = world.step(orders)
        decision = Decision(manager.extractor.observe(view), orders, choices=orders)
        manager.record(JointDecision(dict.fromkeys(manager.teams, decision), orders), step)
        rewards, view = battle.macro_step(orders[0], "line"), step.view
        within = sum(reward * 0.999**tick for tick, reward in enumerate(rewards))
        expected.append((within, 0 if battle.winner else 0.999 ** len(rewards)))
    rows = manager.algorithm.buffer.contents()
    close(np.stack([rows.reward, rows.discount], axis=1), expected)
    assert rows.discount[0] == pytest.approx(0.999**15)


@pytest.mark.parametrize("name", ECHELONS)
def test_the_time_limit_shows_the_field_and_does_not_bootstrap(name):
    env = BUILT_IN[name](num_worlds=2, max_steps=1)
    world = make_world(env)
    step = world.step(make_driver("defend_position", env).act(first := world.reset(0)))
    assert step.terminated.all()
    assert not step.truncated.any()
    close(step.final_view.feature("observation")[:, :-1], first.feature("observation")[:, :-1])
    assert step.final_view.feature("observation")[:, -1].all()
    assert not step.view.feature("observation")[:, -1].any()


def test_a_mix_draws_reds_script_for_each_episode():
    episodes = constant("brigade", episodes=40, mix={"red": ["stationary", "veteran"]}).episodes
    hurt = {(e.scenario["red"], e.totals["blue_strength"] < 1) for e in episodes}
    assert hurt == {("stationary", False), ("veteran", True)}


def test_derived_features_of_a_battalion():
    world = make_world(BUILT_IN["battalion"](num_worlds=8))
    view, units = world.reset(0), world.field.units
    for row, (nearest, bearings) in enumerate(
        zip(view.feature("nearest_enemy"), view.feature("relative_bearings"), strict=True)
    ):
        world.field.units = units[[row // 2]]
        army = twin(world.field).units
        own, enemy = army[row % 2], army[row % 2].nearest(army)
        distance, angle = own.distance(enemy), own.angle_to(enemy)
        expected = [distance, np.cos(angle), np.sin(angle), 1, 1]
        assert nearest == pytest.approx(
            expected if distance <= 600 else [2e6**0.5, 0, 0, 0, 0], abs=1e-3
        )
        angle = own.angle_to(army[1 - row % 2])
        close(bearings[:2], [np.cos(angle), np.sin(angle)])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *{"n_brigades": 3, "n_blue_per_brigade": 3, "n_red_brigades": 1, "n_red": 6}.items(),
        *{"n_red_per_brigade": 1, "red": "veteran", "max_steps": 90, "map_width": 700}.items(),
        *{"map_height": 700, "randomize_terrain": False, "hill_speed_factor": 0.1}.items(),
        *{"visibility_radius": 50, "temporal_ratio": 7}.items(),
    ],
)
def test_each_key_changes_the_battle(key, value):
    def totals(**settings):
        env = BUILT_IN["division"](**{"red": "line", "num_worlds": 4} | settings)
        return evaluate(make_world(env), make_driver("random", env), 8, seed=5).summary

    assert totals(**{key: value}) != totals()


@pytest.mark.parametrize(
    ("preset", "override", "message"),
    [
        ("experiment_brigade", "env.red=lion", "env.red must be 'stationary', 'random'"),
        ("experiment_brigade", "env.n_blu=3", "Did you mean 'n_blue'"),
        ("experiment_brigade", "env.n_red=257", "at most 256"),
        ("experiment_brigade", "env.battalion_checkpoint=gone.pt", "names no file; got 'gone.pt'"),
        ("experiment_brigade", "driver=vanilla", "only in these worlds: intersection"),
        ("td3_simple_v4", "driver=withdraw", "only in these worlds: battalion, brigade"),
        ("experiment_division", "env.n_blue=6", "n_blue 6, but 2 brigades of 2 make 4"),
        (
            "experiment_division",
            "env={red: line, brigade_checkpoint: x}",
            "cannot be used beside env.red",
        ),
    ],
)
def test_a_bad_setting_is_named(preset, override, message):
    with pytest.raises(ConfigError, match=message):
        resolve(preset, [override])


def test_a_presets_red_gives_way_and_two_of_the_users_are_refused():
    frozen = f"env.battalion_checkpoint={__file__}"
    assert resolve("experiment_brigade", [frozen]).env.scenario["red"] == __file__
    for overrides in ([frozen, "env.red=line"], ["env.red=line", frozen]):
        with pytest.raises(
            ConfigError, match=r"battalion_checkpoint cannot be used beside env\.red"
        ):
            resolve("experiment_brigade", overrides)
