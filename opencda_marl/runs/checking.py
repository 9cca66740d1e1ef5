"""Checks that a world and an algorithm keep the contracts that the trainer relies on."""

import copy
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from opencda_marl.config import Config
from opencda_marl.config.stages import stage_configs
from opencda_marl.config.stored import code_named_in
from opencda_marl.contracts.drivers import random_policy
from opencda_marl.contracts.world import Step, View, World, summarise
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.algorithms.batched import BatchedAlgorithm
from opencda_marl.core.marl.algorithms.brief import with_short_warmup
from opencda_marl.core.marl.algorithms.fingerprints import fingerprints
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.seeding import seeded_torch
from opencda_marl.errors import InputError, RunError
from opencda_marl.runs.traffic.outputs import road_findings
from opencda_marl.runs.worlds import open_world
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.support.global_seed import global_seed
from opencda_marl.support.plugins import describe_failure

WORLDS = 2
COMPARED_STEPS = 50
MAX_STEPS = 20_000
MAX_TIMESTEPS = 50_000
UPDATES = 3

Attribute = tuple[int, str]  # the index of a team, and the name of an attribute of its learner
Fingerprints = dict[Attribute, bytes]

log = logging.getLogger(__name__)


class ContractError(InputError):
    """A user's world or algorithm breaks a contract."""


def findings(config: Config) -> Iterator[str]:
    """Yields each thing that `check` finds in order, and raises at the first that is not."""
    for stage in stage_configs(config):
        yield f"the stage '{stage.name}', of {stage.training.total_timesteps:,} timesteps"
    if config.kind.resources.needs_trial or code_named_in(config.plain()):
        yield from check_contracts(config)
    yield from road_findings(config)


def check_contracts(config: Config) -> Iterator[str]:
    """Yield each contract once it is seen to hold. The first that does not raises."""
    manager = MARLManager(with_short_warmup(config))
    untrained = _fingerprints(manager)
    with ExitStack() as stack:
        alone = config.kind.resources.has_one_copy
        env = config.env.model_copy(update={"num_worlds": 1 if alone else WORLDS})
        code = code_named_in(config.plain())
        world = twin = stack.enter_context(closing(open_world(env, plugins=code)))
        if not alone:
            twin = stack.enter_context(closing(open_world(env, plugins=code)))
        name, algorithm = config.env.name, config.MARL.algorithm
        checks: dict[str, Callable[[], None]] = {
            f"{name} keeps track of its agents and ends its episodes": lambda: _check_lives(world),
            f"{name} repeats itself for a seed": lambda: _check_seeding(world, twin),
            f"{name} carries on from a saved state": lambda: _check_world_state(world, twin),
            f"{algorithm} acts within bounds and updates": lambda: _check_learning(manager, world),
            f"{algorithm} acts alike after saving and loading, and keeps its state": lambda: (
                _check_saving(manager, world, untrained)
            ),
        }
        for contract, check in checks.items():
            try:
                check()
            except Exception as error:  # whatever a user's code raises is a finding
                ours = isinstance(error, InputError | RunError)
                cause = error if ours else describe_failure(error)
                raise ContractError(f"failed: {contract}: {cause}") from error
            yield contract


def _require(holds: bool | np.bool_, problem: str) -> None:
    if not holds:
        raise ContractError(problem)


def _random_steps(world: World, view: View, steps: int) -> Iterator[tuple[View, Step]]:
    policy = random_policy(world.spec, 0)
    for _ in range(steps):
        step = world.step(policy.act(view))
        yield view, step
        view = step.view


def _trace(world: World, view: View) -> list[bytes]:
    return [
        np.asarray(values, np.float64).tobytes()
        for seen, step in _random_steps(world, view, COMPARED_STEPS)
        for values in (step.reward, *map(seen.feature, world.spec.default_features))
    ]


def _check_lives(world: World) -> None:
    ended: set[int] = set()
    indices: list[int] = []
    for view, step in _random_steps(world, world.reset(0), MAX_STEPS):
        ids = view.agent_ids
        _require(len(set(ids.tolist())) == len(ids), "two live agents have one id")
        _require(np.array_equal(step.final_view.agent_ids, ids), "final_view has other agents")
        _require((step.ticks >= 1).all(), "a step lasted no ticks")
        over, following = step.terminated | step.truncated, set(step.view.agent_ids.tolist())
        ended.update(ids[over].tolist())
        _require(not ended & following, "an id was used again after its agent's life had ended")
        staying = set(ids[~over].tolist()) <= following
        _require(staying, "an agent left without being terminated or truncated")
        for episode in step.episodes:
            summarise(world.spec, [episode])
            _require(episode.index not in indices, f"episode {episode.index} ended twice")
            indices.append(episode.index)
        if set(range(WORLDS + 1)) <= set(indices):
            return
    raise ContractError(f"episodes 0 to {WORLDS} did not all end within {MAX_STEPS:,} steps")


def _check_seeding(world: World, twin: World) -> None:
    same = _trace(world, world.reset(1)) == _trace(twin, twin.reset(1))
    _require(same, "the same seed and actions gave other observations or rewards")


def _check_world_state(world: World, twin: World) -> None:
    *_, (_, step) = _random_steps(world, world.reset(2), COMPARED_STEPS)
    twin.reset(3)
    restored = _trace(twin, twin.load_state_dict(_copied(world.state_dict())))
    if world.resumes_exactly:
        same = restored == _trace(world, step.view)
        _require(same, "it went another way; if it cannot be saved, set resumes_exactly = False")


def _copied(state: dict) -> dict:
    """Copies a state through a file, so that it fails if a checkpoint could not hold it."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "state.pth")
        Checkpoint(Config().plain(), {}, 0, 0, 0, trainer=state).write(path)
        return Checkpoint.read(path).trainer or {}


def _check_learning(manager: MARLManager, world: World) -> None:
    _train(manager, world)
    reported = manager.algorithm.updates > 0
    _require(reported, f"update() reported nothing in {MAX_TIMESTEPS:,} timesteps")
    for learner in _learners(manager):
        learner.end_episode()


def _train(manager: MARLManager, world: World) -> None:
    algorithm, view = manager.algorithm, world.reset(4)
    last_updates = [(learner, learner.updates + UPDATES) for learner in _learners(manager)]
    last_timestep = algorithm.timesteps + MAX_TIMESTEPS
    for _ in range(MAX_TIMESTEPS):
        decision = manager.explore(view)
        if not world.spec.teams:  # the world itself checks each team's
            world.spec.action.checked(decision.world_actions, len(view.agent_ids))
        step = world.step(decision.world_actions)
        manager.record(decision, step)
        view = step.view
        list(manager.learn())
        learnt = all(learner.updates >= last for learner, last in last_updates)
        if learnt or algorithm.timesteps >= last_timestep:
            return


def _reloaded(manager: MARLManager, seed: int) -> MARLManager:
    loaded = MARLManager(manager.config.with_training(seed=seed))
    with TemporaryDirectory() as folder:
        Checkpoint.of(manager.algorithm).write(path := Path(folder, "checkpoint.pth"))
        Checkpoint.read(path).restore(loaded.algorithm)
    return loaded


def _check_saving(manager: MARLManager, world: World, untrained: Fingerprints) -> None:
    changed = _differing(_fingerprints(manager), untrained)
    loaded = _reloaded(manager, manager.config.training.seed ^ 1)
    for view, _ in _random_steps(world, world.reset(5), COMPARED_STEPS):
        same = np.allclose(manager.act(view), loaded.act(view))
        _require(same, "a loaded copy chose other actions without exploring")
    _check_resuming(manager, world, changed)


def _check_resuming(manager: MARLManager, world: World, changed: set[Attribute]) -> None:
    """An unsaved attribute may not matter, so both copies train on to see whether they part."""
    before = _fingerprints(manager)
    manager.update()
    trained = _fingerprints(manager)
    loaded = _reloaded(manager, manager.config.training.seed)
    lost = changed & _differing(trained, _fingerprints(loaded))
    if not isinstance(_learners(manager)[0], BatchedAlgorithm):
        # Its `save` goes into every checkpoint, so it may well leave a replay memory out.
        experience = lost - _differing(trained, before)
        for team, name in experience:
            kept = copy.deepcopy(getattr(_learners(manager)[team], name))
            setattr(_learners(loaded)[team], name, kept)
        if experience:
            log.warning("a resumed run starts without %s, which is not saved", _named(experience))
        lost -= experience
    if not lost:
        return
    for each in (manager, loaded):
        with global_seed(0), seeded_torch(0, each.algorithm.device):
            _train(each, world)
    apart = changed & _differing(_fingerprints(manager), _fingerprints(loaded))
    remedy = "write it in save(path), and read it in load(path)"
    _require(not apart, f"a resume would lose {_named(lost & apart or lost)}; {remedy}")


def _learners(manager: MARLManager) -> list[BaseAlgorithm]:
    return [team.algorithm for team in manager.teams.values()]


def _fingerprints(manager: MARLManager) -> Fingerprints:
    return {
        (team, name): digest
        for team, learner in enumerate(_learners(manager))
        for name, digest in fingerprints(learner).items()
    }


def _differing(these: Fingerprints, those: Fingerprints) -> set[Attribute]:
    return {attribute for attribute, digest in these.items() if digest != those.get(attribute)}


def _named(attributes: Iterable[Attribute]) -> str:
    return ", ".join(sorted({f"self.{name}" for _, name in attributes}))
