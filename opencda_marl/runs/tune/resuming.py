"""Whether a `tune` command carries on with the search of its name."""

import json
from dataclasses import replace
from datetime import datetime

from opencda_marl import __version__
from opencda_marl.config.stored import Stored
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError
from opencda_marl.runs.request import Request
from opencda_marl.runs.resuming import changed_keys, edited_inputs
from opencda_marl.runs.tune.space import Space
from opencda_marl.runs.tune.trials import Trial, TrialLog


def open_search(space: Space, base: Request, reporter: Reporter) -> tuple[Space, TrialLog]:
    """`base.out` is the search's folder. Another search that is found there is moved aside."""
    folder = base.out
    if (log := TrialLog.read(folder)) is not None:
        if (continued := _continued(space, log, base)) is not None:
            if changed_keys(continued.base.plain(), space.base):
                reporter.note(
                    "This search keeps the defaults that it began with; for today's, choose "
                    "another --name"
                )
            return continued, log
        aside = folder.with_name(f"{folder.name}_{datetime.now():%Y%m%d-%H%M%S-%f}")
        reporter.note(f"The earlier search is now in {folder.rename(aside)}")
    return space, TrialLog.new(folder, space.base, space.keys)


def trial_request(space: Space, trial: Trial, base: Request) -> Request:
    config = space.config(trial.values).model_copy(update={"name": f"trial-{trial.number}"})
    return replace(base, config=config)


def _continued(space: Space, log: TrialLog, base: Request) -> Space | None:
    """The space in which to continue the logged search, or None if this is another search."""
    config = log.search["config"]
    if log.search["keys"] != json.loads(json.dumps(space.keys)):
        return None
    if changed_keys(config, space.base) and log.search.get("release") != __version__:
        try:  # presets and defaults may have changed since
            space = space.over(Stored(config, log.file, replaces_presets=True))
        except InputError:  # the command asks for something that contradicts it
            return None
    same_start = config["training"]["load_checkpoint"] == space.base.training.load_checkpoint
    if changed_keys(config, space.base) or not same_start:
        return None
    return None if any(_is_outdated(space, trial, base) for trial in log.trials) else space


def _is_outdated(space: Space, trial: Trial, base: Request) -> bool:
    try:
        return bool(edited_inputs(trial_request(space, trial, base)))
    except InputError:  # its values do not fit together, so it never ran
        return False
