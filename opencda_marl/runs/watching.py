"""One test episode, as a replay or as a table."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opencda_marl.config import Config
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError
from opencda_marl.evaluation.evaluator import Evaluation
from opencda_marl.runs.request import Request
from opencda_marl.runs.traffic.outputs import trajectories_in
from opencda_marl.runs.traffic.refusals import require_observed_weights, require_own_cars
from opencda_marl.runs.traffic.tape import Tape
from opencda_marl.storage.folders import write_new
from opencda_marl.worlds import DEFAULT_WORLD

if TYPE_CHECKING:
    import pandas as pd

    from opencda_marl.runs.testing import Contestant


def require_replayable(config: Config) -> None:
    if config.kind.recording is None:
        raise InputError(
            "replays are of the built-in worlds and of a WorldKind with a `recording` method, and "
            f"this is {config.env.name}"
        )


def watch(
    request: Request,
    episode: int | None = None,
    crash: int | None = None,
    *,
    gif: bool = False,
    out: Path | None = None,
) -> Path:
    """`crash` counts those of the test, or of the `episode` if one is given.

    The file goes under `out`, or else under the request's.
    """
    config = request.config
    require_replayable(config)
    assert config.kind.recording is not None
    if crash is not None:
        require_own_cars(config, "crashes")
    from opencda_marl.evaluation.replay import as_gif, as_page, caption_of, play

    contestant, tape, found = _contestant(request), Tape(), None
    if crash is not None and episode is None:
        found = _chosen(
            _tested(contestant, tape, config.evaluation.episodes).crashes, crash, "this test"
        )
        episode = found["episode"]
    elif episode is not None:
        _tape_up_to(episode, contestant, tape)
    episode = episode or 0
    with closing(contestant.world(episodes=1)) as world:
        world.first_episode = episode
        recording = config.kind.recording(world.unwrapped)
        policy = contestant.policy_for(world, partial(tape.playing, episode=episode))
        play(recording, world, policy, contestant.test_seed)
    if crash is not None and recording.episode is not None:
        recording.open_at(
            (found or _chosen(recording.episode.crashes, crash, "this episode"))["tick"]
        )
    ending = "" if crash is None else f"-crash-{crash}"
    stem = (out or request.out) / "replays" / f"{config.name}-{episode}{ending}"
    if gif:
        return write_new(stem, {".gif": as_gif(recording)})[0]
    caption = caption_of(episode, config.evaluation.seed, contestant.source, config.env.scenario)
    return write_new(stem, {".html": as_page(recording, config.name, caption)})[0]


def trajectories(request: Request, episode: int) -> "pd.DataFrame":
    require_own_cars(request.config, "trajectories")
    _tape_up_to(episode, contestant := _contestant(request), tape := Tape())
    with closing(contestant.world(episodes=1)) as world:
        world.first_episode = episode
        policy = contestant.policy_for(world, partial(tape.playing, episode=episode))

        def play() -> None:
            step = world.step(policy.act(world.reset(contestant.test_seed)))
            while not step.episodes:
                step = world.step(policy.act(step.view))

        return trajectories_in(world, play)


def _contestant(request: Request) -> "Contestant":
    from opencda_marl.runs.testing import Contestant

    require_observed_weights((contestant := Contestant(request)).configs)
    return contestant


def _tested(contestant: "Contestant", tape: Tape, episodes: int) -> Evaluation:
    """The first episodes of the test, among as many worlds as the whole test has."""
    with closing(contestant.world()) as world:
        return contestant.play(
            world, contestant.policy_for(world, tape.recording), episodes, Reporter()
        )


def _tape_up_to(episode: int, contestant: "Contestant", tape: Tape) -> None:
    episodes = contestant.config.evaluation.episodes
    is_learned = any(config.driver is None for config in contestant.configs)
    if is_learned and episodes > max(episode, 1) and contestant.config.env.name == DEFAULT_WORLD:
        _tested(contestant, tape, episode + 1)


def _chosen(crashes: Sequence[Mapping[str, Any]] | None, crash: int, of: str) -> Mapping[str, Any]:
    if not crashes:
        raise InputError(f"no car crashed in {of}")
    if crash >= len(crashes):
        raise InputError(f"there is no crash {crash}: those of {of} are 0 to {len(crashes) - 1}")
    return crashes[crash]
