"""Scoring a checkpoint or a driver on the test episodes."""

from contextlib import closing

from opencda_marl.config.schema import MARLConfig
from opencda_marl.config.stored import adopt
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.frozen import open_world
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.core.progress import Reporter
from opencda_marl.core.seeding import Stream, derive_seed
from opencda_marl.core.world import Policy, World
from opencda_marl.envs import make_driver
from opencda_marl.envs.battle.config import BattleConfig
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.run.folders import locked
from opencda_marl.run.request import Request, Result

MAX_EVALUATION_WORLDS = 50
MAX_BATTLES, MAX_BATTALIONS = 250, 4000


def evaluate_only(request: Request, reporter: Reporter) -> Result:
    if request.resume or request.fresh:
        raise InputError("--resume and --fresh are for training, and this config only evaluates")
    config, checkpoint = request.config, None
    if config.driver is not None:
        if request.checkpoint is not None:
            raise InputError(f"the {config.driver} driver takes no --checkpoint")
        policy = make_driver(config.driver, config.env, config.evaluation.seed)
    else:
        best = request.paths.best
        if request.checkpoint is None and not best.exists():
            raise CheckpointError(
                f"there is no {best} to evaluate; train this run first, or give a --checkpoint"
            )
        checkpoint = Checkpoint.read(request.checkpoint) if request.checkpoint else _best(request)
        policy = trained_policy(checkpoint, request)
    world = evaluation_world(request, config.evaluation.episodes)
    with closing(world), locked(request.paths):
        return _test(request, world, policy, checkpoint, reporter)


def score_best(request: Request, reporter: Reporter) -> Result:
    """From the file, as a later evaluation would, so that both give the same figures."""
    checkpoint = _best(request)
    with closing(evaluation_world(request, request.config.evaluation.episodes)) as world:
        return _test(request, world, trained_policy(checkpoint, request), checkpoint, reporter)


def _best(request: Request) -> Checkpoint:
    return CheckpointManager(request.config, request.out).read("best")


def trained_policy(checkpoint: Checkpoint, request: Request) -> MARLManager:
    """The network and features are the checkpoint's; features that the config names must agree."""
    config, settings = request.config, request.config.MARL.settings
    named = [key for key in ("features", "context_features") if getattr(settings, key, None)]
    checkpoint.require_same_inputs(config, tuple(named))
    checkpoint.require_same_world(config)
    marl = adopt({"MARL": checkpoint.config["MARL"]}, request.trusted_code, checkpoint.source)[
        "MARL"
    ]
    try:
        manager = MARLManager(config.model_copy(update={"MARL": MARLConfig.model_validate(marl)}))
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise CheckpointError(f"{checkpoint.source} does not fit this config: {cause}") from error
    checkpoint.restore(manager.algorithm, weights_only=True)
    return manager


def evaluation_world(request: Request, episodes: int) -> World:
    """As many worlds as play the episodes in even rounds, whatever number training uses."""
    env, most = request.config.env, MAX_EVALUATION_WORLDS
    if isinstance(env, BattleConfig):
        most = min(MAX_BATTLES, MAX_BATTALIONS // sum(env.sides))
    rounds = -(-episodes // most)
    env = env.model_copy(update={"num_worlds": -(-episodes // rounds)})
    return open_world(env, plugins=request.trusted_code)


def _test(
    request: Request,
    world: World,
    policy: Policy,
    checkpoint: Checkpoint | None,
    reporter: Reporter,
) -> Result:
    config = request.config
    episodes, seed = config.evaluation.episodes, derive_seed(config.evaluation.seed, Stream.TEST)
    reporter.testing(0, episodes)
    evaluation = evaluate(world, policy, episodes, seed, reporter.testing)
    tested = str(checkpoint.source if checkpoint else config.driver)
    timesteps, updates = (checkpoint.timesteps, checkpoint.updates) if checkpoint else (0, 0)
    label = "best" if checkpoint and checkpoint.source == request.paths.best else tested
    metrics = TrainingMetrics(config, request.out, world.spec)
    metrics.record_test(label, evaluation, timesteps, once=config.trains)
    return Result(
        config.name, "evaluate", timesteps, updates, tested, evaluation.scenario, evaluation.summary
    )
