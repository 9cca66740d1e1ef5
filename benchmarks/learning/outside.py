"""Other people's environments: the reference tasks, foraging, tag, spread, and worker processes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats

import opencda_marl as marl
from benchmarks.bench import Bench, Cores
from benchmarks.commands import command_line, seconds_spent
from benchmarks.runs import Runs, config_of
from benchmarks.tables import Table, spread

LEAST_RETURNS = {
    "pendulum_td3": -200,
    "pendulum_sac": -200,
    "pendulum_mappo": -250,
    "cartpole_dqn": 475,
    "taxi_q_learning": 7.5,
}
FORAGING = {
    "`Foraging-8x8-2p-2f-v3`": "foraging_mappo",
    "`Foraging-8x8-2p-2f-coop-v3`": "foraging_mappo "
    "env.name=gymnasium:lbforaging:Foraging-8x8-2p-2f-coop-v3 "
    "MARL.mappo.gamma=0.95 MARL.mappo.entropy_coef=0.03",
}
TAG_EPISODES, CATCH_REWARD = 1000, 10
SPREAD, MOST_FOR_SPREAD_S = "simple_spread_mappo", 600
LEAST_GAIN = 1.7


def reference_tasks(bench: Bench) -> Table:
    found = bench.train(*LEAST_RETURNS)
    rows = [
        [
            f"`{name}`",
            f"{config_of(name).training.total_timesteps:,}",
            each.spread("mean_return", "{:.2f}" if "taxi" in name else "{:.1f}"),
            *each.cost,
        ]
        for name, each in found.items()
    ]
    goals = {
        f"`{name}` returns {least}": found[name].median("mean_return") >= least
        for name, least in LEAST_RETURNS.items()
    }
    return Table(["Preset", "Timesteps", "Mean return", "Time", "Memory"], rows, goals)


def foraging(bench: Bench) -> Table:
    found = bench.train(*FORAGING.values())
    rows = [
        [task, found[recipe].spread("mean_return", "{:.3f}"), *found[recipe].cost]
        for task, recipe in FORAGING.items()
    ]
    return Table(["Task", "Team return, of at most 1", "Time", "Memory"], rows)


def tag(bench: Bench) -> Table:
    (cost,) = bench.train("simple_tag_mappo").values()
    sides = {("Random", "Random"): "nobody", ("Trained", "Random"): "adversary"}
    sides["Random", "Trained"] = "agent"
    cases = {key: (who, bench.size(TAG_EPISODES, 2), bench.runs) for key, who in sides.items()}
    rows = [
        [*key, each.spread("catches", "{:.2f}"), cost.cost[0] if "Trained" in key else ""]
        for key, each in bench.run(catches, cases).items()
    ]
    return Table(["Hunters", "Prey", "Catches in an episode", "Time to train both sides"], rows)


def catches(trained: str, episodes: int, runs: Runs, seed: int) -> dict[str, float]:
    """Play PettingZoo's own loop. An agent is random unless its name begins with `trained`."""
    import mpe2  # noqa: F401 (registers its ids)
    import pettingzoo

    env = pettingzoo.make("parallel", "mpe/simple_tag-v4")
    policy = marl.load("simple_tag_mappo", out=runs.out(seed))
    rng, earned = np.random.default_rng(seed), 0.0
    for _ in range(episodes):
        seen, _ = env.reset(seed=int(rng.integers(2**31)))
        while env.agents:
            own = {agent: seen[agent] for agent in env.agents if agent.startswith(trained)}
            actions = {agent: rng.integers(5) for agent in env.agents} | policy.predict(own)
            seen, rewards, *_ = env.step(actions)
            earned += rewards["adversary_0"]
    return {"catches": earned / CATCH_REWARD / episodes}


def centralised_critic(bench: Bench) -> Table:
    """All three policies play the same episodes. The lead is a 95% t-interval over the seeds."""
    recipes = {
        "MAPPO": SPREAD,
        "Independent PPO": f"{SPREAD} MARL.mappo.use_centralized_critic=false",
    }
    trained = bench.train(*recipes.values())
    found = {name: trained[recipe] for name, recipe in recipes.items()}
    found |= bench.test({"Random": (SPREAD, "driver=random")})
    returns = {name: np.array(each["mean_return"]) for name, each in found.items()}
    gains = {name: returns["MAPPO"] - returns[name] for name in ("Independent PPO", "Random")}
    over_ippo, over_random = intervals = [
        stats.ttest_1samp(gain, 0).confidence_interval() for gain in gains.values()
    ]
    rows = [["MAPPO", spread(returns["MAPPO"], "{:.2f}"), "", found["MAPPO"].cost[0]]]
    for name, (low, high) in zip(gains, intervals, strict=True):
        time = found[name].cost[0] if name in recipes else ""
        rows.append([name, spread(returns[name], "{:.2f}"), f"{low:.2f} to {high:.2f}", time])
    goals = {
        "MAPPO is clearly above random": over_random.low > 0,
        "MAPPO is not clearly below independent PPO": over_ippo.high >= 0,
        f"MAPPO takes {MOST_FOR_SPREAD_S} s": found["MAPPO"].median("seconds") <= MOST_FOR_SPREAD_S,
    }
    return Table(["Policy", "Return for each agent", "MAPPO's lead", "Time"], rows, goals)


def processes(bench: Bench) -> Table:
    """The workers wait while the learner acts and learns, so the gain is below the core count."""
    cases = {apart: (apart, bench.size(8192, 64)) for apart in (False, True)}
    together, apart = bench.run(slow_training, cases, Cores.ONE_ALONE).values()
    gains = together.over(apart, "training")
    row = [
        *(each.spread("training", "{:.1f} s") for each in (together, apart)),
        spread(gains, "{:.2f}"),
    ]
    goals = {f"a speed-up of {LEAST_GAIN}": bool(np.median(gains) >= LEAST_GAIN)}
    return Table(["In one process", "With `env.processes`", "Speed-up"], [row], goals)


def slow_training(apart: bool, timesteps: int, seed: int) -> dict[str, float]:
    slow = Path(__file__).with_name("slow_env.py")
    env = f"env={{name: '{slow}:Slow', num_worlds: 16, processes: {apart}}}"
    brief = (
        f"training.total_timesteps={timesteps}",
        "evaluation={episodes: 1, validation_episodes: 1}",
    )
    with TemporaryDirectory() as out:
        command_line(["-t", "foraging_mappo", "--seed", seed, env, *brief], out)
        return seconds_spent(out, "foraging_mappo")
