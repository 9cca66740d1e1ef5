"""World-ticks a second of the battle, with random Blue against `line`.

`Kernel` counts the rules, options and scripts. `World` is all of `step` and the observation, with
new battles and their records. The exit status is 1 if a goal is missed.
"""

import sys
import time
from statistics import median

from opencda_marl.contracts.progress import Stopwatch
from opencda_marl.envs import BUILT_IN, make_driver, make_world

SECONDS, REPEATS = 2, 5
# By echelon, battalions a side and worlds: the least world-ticks a second for the whole step.
GOALS = {
    ("brigade", 2, 2048): 3e6,
    ("brigade", 64, 32): 1e4,
    ("battalion", 2, 2048): None,
    ("battalion", 64, 32): None,
}


def measure(echelon: str, side: int, worlds: int, seed: int) -> tuple[float, float]:
    env = BUILT_IN[echelon](n_blue=side, n_red=side, num_worlds=worlds, red="line")
    world, driver = make_world(env), make_driver("random", env, seed)
    view = world.step(driver.act(world.reset(seed))).view
    view.feature("observation")
    stopwatch, play, ticks = Stopwatch(), world.field.play, 0

    def timed_play(*arguments: object) -> object:
        nonlocal ticks
        with stopwatch.measure("kernel"):
            rewards = play(*arguments)
        ticks += world.field.step_ticks.sum()
        return rewards

    world.field.play, started = timed_play, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < SECONDS:
        view = world.step(driver.act(view)).view
        view.feature("observation")
    return ticks / stopwatch.total, ticks / elapsed


def main() -> None:
    print("| Echelon | Sides | Worlds | Kernel | World |")
    met = []
    for (echelon, side, worlds), least in GOALS.items():
        rates = [measure(echelon, side, worlds, seed) for seed in range(REPEATS)]
        kernel, whole = (median(column) for column in zip(*rates, strict=True))
        met.append(least is None or whole >= least)
        verdict = "" if least is None else "met" if met[-1] else "MISSED"
        cells = f"{side}v{side} | {worlds:,} | {kernel:,.0f} | {whole:,.0f}"
        print(f"| {echelon} | {cells} | {verdict} |", flush=True)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
