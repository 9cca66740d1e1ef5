"""The one evaluator, for learners and rule-based drivers alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from opencda_marl.contracts.world import Episode, Policy, World, summarise


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, float | None]
    episodes: list[Episode]

    @property
    def scenario(self) -> dict[str, Any]:
        """The episodes' settings; one that varied among them reads like `300.0|400.0`."""
        scenario = {}
        for key in self.episodes[0].scenario:
            values = sorted({episode.scenario[key] for episode in self.episodes})
            scenario[key] = values[0] if len(values) == 1 else "|".join(map(str, values))
        return scenario

    @property
    def crashes(self) -> list[dict[str, Any]] | None:
        """In order of episode and time; None in a world that does not list them."""
        if self.episodes[0].crashes is None:
            return None
        return [
            {"episode": each.index, **row} for each in self.episodes for row in each.crashes or ()
        ]


def evaluate(
    world: World,
    policy: Policy,
    episodes: int,
    seed: int,
    on_progress: Callable[[int, int], None] = lambda done, wanted: None,
) -> Evaluation:
    """Play the first `episodes` episodes of a seed.

    Episodes are chosen by index, not by which end first: that would favour the short ones.
    """
    finished: list[Episode] = []
    view = world.reset(seed)
    while len(finished) < episodes:
        step = world.step(policy.act(view))
        view = step.view
        finished += [replace(each, seed=seed) for each in step.episodes if each.index < episodes]
        on_progress(len(finished), episodes)
    finished.sort(key=lambda episode: episode.index)
    return Evaluation({"episodes": episodes, **summarise(world.spec, finished)}, finished)
