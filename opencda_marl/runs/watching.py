"""Writing the replay of one test episode."""

from contextlib import closing
from pathlib import Path

from opencda_marl.config import Config
from opencda_marl.errors import InputError
from opencda_marl.runs.request import Request
from opencda_marl.storage.folders import write_new


def require_replayable(config: Config) -> None:
    if config.kind.recording is None:
        raise InputError(
            "replays are of the built-in worlds and of a WorldKind with a `recording` method, and "
            f"this is {config.env.name}"
        )


def watch(
    request: Request, episode: int = 0, *, gif: bool = False, out: Path | None = None
) -> Path:
    """The file goes under `out`, or else under the request's."""
    config = request.config
    require_replayable(config)
    assert config.kind.recording is not None
    from opencda_marl.evaluation.replay import as_gif, as_page, caption_of, play
    from opencda_marl.runs.testing import Contestant

    contestant = Contestant(request)
    with closing(contestant.world(episodes=1)) as world:
        world.first_episode = episode
        recording = config.kind.recording(world.unwrapped)
        play(recording, world, contestant.policy_for(world), contestant.test_seed)
    stem = (out or request.out) / "replays" / f"{config.name}-{episode}"
    if gif:
        return write_new(stem, {".gif": as_gif(recording)})[0]
    caption = caption_of(episode, config.evaluation.seed, contestant.source, config.env.scenario)
    return write_new(stem, {".html": as_page(recording, config.name, caption)})[0]
