"""What is kept of a finished campaign."""

import numpy as np

from opencda_marl.contracts.world import Episode
from opencda_marl.worlds.wargames.battle.engine.records import WINNERS
from opencda_marl.worlds.wargames.campaign.config import CampaignConfig
from opencda_marl.worlds.wargames.campaign.constants import RED_SCRIPTS
from opencda_marl.worlds.wargames.campaign.engine.records import BLUE, RED
from opencda_marl.worlds.wargames.campaign.observation.views import Situation

_OBEDIENCE = ("ordered_ticks", "obedient_ticks", "commanded_ticks", "passed_on_ticks")


def scores(situation: Situation, *, projected: bool = False) -> np.ndarray:
    """[2, worlds]: each side's share of all that can be scored, so far or if nothing changes."""
    _, battles, objectives, rules = situation
    points = np.stack([battles["blue_points"], battles["red_points"]])
    if projected:
        held = objectives["points"] * (objectives["holder"] == np.array([[[BLUE]], [[RED]]]))
        points = points + held.sum(axis=2) * (rules.max_steps - battles["tick"])
    return points / (battles["points"] * rules.max_steps)


def episodes_of(
    env: CampaignConfig, ended: Situation, earned: np.ndarray, scripted: bool
) -> list[Episode]:
    """`earned` has each agent's return at its first slot."""
    (blue, red), battles = np.hsplit(ended.units, [env.n_blue]), ended.battles
    firsts = env.formations_of(env.n_blue)[:-1]
    shape = _, count = len(battles), len(firsts)
    winners = np.array(WINNERS)[battles["outcome"]]
    names = [f"blue_{n}" for n in range(count)]
    agents = {
        "agent": np.broadcast_to(names, shape),
        "reward": earned[:, firsts],
        "ticks": np.broadcast_to(battles["tick"][:, None], shape)
        if env.commands
        else blue["ticks"],
        "survivors": np.add.reduceat(blue["alive"], firsts, axis=1),
        "winner": np.broadcast_to(winners[:, None], shape),
    }
    blue_score, red_score = scores(ended, projected=True)
    columns = {
        "agents": np.full(len(battles), count),
        "reward": earned.sum(axis=1),
        "ticks": battles["tick"],
        "agent_ticks": agents["ticks"].sum(axis=1),
        "won": (winners == "blue").astype(int),
        "lost": (winners == "red").astype(int),
        "drawn": (winners == "draw").astype(int),
        "score": blue_score,
        "red_score": red_score,
        "blue_strength": blue["strength"].mean(axis=1),
        "red_strength": red["strength"].mean(axis=1),
        **{name: blue[name].sum(axis=1) for name in _OBEDIENCE},
    }
    usual = env.scenario
    scenarios = [usual | {"red": name} if scripted else usual for name in RED_SCRIPTS]
    scenarios.append(usual | {"red": "snapshot"})
    rivals = np.where(battles["snapshot"], -1, battles["script"]).tolist()
    totals = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [
        Episode(
            int(battles["episode"][n]),
            dict(zip(columns, sums, strict=True)),
            scenarios[rivals[n]],
            {name: column[n] for name, column in agents.items()},
        )
        for n, sums in enumerate(totals)
    ]
