import numpy as np
import pytest

from opencda_marl.contracts.sections import SelfPlayConfig
from opencda_marl.worlds import make_world
from opencda_marl.worlds.wargames.battle.config import BrigadeConfig
from opencda_marl.worlds.wargames.battle.engine.records import BATTLE, LINE, STATIONARY, VETERAN
from opencda_marl.worlds.wargames.common.engine.records import BLUE_WON, DRAWN, RED_WON


class Counter:
    taken = 0

    def copy_weights(self):
        self.taken += 1
        return {"number": self.taken}

    def policy_with(self, weights):
        return weights["number"]


def battles(count, outcome, script=STATIONARY, snapshot=0):
    finished = np.zeros(count, BATTLE)
    finished["outcome"], finished["script"], finished["snapshot"] = outcome, script, snapshot
    return finished


def test_the_league_favours_those_it_loses_to_and_drops_the_snapshot_it_beats():
    settings = SelfPlayConfig(snapshots=2, snapshot_episodes=10_000, share=0.4)
    world = make_world(BrigadeConfig(num_worlds=8000), mix={"red": ["line", "veteran"]})
    world.start_self_play(Counter(), settings)
    league = world.league
    assert league.chances().tolist() == [0, 0, 0.5, 0.5, 0, 0]
    league.record(battles(10_000, BLUE_WON, LINE))
    league.record(battles(10_000, RED_WON, VETERAN))
    league.record(battles(4000, DRAWN, snapshot=1))
    league.record(battles(4000, BLUE_WON, snapshot=2))
    line, veteran, hard, easy = league.chances()[2:]
    assert (veteran > 10 * line > 0, hard > 5 * easy > 0) == (True, True)
    assert hard + easy == pytest.approx(0.4)

    drawn = world.field.battles
    league.draw(np.arange(len(drawn)), seed=0)
    rivals = np.where(drawn["snapshot"], 3 + drawn["snapshot"], drawn["script"] - STATIONARY)
    assert np.bincount(rivals) / len(drawn) == pytest.approx(league.chances(), abs=0.016)
    league.record(battles(2000, BLUE_WON, LINE))
    assert league.state_dict()["weights"] == [{"number": 1}, {"number": 3}]
