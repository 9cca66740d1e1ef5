"""A row for each agent of each test: the latest in `agents.csv`, earlier ones in `agents_N.csv`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from opencda_marl.contracts.world import Episode
from opencda_marl.storage.csv_log import CSV_FORMAT_VERSION, as_cell
from opencda_marl.support.files import atomic_write


def write_agents(folder: Path, episodes: Sequence[Episode], *, once: bool = False) -> int:
    """Returns the test's number. With `once`, rows that are already there are not written again."""
    frames = {episode.index: pd.DataFrame(dict(episode.agents)) for episode in episodes}
    agents = pd.concat(frames, names=["episode", None]).reset_index(level=0).round(6)
    for column in agents.select_dtypes(exclude=["number", "bool"]):
        agents[column] = agents[column].map(as_cell)

    def content(test: int) -> bytes:
        rows = agents.assign(test=test, format_version=CSV_FORMAT_VERSION)
        return rows.to_csv(index=False, lineterminator="\n").encode()

    numbers = (file.stem.removeprefix("agents_") for file in folder.glob("agents_*.csv"))
    test = 1 + max((int(number) for number in numbers if number.isdecimal()), default=0)
    if (latest := folder / "agents.csv").exists():
        if once and latest.read_bytes() == content(test):
            return test
        latest.rename(folder / f"agents_{test}.csv")
        test += 1
    with atomic_write(latest) as file:
        file.write(content(test))
    return test
