import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.contracts.sections import SelfPlayConfig
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.evaluation.ratings import Tournament, elo_ratings
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.wargames.battle.command.chain import Player, RedPlayer
from opencda_marl.worlds.wargames.battle.command.order_statistics import OrderStatistics
from opencda_marl.worlds.wargames.battle.config import (
    BattalionConfig,
    BrigadeConfig,
    DivisionConfig,
)
from opencda_marl.worlds.wargames.battle.constants import OPTION_NAMES, REFLECTED_ORDERS
from opencda_marl.worlds.wargames.battle.engine import records as r
from opencda_marl.worlds.wargames.battle.observation.ranked_surroundings import RankedSurroundings
from opencda_marl.worlds.wargames.battle.observation.situation import Situation
from opencda_marl.worlds.wargames.battle.opponents.league import FIRST_SNAPSHOT, League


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
    return make_world(env, subordinates=below)


def test_each_echelon_decides_on_its_own_clock_for_all_worlds_at_once():
    world = division_world(brigade := chain())
    world.reset(0)
    assert (world.step(np.ones((8, 2))).ticks == 30).all()
    assert (brigade.policy.calls, brigade.below.policy.calls) == (3, 6)


def test_commands_reach_the_battalions_with_their_meaning():
    statistics = {}
    for order in OPTION_NAMES:
        world = division_world(chain(), randomize_terrain=False, red="line")
        world.field.onlookers.append(watcher := OrderStatistics())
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
        world = make_world(env, subordinates=below)
        world.red = RedPlayer(Player(env, red, below))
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


class Counter:
    taken = 0

    def weights(self):
        self.taken += 1
        return {"number": self.taken}

    def policy(self, weights):
        return weights["number"]


def battles(count, outcome, script=r.STATIONARY, snapshot=0):
    finished = np.zeros(count, r.BATTLE)
    finished["outcome"], finished["script"], finished["snapshot"] = outcome, script, snapshot
    return finished


def test_the_league_favours_those_it_loses_to_and_drops_the_snapshot_it_beats():
    settings = SelfPlayConfig(snapshots=2, snapshot_episodes=10_000, share=0.4)
    league = League(settings, ["line", "veteran"], Player(BrigadeConfig(), None), Counter())
    assert league.chances().tolist() == [0, 0, 0.5, 0.5, 0, 0]
    league.record(battles(10_000, r.BLUE_WON, r.LINE))
    league.record(battles(10_000, r.RED_WON, r.VETERAN))
    league.record(battles(4000, r.DRAWN, snapshot=1))
    league.record(battles(4000, r.BLUE_WON, snapshot=2))
    line, veteran, hard, easy = league.chances()[2:]
    assert (veteran > 10 * line > 0, hard > 5 * easy > 0) == (True, True)
    assert hard + easy == pytest.approx(0.4)

    drawn = battles(20_000, r.ONGOING)
    league.draw(drawn, np.arange(len(drawn)), seed=0)
    rivals = np.where(
        drawn["snapshot"], FIRST_SNAPSHOT - 1 + drawn["snapshot"], drawn["script"] - r.STATIONARY
    )
    assert np.bincount(rivals) / len(drawn) == pytest.approx(league.chances(), abs=0.01)
    league.record(battles(2000, r.BLUE_WON, r.LINE))
    assert league.state_dict()["weights"] == [{"number": 1}, {"number": 3}]


def test_elo_ratings_are_those_that_made_the_results():
    true = np.array([1300.0, 1450, 1750])
    chance = 1 / (1 + 10 ** ((true - true[:, None]) / 400))
    assert elo_ratings(1e6 * chance, 10**6) == pytest.approx(true, abs=0.01)
    assert elo_ratings(np.zeros((2, 2)), 100).tolist() == [1500, 1500]
    assert np.ptp(elo_ratings(np.array([[0, 500.0], [0, 0]]), 500)) == pytest.approx(
        400 * np.log10(1001)
    )

    covered = 0
    for seed in range(4):
        upper = np.random.default_rng(seed).binomial(2, chance[..., None], (3, 3, 100))
        wins = np.where(np.triu(np.ones((3, 3)), 1)[..., None], upper, 2 - upper.transpose(1, 0, 2))
        ratings = Tournament(list("abc"), wins).elo.values()
        covered += sum(
            low < value < high for (_, low, high), value in zip(ratings, true, strict=True)
        )
    assert covered >= 10  # of 12
