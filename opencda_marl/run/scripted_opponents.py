"""A test against every scripted opponent, since a win over a weak one says little."""

from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from opencda_marl.contracts.contest import RESULTS, ContestKind, against_script
from opencda_marl.contracts.progress import Reporter
from opencda_marl.evaluation.evaluator import Evaluation

if TYPE_CHECKING:
    from opencda_marl.run.testing import Contestant


def with_every_script(
    tested: Evaluation, contestant: "Contestant", reporter: Reporter
) -> Evaluation:
    """Adds the results of the same episodes against each of the world's `yardsticks`."""
    config, summary = contestant.config, dict(tested.summary)
    kind = config.kind
    for script, changes in kind.yardsticks.items() if isinstance(kind, ContestKind) else ():
        played = tested
        if any(getattr(config.env, key) != value for key, value in changes.items()):
            with closing(contestant.world(**changes)) as world:
                policy = contestant.policy_for(world)
                played = contestant.play(world, policy, len(tested.episodes), reporter)
        summary |= {against_script(script, each).name: played.summary[each] for each in RESULTS}
    return replace(tested, summary=summary)
