"""What is recorded when a table is published: its probe, and how long it took to measure."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from benchmarks.bench import SEEDS, Bench
from benchmarks.probes import Probe

FOLDER = Path(__file__).with_name("published")


@dataclass(frozen=True)
class Record:
    training_seconds: dict[str, list[int]]  # for each seed of each training, which tables may share
    other_seconds: int  # of all its other jobs together
    probe: Probe
    test_seconds: dict[str, int] = field(default_factory=dict)  # tables may share these too

    @classmethod
    def of(cls, bench: Bench, probe: Probe) -> Self:
        """The times are those that all the usual seeds would take, however many were run."""
        trainings, tests, others = {}, {}, 0.0
        for job, figures in bench.results.items():
            seconds = figures["job_seconds"] * max(len(SEEDS) // len(bench.seeds), 1)
            if job.startswith("train "):
                trainings[job.removeprefix("train ")] = list(map(round, seconds))
            elif job.startswith("test "):
                tests[job.removeprefix("test ")] = round(sum(seconds))
            else:
                others += sum(seconds)
        return cls(trainings, round(others), probe, tests)

    @classmethod
    def read(cls, name: str, folder: Path = FOLDER) -> Self | None:
        """None for a table that has not been measured yet."""
        file = folder / f"{name}.json"
        return cls(**json.loads(file.read_text())) if file.exists() else None

    def write(self, name: str, folder: Path = FOLDER) -> None:
        (folder / f"{name}.json").write_text(json.dumps(asdict(self), indent=1) + "\n")


def minutes_to_measure(records: Iterable[Record], cores: int) -> float:
    """For these tables in turn, with each training and test done once.

    It allows for the worst case, in which a table's longest training ends alone on one core.
    """
    trained, tests, seconds = set(), {}, 0.0
    for record in records:
        new = [
            each
            for recipe, by_seed in record.training_seconds.items()
            if recipe not in trained
            for each in by_seed
        ]
        idle = max(new, default=0) * (cores - 1)
        seconds += (sum(new) + idle + record.other_seconds) / cores
        trained.update(record.training_seconds)
        tests |= record.test_seconds
    return (seconds + sum(tests.values()) / cores) / 60
