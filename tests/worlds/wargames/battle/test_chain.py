import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.wargames.order_statistics import OrderStatistics
from opencda_marl.contracts.contest import Player
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.wargames.battle.config import (
    BattalionConfig,
    BrigadeConfig,
    DivisionConfig,
)
from opencda_marl.worlds.wargames.battle.constants import OPTION_NAMES, REFLECTED_ORDERS
from opencda_marl.worlds.wargames.battle.engine import records as r
from opencda_marl.worlds.wargames.battle.observation.ranked_surroundings import RankedSurroundings
from opencda_marl.worlds.wargames.battle.observation.situation import Situation


class Obedient:
    """A battalion that heads the way its order points, forwards or backwards."""

    def __init__(self):
        self.calls = 0

    def act(self, view):
        self.calls += 1
        ahead, left, front_ahead, front_left = view.feature("order")[:, 6:10].T
        sideways = np.abs(ahead * front_left - left * front_ahead) > 0.5
        turn = np.where(sideways, np.arctan2(left, ahead), np.arctan2(front_left, front_ahead))
        return np.column_stack([ahead, (2 * turn).clip(-1, 1), np.ones(len(turn))])


class Echo:
    """A brigade that passes its command on."""

    def __init__(self):
        self.calls = 0

    def act(self, view):
        self.calls += 1
        command = view.feature("order").argmax(axis=1)
        reflected = view.feature("surroundings_ranking")[:, -1] > 0
        return np.where(reflected, np.take(REFLECTED_ORDERS, command), command)[:, None].repeat(
            2, 1
        )


def chain():
    sides = {"n_blue": 4, "n_red": 4, "under_orders": True}
    battalion = Player(BattalionConfig(decision_ticks=5, **sides), Obedient())
    env = BrigadeConfig(n_brigades=2, temporal_ratio=10, subordinates="stages", **sides)
    return Player(env, Echo(), battalion)


def division_world(below, **settings):
    env = DivisionConfig(**{"subordinates": "stages", "num_worlds": 8, "max_steps": 90} | settings)
    world = make_world(env)
    world.set_subordinates(below)
    return world


def test_each_echelon_decides_on_its_own_clock_for_all_worlds_at_once():
    world = division_world(brigade := chain())
    world.reset(0)
    assert (world.step(np.ones((8, 2))).ticks == 30).all()
    assert (brigade.policy.calls, brigade.below.policy.calls) == (3, 6)


@pytest.mark.parametrize(
    ("keys", "call"),
    [
        ({"subordinates": "stages"}, "set_subordinates"),
        ({"brigade_checkpoint": "x"}, "set_opponent"),
    ],
)
def test_a_world_does_not_start_without_the_players_that_its_config_names(keys, call):
    with pytest.raises(ValueError, match=f"call {call} first"):
        make_world(DivisionConfig(**keys)).reset(0)


def test_commands_reach_the_battalions_with_their_meaning():
    statistics = {}
    for order in OPTION_NAMES:
        world = division_world(chain(), randomize_terrain=False, red="line")
        world.field.controllers.append(watcher := OrderStatistics())
        evaluate(world, make_driver(order, world.config), 8, seed=0)
        statistics[order] = watcher.summary()
    assert statistics["advance_sector"]["closing"] > 0.8
    assert statistics["withdraw"]["closing"] < -0.4
    assert statistics["defend_position"]["speed"] == 0
    assert (
        statistics["flank_left"]["leftwards"] > 0.5 > -0.5 > statistics["flank_right"]["leftwards"]
    )
    assert (
        statistics["concentrate_fire"]["same_target"]
        > 2 * statistics["defend_position"]["same_target"]
    )


def test_a_battalion_pays_for_what_it_falls_short_of_its_order():
    class Idle:
        def act(self, view):
            return np.zeros((len(view.agent_ids), 3))

    def mean_return(policy, weight):
        env = BattalionConfig(
            under_orders=True, order_weight=weight, decision_ticks=5, max_steps=80
        )
        return evaluate(make_world(env), policy, 32, seed=0).summary["mean_return"]

    assert mean_return(Idle(), 0) == pytest.approx(-0.8)
    assert mean_return(Idle(), 1) < 1.5 * mean_return(Obedient(), 1) < 0


@given(st.integers(0, 2**32))
def test_a_reflection_with_its_battalions_swapped_gets_the_same_surroundings(seed):
    world = make_world(BrigadeConfig(num_worlds=1, n_blue=2, n_red=3))
    world.reset(seed)
    seen = world.field.situation()
    units = np.ascontiguousarray(seen.units[:, [1, 0, 4, 2, 3]])
    units["y"], units["sin"] = 1000 - units["y"], -units["sin"]
    one, other = (
        RankedSurroundings.of(s, 1, 2) for s in (seen, Situation(units, seen.ticks, seen.rules))
    )
    assert one.surroundings == pytest.approx(other.surroundings, abs=1e-5)
    assert (one.labels + other.labels == 1).all()


def test_fog_hides_enemies_from_a_battalion_and_not_from_its_commander():
    world = make_world(BattalionConfig(num_worlds=4, visibility_radius=100))
    world.reset(0)
    own, above = (
        world.field.situation().surroundings(commander=c)[..., 6:18] for c in (False, True)
    )
    assert not own.any()
    assert (above[..., ::6] == 1).all()


@pytest.mark.parametrize("echelon", ["fixed options", "chain"])
def test_a_player_fights_as_red_exactly_as_it_does_as_blue(echelon):
    class Cautious:
        def act(self, view):
            near = view.feature("observation")[:, -11:-1:5] < 0.2
            return np.where(near, r.CONCENTRATE, r.ADVANCE)

    class Circling:
        def act(self, view):
            early = view.feature("observation")[:, -1:] < 0.05
            return np.where(early, r.FLANK_LEFT, r.CONCENTRATE).repeat(2, axis=1)

    ends = []
    for blue, red in ((Cautious(), Circling()), (Circling(), Cautious())):
        below = chain() if echelon == "chain" else None
        kind = {"subordinates": "stages"} if below else {}
        env = DivisionConfig(
            num_worlds=1, randomize_terrain=False, map_width=600, map_height=300, **kind
        )
        world = make_world(env)
        if below:
            world.set_subordinates(below)
        world.set_opponent(Player(env, red, below))
        world.reset(4)
        if ends:
            world.field.units[:] = world.field.situation().swapped().units
        view, step = world.look(), None
        while not (step and step.episodes):
            view = (step := world.step(blue.act(view))).view
        ends.append(step.episodes[0].totals)
    first, second = ends
    assert first["ticks"] == second["ticks"]
    assert first["blue_strength"] == pytest.approx(second["red_strength"])
    assert first["red_strength"] == pytest.approx(second["blue_strength"])
    assert first["blue_strength"] + first["red_strength"] < 1.9
