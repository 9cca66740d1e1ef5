"""Scoring a checkpoint or a driver on the test episodes."""

from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import Any

from opencda_marl.config import Config
from opencda_marl.contracts.contest import RESULTS, ContestKind, against_script
from opencda_marl.contracts.formats import grouped
from opencda_marl.contracts.kind import Mix
from opencda_marl.contracts.progress import Reporter
from opencda_marl.contracts.reports import Details
from opencda_marl.contracts.world import Policy, World
from opencda_marl.core.marl.hardware import on_one_thread
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.metrics import TrainingMetrics
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.evaluation.evaluator import Evaluation, evaluate
from opencda_marl.evaluation.rare_events import with_rare_intervals
from opencda_marl.evaluation.statistics import Estimates
from opencda_marl.evaluation.teams import with_returns_against_random
from opencda_marl.runs.naming import read_checkpoint
from opencda_marl.runs.request import Request, Result
from opencda_marl.runs.traffic.outputs import record_first_episode
from opencda_marl.runs.traffic.refusals import require_observed_weights, require_runnable
from opencda_marl.runs.traffic.second_policy import second_request, shared_road
from opencda_marl.runs.worlds import open_world, subordinates_for
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.folders import locked, require_writable
from opencda_marl.support.seeding import Stream, derive_seed
from opencda_marl.worlds import make_driver


def evaluate_only(request: Request, reporter: Reporter, *, save: bool = True) -> Result:
    """With `save`, the test is added to the run's CSV files."""
    if request.resume or request.fresh:
        raise InputError("--resume and --fresh are for training, and this config only evaluates")
    contestant = Contestant(request)
    if save:
        require_writable(request.paths.metrics)
    require_runnable(request)
    require_observed_weights(contestant.configs)
    with closing(contestant.world()) as world, locked(request.paths) if save else nullcontext():
        return _test(contestant, world, reporter, save)


def score_best(request: Request, reporter: Reporter) -> Result:
    """Tests the best checkpoint from its file, so that a later test gives the same figures."""
    contestant = Contestant(replace(request, checkpoint=request.paths.best))
    with closing(contestant.world()) as world:
        return _test(contestant, world, reporter, save=True)


class Contestant:
    """The driver or the checkpoint that a request means, loaded and checked."""

    def __init__(self, request: Request) -> None:
        self.request, self.config = request, request.config
        self.checkpoint: Checkpoint | None = None
        self.played: tuple[Evaluation, Estimates] | None = None  # if another process did its test
        if self.config.driver is None:
            self.checkpoint = request.loaded or read_checkpoint(request)
            if self.checkpoint is None:
                raise CheckpointError(
                    f"there is no {request.paths.best} to evaluate; train this run first, or give "
                    "a --checkpoint"
                )
            self.manager = MARLManager(self.config)
            self.checkpoint.restore(self.manager.algorithm, weights_only=True)
            self.manager.skip_critic_state()
        elif request.checkpoint is not None:
            raise InputError(f"the {self.config.driver} driver takes no --checkpoint")
        self.subordinates = subordinates_for(
            self.config.env, self.checkpoint or _holder_of_subordinates(request)
        )
        second = second_request(request)
        self._second = [] if second is None else [Contestant(second)]

    @property
    def _on_the_road(self) -> list["Contestant"]:
        return [self, *self._second]

    @property
    def source(self) -> str:
        if self.checkpoint is None:
            return self.config.kind.report.driver_label(str(self.config.driver))
        return str(self.checkpoint.source)

    @property
    def test_seed(self) -> int:
        return derive_seed(self.config.evaluation.seed, Stream.TEST)

    def world(self, episodes: int | None = None, **env_changes: Any) -> World:
        """A world sized for that many episodes, or by default for those of the test."""
        config = self.config.with_env(**env_changes)
        episodes = episodes or config.evaluation.episodes
        return evaluation_world(config, episodes, self.request.trusted_code, self.subordinates)

    def dry_run(self) -> None:
        """Raises what a test would raise before its first step, but contacts no server."""
        if (offline := self.config.kind.resources.offline) is not None:
            with closing(self.world(1, **offline)) as world:
                self.policy_for(world)

    def play(self, world: World, policy: Policy, episodes: int, reporter: Reporter) -> Evaluation:
        """Plays the first `episodes` of the test."""
        with on_one_thread(self.config.kind.resources.needs_every_core):
            return evaluate(world, policy, episodes, self.test_seed, reporter.testing)

    def details(self, evaluation: Evaluation) -> Details:
        """The world's own details. Its figures gain the crashes and the policy's cues."""
        report = self.config.kind.report
        found = report.details(evaluation.episodes, self.config.driver)
        listed = {} if (crashes := evaluation.crashes) is None else {"crashes": crashes}
        return replace(found, figures={**found.figures, **report.knowledge, **listed})

    @property
    def configs(self) -> list[Config]:
        """Its own, and that of any second policy on its road."""
        return [each.config for each in self._on_the_road]

    def policy_for(
        self, world: World, learned: Callable[[Policy], Policy] = lambda same: same
    ) -> Policy:
        """`learned` may wrap each learned policy."""
        policies = [
            make_driver(config.driver, config.env, config.evaluation.seed, world)
            if config.driver
            else learned(each.manager)
            for each, config in zip(self._on_the_road, self.configs, strict=True)
        ]
        return shared_road(world, self.configs, policies) if policies[1:] else policies[0]


def _holder_of_subordinates(request: Request) -> Checkpoint | None:
    """A driver gives its orders to the subordinates that its run has trained."""
    kind, path = request.config.kind, request.subordinates_file or request.paths.best
    if not (isinstance(kind, ContestKind) and kind.subordinates):
        return None
    return request.loaded or (Checkpoint.read(path) if path.exists() else None)


def evaluation_world(
    config: Config,
    episodes: int,
    plugins: Sequence[str] = (),
    subordinates: Checkpoint | None = None,
    mix: Mix | None = None,
    validation: bool = False,
) -> World:
    """A world with enough copies to play the episodes in as few equal rounds as possible."""
    rounds = -(-episodes // config.kind.resources.most_worlds)
    env = config.env.model_copy(update={"num_worlds": -(-episodes // rounds)})
    return open_world(
        env, mix=mix, plugins=plugins, subordinates=subordinates, validation=validation
    )


def _test(contestant: Contestant, world: World, reporter: Reporter, save: bool) -> Result:
    request, config, checkpoint = contestant.request, contestant.config, contestant.checkpoint
    episodes, policy = config.evaluation.episodes, contestant.policy_for(world)
    reporter.testing(0, episodes)
    evaluation = contestant.play(world, policy, episodes, reporter)
    if isinstance(policy, MARLManager):
        evaluation = with_returns_against_random(
            evaluation, world, policy.teams, contestant.test_seed, reporter.testing
        )
    record_first_episode(request, world, contestant.test_seed, reporter)
    tested, details = contestant.source, contestant.details(evaluation)
    evaluation = _with_scripted_opponents(evaluation, contestant, reporter)
    timesteps, updates = (checkpoint.timesteps, checkpoint.updates) if checkpoint else (0, 0)
    label = "best" if checkpoint and checkpoint.source == request.paths.best else tested
    if save:
        metrics = TrainingMetrics(config, request.out, world.spec)
        metrics.record_test(label, evaluation, timesteps, once=config.trains)
    if not config.kind.report.episodes.all_alike:  # repeats of one episode prove nothing more
        evaluation = with_rare_intervals(evaluation, world.spec)
    return Result(
        config.name,
        "evaluate",
        timesteps,
        updates,
        tested,
        evaluation.scenario,
        grouped(evaluation.summary) | dict(details.figures),
    )


def _with_scripted_opponents(
    tested: Evaluation, contestant: Contestant, reporter: Reporter
) -> Evaluation:
    """Adds the same episodes against each scripted opponent, since a weak one says little."""
    config, summary = contestant.config, dict(tested.summary)
    kind = config.kind
    for script, changes in kind.scripted_opponents.items() if isinstance(kind, ContestKind) else ():
        played = tested
        if any(getattr(config.env, key) != value for key, value in changes.items()):
            with closing(contestant.world(**changes)) as world:
                policy = contestant.policy_for(world)
                played = contestant.play(world, policy, len(tested.episodes), reporter)
        summary |= {against_script(script, each).name: played.summary[each] for each in RESULTS}
    return replace(tested, summary=summary)
