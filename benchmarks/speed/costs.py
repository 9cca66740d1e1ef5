"""How the cost of a command grows, and how soon the command line answers.

These jobs measure their children's memory, so this module imports nothing heavy.
"""

import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.bench import Bench, Cores
from benchmarks.commands import command_line, program, seconds_spent
from benchmarks.runs import config_of
from benchmarks.tables import Table

NOISE, MOST_GROWTH, LEAST_SWEEP_GAIN = 1.1, 12, 1.7
BRIEF_TESTS = "evaluation={episodes: 1, validation_episodes: 1}"
SIZES = {
    "32 worlds and 40,000 rows of replay": (32, 40_000),
    "320 worlds and 40,000 rows": (320, 40_000),
    "32 worlds and 400,000 rows": (32, 400_000),
}
# The arguments, the exit status, and the most seconds.
QUICK = {"--help": (0, 1), "list": (0, 1), "-t td3_simple_v4 MARL.td3.gamma=1.5": (2, 1)}
MOST_TO_FIRST_STEP_S, MOST_FOR_A_MAP_S, MOST_DRIFT = 5, 5, 0.05


def larger_training(bench: Bench) -> Table:
    cases = {label: (*size, bench.size(400_000, 2000)) for label, size in SIZES.items()}
    found = bench.run(decision_cost, cases, Cores.ALL)
    rows = [
        [key, each.spread("microseconds", "{:.1f}"), each.memory] for key, each in found.items()
    ]
    usual, *larger = (each.median("microseconds") for each in found.values())
    goals = {"a decision costs no more at ten times the size": max(larger) <= NOISE * usual}
    return Table(["`dqn_guided` with", "Microseconds for each decision", "Memory"], rows, goals)


def decision_cost(worlds: int, rows: int, timesteps: int, seed: int) -> dict[str, float]:
    budget = f"training={{total_timesteps: {timesteps}, eval_freq: 0, checkpoint_freq: 0}}"
    sizes = f"env.num_worlds={worlds}", f"MARL.dqn.memory_size={rows}"
    with TemporaryDirectory() as out:
        words = "-t", "dqn_guided", "--seed", seed, BRIEF_TESTS
        command_line([*words, "training.total_timesteps=20000"], out)  # compiles the kernels
        result = command_line([*words, budget, *sizes], out)
        each = seconds_spent(out, "dqn_guided")["training"] / result["timesteps"]
    return {"microseconds": 1e6 * each, "gigabytes": result["gigabytes"]}


def more_traffic(bench: Bench) -> Table:
    """Queued cars cost almost nothing, but every pair of cars on the road is compared."""
    found = bench.run(traffic_cost, {"": (bench.size(400, 1),)}, Cores.ALL, once=True)[""]
    pairs = {"Episode length": "usual", "Recording": "recorded", "Demand": "usual"}
    rows, goals = [], {}
    for label, base in pairs.items():
        (seconds, memory), (more, more_memory) = found[base][0], found[label][0]
        rows.append(
            [label, f"{seconds:.1f} s to {more:.1f} s", f"{memory:.2f} GB to {more_memory:.2f} GB"]
        )
        goal = f"ten times the {label.lower()} costs at most {MOST_GROWTH} times as much"
        goals[goal] = max(more / seconds, more_memory / memory) <= MOST_GROWTH
    return Table(["Ten times the", "Time", "Memory"], rows, goals)


def traffic_cost(episodes: int, seed: int) -> dict[str, Any]:
    """It plays many episodes, so that start-up does not hide the growth."""

    def cost(*overrides: str) -> tuple[float, float]:
        tests = f"evaluation={{episodes: {episodes}, seed: {seed}}}"
        result = command_line(["-t", "rule_based", tests, *overrides], out)
        return result["seconds"], result["gigabytes"]

    longer = "env.max_steps=24000"
    with TemporaryDirectory() as out:
        cost("env.record_file=usual.json", BRIEF_TESTS)
        cost("env.record_file=long.json", longer, BRIEF_TESTS)
        return {
            "usual": cost(),
            "Demand": cost("env.rate_vph=3000"),
            "Episode length": cost(longer),
            "recorded": cost(f"env.replay_file={out}/usual.json"),
            "Recording": cost(f"env.replay_file={out}/long.json", longer),
        }


def sweep_gain(bench: Bench) -> Table:
    brief = bench.size([], ["training.total_timesteps=200", BRIEF_TESTS])
    found = bench.run(sweep_cost, {n: (n, brief) for n in (1, 2)}, Cores.ONE_ALONE, once=True)
    one, two = (each.median("seconds") for each in found.values())
    return Table(
        ["One after another", "Two at a time", "Speed-up"],
        [[f"{one:.0f} s", f"{two:.0f} s", f"{one / two:.2f}"]],
        {f"a speed-up of {LEAST_SWEEP_GAIN}": one / two >= LEAST_SWEEP_GAIN},
    )


def sweep_cost(jobs: int, overrides: list[str], seed: int) -> dict[str, float]:
    words = ["sweep", "q_learning_guided", *overrides, "--seed", seed, "--seeds", 4, "--jobs", jobs]
    with TemporaryDirectory() as out:
        return {"seconds": command_line(words, out)["seconds"]}


def long_run(bench: Bench) -> Table:
    """`dqn_guided` trains for ten times its usual budget."""
    budget = bench.size(10 * config_of("dqn_guided").training.total_timesteps, 100_000)
    found = bench.run(watched_run, {"": (budget,)}, once=True)[""]
    tenths = {"Memory, in MB": found["memory"][0], "Checkpoints, in MB": found["disk"][0]}
    rows = [[label, *(f"{size:.0f}" for size in sizes)] for label, sizes in tenths.items()]
    steady = all(sizes[-1] <= (1 + MOST_DRIFT) * sizes[2] for sizes in tenths.values())
    goals = {f"neither grows by over {MOST_DRIFT:.0%} after the third tenth": steady}
    return Table(["Tenth of the run", *map(str, range(1, 11))], rows, goals)


def watched_run(budget: int, seed: int) -> dict[str, list[float]]:
    """The median of each tenth, in megabytes."""
    with TemporaryDirectory() as out:
        words = [
            "-t",
            "dqn_guided",
            f"training.total_timesteps={budget}",
            "--seed",
            str(seed),
            "--out",
            out,
        ]
        quiet, samples = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}, []
        with subprocess.Popen([*program(), *words], **quiet) as process:
            while process.poll() is None:
                samples.append(_sizes(process.pid, Path(out, "checkpoints", "dqn_guided")))
                time.sleep(0.5)
    if process.returncode:
        raise RuntimeError("the long run failed")
    tenths = [samples[len(samples) * n // 10 : len(samples) * (n + 1) // 10] for n in range(10)]
    memory, disk = ([median(each[at] for each in tenth) for tenth in tenths] for at in (0, 1))
    return {"memory": memory, "disk": disk}


def _sizes(pid: int, folder: Path) -> tuple[float, float]:
    """Memory and checkpoints in MB. `ps` and `du` cope with a process or file that has gone."""
    resident = subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True).stdout
    sizes = subprocess.run(["du", "-k", *folder.glob("*.pth"), "/dev/null"], capture_output=True)
    on_disk = sum(int(line.split()[0]) for line in sizes.stdout.splitlines())
    return int(resident or 0) * 1.024e-3, on_disk * 1.024e-3


def startup(bench: Bench) -> Table:
    """The kernels are already compiled. The third command has an error in its config."""
    cases = {f"`{words}`": (words, status) for words, (status, _) in QUICK.items()}
    found, limits = bench.run(answer_time, cases, Cores.ALL), [most for _, most in QUICK.values()]
    found |= bench.run(first_step, {"`-t td3_simple_v4`, to its first step": ()}, Cores.ALL)
    found |= bench.run(large_map, {"`check` on a map with 115 junctions": ()}, Cores.ALL)
    limits += [MOST_TO_FIRST_STEP_S, MOST_FOR_A_MAP_S]
    goals = {
        f"{label} takes {most} s": each.median("seconds") <= most
        for (label, each), most in zip(found.items(), limits, strict=True)
    }
    rows = [[label, each.spread("seconds", "{:.2f} s")] for label, each in found.items()]
    return Table(["Command", "Time"], rows, goals)


def answer_time(words: str, expected_status: int, _seed: int) -> dict[str, float]:
    started = time.perf_counter()
    status = subprocess.run([*program(), *words.split()], capture_output=True).returncode
    if status != expected_status:
        raise RuntimeError(f"{words} ended with status {status}")
    return {"seconds": time.perf_counter() - started}


def first_step(_seed: int) -> dict[str, float]:
    """A run prints a line just before its first step. The first round compiles the kernels."""
    for _ in range(2):
        with TemporaryDirectory() as out:
            words = ["-t", "td3_simple_v4", "--out", out, "training.total_timesteps=1", BRIEF_TESTS]
            started, pipes = (
                time.perf_counter(),
                {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE},
            )
            with subprocess.Popen([*program(), *words], **pipes) as process:
                process.stderr.readline()
                announced = time.perf_counter() - started
                process.communicate()
            spent = seconds_spent(out, "td3_simple_v4")
    return {"seconds": announced + spent["acting"] + spent["simulating"]}


def large_map(_seed: int) -> dict[str, float]:
    from tests.helpers.maps import Arm, opendrive

    arms = [Arm(degrees, lanes=3) for degrees in (0, 90, 180, 270)]
    junctions = ((f"j{n}", 200 * complex(*divmod(n, 12)), arms) for n in range(115))
    with TemporaryDirectory() as out:
        (path := Path(out, "city.xodr")).write_text(opendrive(*junctions, radius=18))
        words = ["check", "vanilla", f"env.map={path}", "env.junction=j57"]
        return {"seconds": [command_line(words, out)["seconds"] for _ in range(2)][-1]}
