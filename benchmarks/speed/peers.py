"""This library beside libsumo, highway-env and Stable-Baselines3."""

from statistics import median

from benchmarks.bench import Bench, Cores
from benchmarks.commands import in_own_process
from benchmarks.tables import TIME, Figures, Table, spread

JOBS = "benchmarks.speed.peer_jobs"
ALGORITHMS = "td3", "sac", "dqn", "ppo"
TIMES_LIBSUMO, TIMES_SB3, LEAST_RETURN = 40, 3, -200
SIMULATORS = {
    "Embedded, evaluating `vanilla` with its features and all metrics": ("embedded", "plain"),
    "The same, with a learner's features too": ("embedded", "observed"),
    "libsumo, with each car read and commanded at each tick": ("libsumo", "-"),
    "highway-env's intersection": ("highway_env", "-"),
}


def simulators(bench: Bench) -> Table:
    """A vehicle-tick is one car moved through one tick of 0.05 s.

    The comparison favours the embedded simulator in three ways. It models far less than SUMO does.
    It runs 256 worlds on all cores, where libsumo runs one on one core. And the first row needs no
    search for conflicts, because the preset leaves the shaping rewards out of its returns.
    """
    cases = {label: (JOBS, *job) for label, job in SIMULATORS.items()}
    found = bench.run(in_own_process, cases, Cores.ALL)
    embedded, _, libsumo, _ = found.values()
    rows = [
        [
            label,
            each.spread("cars", "{:.0f}"),
            spread([r / 1000 for r in each["rate"]], "{:,.1f}"),
            spread(each.over(libsumo, "rate"), "{:.2g}"),
            each.memory,
        ]
        for label, each in found.items()
    ]
    times = median(embedded.over(libsumo, "rate"))
    headings = ["Simulator", "Cars on the road", "Thousands of vehicle-ticks a second"]
    goals = {f"{TIMES_LIBSUMO} times libsumo's speed": times >= TIMES_LIBSUMO}
    return Table([*headings, "Multiple of libsumo's", "Memory"], rows, goals)


def equal_work(bench: Bench) -> Table:
    """Both have one environment, the same layers, and as many gradient steps on as many rows."""
    rows, goals = [], {}
    for name, (ours, theirs) in _both(bench, "equal", ALGORITHMS, Cores.ONE_ALONE).items():
        times = (side.spread("seconds", "{:.1f} s") for side in (ours, theirs))
        faster = spread(theirs.over(ours, "seconds"), "{:.1f}")
        rows.append(
            [name, ours.spread("steps", "{:,.0f}"), *times, faster, ours.memory, theirs.memory]
        )
        goals[f"both take as many gradient steps with {name}"] = ours["steps"] == theirs["steps"]
    headings = ["Algorithm", "Gradient steps", "This library", "SB3", "Speed-up"]
    return Table([*headings, "Memory", "SB3's memory"], rows, goals)


def race(bench: Bench) -> Table:
    """This library at its presets, and SB3 at the settings of RL Baselines3 Zoo.

    Both are validated on the same 20 episodes, and their best policies are tested on the same 100.
    """
    rows, goals = [], {}
    for name, sides in _both(
        bench, "race", bench.size(ALGORITHMS, ["ppo"]), Cores.ONE_EACH
    ).items():
        ours, theirs = sides
        reached = (_time_to_target(side) for side in sides)
        times = (side.spread("seconds", TIME) for side in sides)
        rows.append([name, *times, *reached, *(side.spread("return", "{:.0f}") for side in sides)])
        if name in ("TD3", "SAC"):
            faster = median(theirs.over(ours, "seconds"))
            goals[f"{name} takes a third of SB3's time"] = faster >= TIMES_SB3
            goals[f"{name} returns {LEAST_RETURN}"] = ours.median("return") >= LEAST_RETURN
    headings = ["Algorithm", "Whole run", "SB3's", "To the target", "SB3's", "Return", "SB3's"]
    return Table(headings, rows, goals)


def junction_race(bench: Bench) -> Table:
    from benchmarks.speed.junction_race import GOAL, racer

    limits = {"`mappo`": ("ours", 100), "Stable-Baselines3's PPO": ("sb3", 300)}
    found = bench.run(racer, {key: (who, bench.size(s, 1)) for key, (who, s) in limits.items()})
    rows = [
        [
            label,
            each.spread("success", "{:.1%}"),
            each.spread("seconds", TIME),
            _time_to_target(each),
        ]
        for label, each in found.items()
    ]
    return Table(["Learner", "Best success", "Trained for", f"Time to {GOAL:.0%}"], rows)


def _both(bench: Bench, part: str, names: list[str], cores: Cores) -> dict[str, list[Figures]]:
    sides = "our", "sb3"
    cases = {(name, side): (JOBS, f"{side}_{part}", name) for name in names for side in sides}
    found = bench.run(in_own_process, cases, cores)
    return {name.upper(): [found[name, side] for side in sides] for name in names}


def _time_to_target(side: Figures) -> str:
    never, seeds = side["reached"].count(None), len(side["reached"])
    if never == seeds:
        return "never"
    return side.spread("reached", TIME) + f", and never for {never} of {seeds}" * bool(never)
