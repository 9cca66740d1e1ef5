"""Scoring a checkpoint or a driver on the test episodes."""

from contextlib import closing

from opencda_marl.config import Config
from opencda_marl.config.schema import MARLConfig
from opencda_marl.config.stored import adopt, code_named_in
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.core.progress import Reporter
from opencda_marl.core.seeding import Stream, derive_seed
from opencda_marl.core.world import Policy, World
from opencda_marl.envs import make_driver, make_world
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.run.folders import locked
from opencda_marl.run.request import Request, Result

MAX_EVALUATION_WORLDS = 50


def evaluate_only(request: Request, reporter: Reporter) -> Result:
    if request.resume or request.fresh:
        raise InputError("--resume and --fresh are for training, and this config only evaluates")
    if request.config.driver is not None:
        if request.checkpoint is not None:
            raise InputError(f"the {request.config.driver} driver takes no --checkpoint")
        with locked(request.paths):
            return _test(request, make_driver(request.config.driver), None, reporter)
    best = request.paths.best
    if request.checkpoint is None and not best.exists():
        raise CheckpointError(
            f"there is no {best} to evaluate; train this run first, or give a --checkpoint"
        )
    checkpoint = Checkpoint.read(request.checkpoint or best)
    policy = trained_policy(checkpoint, request)
    with locked(request.paths):
        return _test(request, policy, checkpoint, reporter)


def score_best(request: Request, reporter: Reporter) -> Result:
    """From the file, as a later evaluation would, so that both give the same figures."""
    checkpoint = Checkpoint.read(request.paths.best)
    return _test(request, trained_policy(checkpoint, request), checkpoint, reporter)


def trained_policy(checkpoint: Checkpoint, request: Request) -> MARLManager:
    """The network and features are the checkpoint's; features that the config names must agree."""
    config, settings = request.config, request.config.MARL.settings
    named = [key for key in ("features", "context_features") if getattr(settings, key, None)]
    checkpoint.require_same_inputs(config, tuple(named))
    allowed = [*code_named_in(config.plain()), *request.plugins]
    marl = adopt({"MARL": checkpoint.config["MARL"]}, allowed, checkpoint.source)["MARL"]
    try:
        manager = MARLManager(config.model_copy(update={"MARL": MARLConfig.model_validate(marl)}))
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise CheckpointError(f"{checkpoint.source} does not fit this config: {cause}") from error
    checkpoint.restore(manager.algorithm, weights_only=True)
    return manager


def evaluation_world(config: Config, episodes: int) -> World:
    """As many worlds as play the episodes in even rounds, whatever number training uses."""
    rounds = -(-episodes // MAX_EVALUATION_WORLDS)
    return make_world(config.env.model_copy(update={"num_worlds": -(-episodes // rounds)}))


def _test(
    request: Request, policy: Policy, checkpoint: Checkpoint | None, reporter: Reporter
) -> Result:
    config = request.config
    episodes, seed = config.evaluation.episodes, derive_seed(config.evaluation.seed, Stream.TEST)
    reporter.testing(0, episodes)
    with closing(evaluation_world(config, episodes)) as world:
        evaluation = evaluate(world, policy, episodes, seed, reporter.testing)
    tested = str(checkpoint.source if checkpoint else config.driver)
    timesteps, updates = (checkpoint.timesteps, checkpoint.updates) if checkpoint else (0, 0)
    label = "best" if checkpoint and checkpoint.source == request.paths.best else tested
    TrainingMetrics(config, request.out).record_test(label, evaluation, timesteps)
    return Result(
        config.name, "evaluate", timesteps, updates, tested, evaluation.scenario, evaluation.summary
    )
