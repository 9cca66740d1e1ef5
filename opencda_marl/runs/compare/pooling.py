"""Which runs of a comparison are seeds of one config."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from opencda_marl.errors import CheckpointError
from opencda_marl.evaluation.entries import Entry
from opencda_marl.runs.testing import Contestant
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.metadata import read_metadata
from opencda_marl.support.run_paths import RunPaths

log = logging.getLogger(__name__)


def pooled_by_seed(
    entries: Sequence[Entry], contestants: Sequence[Contestant]
) -> tuple[list[Entry], list[Entry]]:
    """Pools runs that differ only in their seed. Returns the groups, and the table's rows."""
    alike: defaultdict[str, dict[int, Entry]] = defaultdict(dict)
    for entry, contestant in zip(entries, contestants, strict=True):
        if contestant.checkpoint is not None:
            trained = contestant.checkpoint.config
            unseeded = trained["training"] | {"seed": None, "device": None}
            sections = [trained[key] for key in ("env", "MARL", "stages")]
            chosen_by = {
                k: v for k, v in trained["evaluation"].items() if k not in ("seed", "episodes")
            }
            history = _history(contestant.checkpoint)
            what = json.dumps(
                [entry.shield, dict(entry.knowledge), sections, unseeded, chosen_by, history]
            )
            alike[what].setdefault(trained["training"]["seed"], entry)
    groups, pooled = [], set()
    for by_seed in alike.values():
        if len(runs := list(by_seed.values())) > 1:
            stems = {re.sub(r"[-_ ]?\d+(?=\D*$)", "", run.name) for run in runs}  # without a number
            stem = (len(stems) == 1 and stems.pop()) or runs[0].name
            groups.append(Entry.of_seeds(f"{stem} ({len(runs)} seeds)", runs))
            pooled |= {run.name for run in runs}
    return groups, [*groups, *(entry for entry in entries if entry.name not in pooled)]


def _history(checkpoint: Checkpoint) -> list[Any]:
    """What can still differ between runs of one config: first weights, input files and state."""
    source = checkpoint.source
    if source is None or not source.with_name("metadata.json").is_file():
        return [None, [], True]
    try:
        metadata = read_metadata(RunPaths.at(source.parent))
        inputs = sorted(metadata.get("inputs", {}).values())
        return [metadata.get("initial_weights"), inputs, metadata.get("finished", True)]
    except CheckpointError as error:
        log.warning("%s is not pooled with other seeds: %s", source, error)
        return [str(source)]
