from math import pi

import numpy as np
import pytest

from opencda_marl.config import resolve
from opencda_marl.contracts.contest import Player
from opencda_marl.runs.checking import check_contracts
from opencda_marl.worlds import make_driver
from opencda_marl.worlds.wargames.campaign.rewards import StepRewards
from tests.worlds.wargames.campaign.helpers import FIRE, FORWARD, play, rigged, scripted, world_of

NOTHING = {"win": 0, "score": 0, "combat": 0}
FAR_RED = [(1900, 1000, pi)]


@pytest.mark.slow_unless(keys=[{}])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"under_orders": True},
        {"echelon": "brigade", "under_orders": True},
        {"echelon": "division", "n_brigades": 2, "red": "mass"},
    ],
    ids=str,
)
def test_each_echelon_keeps_the_contracts(keys):
    env = {"name": "campaign", "n_blue": 3, "n_red": 4, "max_steps": 320} | keys
    mappo = {"n_steps": 32, "encoder": "max_pool", "score_choices": True, "share_trunk": True}
    config = resolve({"env": env, "MARL": {"algorithm": "mappo", "mappo": mappo}})
    assert len(list(check_contracts(config))) == 5


def test_the_rewards_of_a_side_add_up_to_its_result_lead_and_balance_of_losses():
    rewards = {"win": 100, "score": 10, "combat": 1}
    for episode in scripted("nearest", "mass", 20, rewards=rewards).episodes:
        t = episode.totals
        expected = 100 * (t["won"] - t["lost"]) + 10 * (t["score"] - t["red_score"])
        expected += t["blue_strength"] - t["red_strength"]
        assert episode.agents["reward"] == pytest.approx([expected] * 8)


def test_battalions_share_the_credit_for_what_they_take_and_hit():
    blue = [(845, 1000, 0), (1000, 845, pi / 2), (100, 100, 0), (1800, 1000, 0)]
    rewards = {"win": 0, "score": 1, "combat": 1, "team_share": 0}
    env = rigged(blue, FAR_RED, rewards=rewards, max_steps=100)
    play(env, 50)
    earned = play(env, 1, blue_0=FORWARD, blue_1=FORWARD, blue_3=FIRE)[1]
    taken, volley = 1 / 11 * 0.5 * 4 / 2, 0.05 * 0.5
    assert [*earned.values()] == pytest.approx([taken, taken, 0, volley, -volley])


def test_aggression_pays_the_shooter_and_costs_its_target_nothing():
    env = rigged([(1800, 1000, 0), (100, 100, 0)], FAR_RED, rewards=NOTHING | {"aggression": 2})
    assert [*play(env, 1, blue_0=FIRE)[1].values()] == pytest.approx([2 * 0.05 * 0.5, 0, 0])


@pytest.mark.parametrize("blame", [1, 0.25])
def test_those_who_took_an_objective_answer_for_its_loss(blame):
    rewards = NOTHING | {"score": 1, "team_share": 0, "blame": blame}
    env = rigged([(850, 1000, 0), (100, 100, 0)], [(1155, 1000, pi)], rewards=rewards, max_steps=10)
    assert [*play(env, 1)[1].values()] == pytest.approx([2 / 11, 0, 0])
    earned = play(env, 1, blue_0=-FORWARD, red_0=FORWARD)[1]
    swing = 2 / 11 * 0.9
    assert [*earned.values()] == pytest.approx([-2 * swing * blame, 0, swing])


def test_approach_pays_for_closing_on_an_objective_and_fades():
    env = rigged([(300, 400, 0)], FAR_RED, rewards=NOTHING | {"approach": 1})
    rows, paid = env.field.agents(env.config, np.zeros(1, np.int64), red=False), []
    for progress in (0, 0.25, 0.5, 1):
        rewards = StepRewards(env.config, env.field, rows, progress)
        env.field.give_orders(Player(env.config, None), rows, FORWARD[None])
        env.field.advance(2)
        paid += rewards.earned().tolist()
    assert paid == pytest.approx([2, 1.5, 1, 0])


def ordered_to_the_centre(x, holder):
    world = world_of(
        under_orders=True,
        n_blue=1,
        n_red=1,
        randomize_terrain=False,
        rewards=NOTHING | {"order": 1},
    )
    world.reset(0)
    units = world.field.units[0]
    units["x"], units["y"], units["order"][0] = [x, 1100 if holder < 0 else 1900], 1000, 0
    world.field.objectives["holder"][0, 0] = holder
    return world


@pytest.mark.parametrize(
    ("x", "holder", "move", "reward"),
    [
        (500, 0, 1, 5),
        (500, 0, 0.5, 2.5),
        (500, 0, 0, 0),
        (500, 0, -1, -5),
        (950, 1, 0, 5),
        (950, -1, 0, 0),
    ],
)
def test_a_battalion_is_paid_for_marching_to_its_objective_and_for_holding_it(
    x, holder, move, reward
):
    step = ordered_to_the_centre(x, holder).step(np.array([[move, 0, 0]]))
    assert step.reward == pytest.approx([reward])


def test_a_brigade_earns_more_for_passing_its_order_on_than_for_any_other_rule():
    def played(choose):
        world = world_of(
            num_worlds=20, echelon="brigade", under_orders=True, rewards=NOTHING | {"order": 1}
        )
        view = world.reset(0)
        while not (step := world.step(choose(view, world))).episodes:
            view = step.view
        return {key: sum(e.totals[key] for e in step.episodes) for key in step.episodes[0].totals}

    def told(view, world):
        return view.feature("objectives").reshape(160, 5, -1)[:, :, -1].argmax(axis=1)[:, None]

    loyal = played(told)
    own_way = played(lambda view, world: make_driver("nearest", world.config).act(view))
    contrary = played(lambda view, world: (told(view, world) + 1) % 5)
    assert loyal["reward"] > own_way["reward"] > contrary["reward"]
    assert (loyal["passed_on_ticks"], contrary["passed_on_ticks"]) == (loyal["commanded_ticks"], 0)


def test_a_division_s_order_reaches_each_battalion_of_its_brigade():
    world = world_of(echelon="division", n_blue=7, n_brigades=3)
    world.reset(0)
    world.step(np.array([[4], [0], [2]]))
    assert world.field.units["order"][0, :7].tolist() == [4, 4, 0, 0, 2, 2, 2]


@pytest.mark.parametrize("order", [5, -1, 1.5, np.nan])
def test_an_order_for_no_objective_is_named(order):
    world = world_of(echelon="division", n_brigades=2)
    world.reset(0)
    with pytest.raises(ValueError, match=f"there is no objective {order:g}; the objectives are 0"):
        world.step(np.array([[0], [order]]))
