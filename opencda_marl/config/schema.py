"""Every config key, with its default, range and meaning."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from opencda_marl.config.algorithms import (
    SECTIONS,
    AlgorithmConfig,
    DQNConfig,
    MAPPOConfig,
    QLearningConfig,
    SACConfig,
    TD3Config,
)
from opencda_marl.contracts.kind import WorldKind
from opencda_marl.contracts.sections import SelfPlayConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.errors import ConfigError
from opencda_marl.support.plugins import is_reference, load_plugin
from opencda_marl.support.run_paths import Roots, RunPaths
from opencda_marl.support.settings import (
    AnyCase,
    Count,
    File,
    KeywordOrCode,
    Number,
    PositiveCount,
    Section,
    Share,
    keyword,
)
from opencda_marl.worlds import EnvConfig, StagesConfig, default_env, kind_of, world_spec

Episodes = Annotated[PositiveCount, Field(le=100_000)]


class MARLConfig(Section):
    algorithm: str = Field(
        "td3",
        description="The learning algorithm: `td3`, `sac`, `dqn`, `q_learning`, `mappo`, or "
        "`file.py:Class` for your own.",
    )
    state_dim: PositiveCount | None = Field(
        None,
        description="The number of inputs that you expect the algorithm's `features` to make. It "
        "sets nothing: a wrong number is an error, and null skips the check.",
    )
    action_dim: PositiveCount | None = Field(
        None,
        description="The number of entries that you expect an action to have. It sets nothing: a "
        "wrong number is an error, and null skips the check.",
    )
    training: bool = Field(
        True,
        description="Whether to train. If false, the command only tests the run's best "
        "checkpoint, or the one given with `--checkpoint`.",
    )
    td3: TD3Config = TD3Config()
    sac: SACConfig = SACConfig()
    dqn: DQNConfig = DQNConfig()
    q_learning: QLearningConfig = QLearningConfig()
    mappo: MAPPOConfig = MAPPOConfig()
    custom: dict[str, Any] = Field(
        {},
        description="The settings of your own algorithm, used when `algorithm` is `file.py:Class`.",
    )

    @field_validator("algorithm")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if is_reference(name):
            return name.strip()
        if keyword(name) not in SECTIONS:
            raise ValueError(f"must be {', '.join(SECTIONS)} or file.py:Class")
        return keyword(name)

    @property
    def section(self) -> str:
        """The key under which the chosen algorithm's settings stand."""
        return self.algorithm if self.algorithm in SECTIONS else "custom"

    @property
    def settings_class(self) -> type[AlgorithmConfig]:
        """For a user's own algorithm, this imports its file."""
        if self.algorithm in SECTIONS:
            return SECTIONS[self.algorithm]
        declared = getattr(load_plugin(self.algorithm), "Settings", None)
        if not (isinstance(declared, type) and issubclass(declared, AlgorithmConfig)):
            raise ConfigError(
                f"{self.algorithm} must subclass BaseAlgorithm, and its Settings AlgorithmConfig"
            )
        return declared

    @property
    def settings(self) -> AlgorithmConfig:
        return self.settings_class.model_validate(getattr(self, self.section))

    def with_settings(self, settings: AlgorithmConfig) -> "MARLConfig":
        stored = settings.model_dump(mode="json") if self.section == "custom" else settings
        return self.model_copy(update={self.section: stored})


class ConvergenceConfig(Section):
    stop: bool = Field(
        False,
        description="Whether training ends as soon as it has converged, even with budget left.",
    )
    window: PositiveCount = Field(
        10,
        ge=2,
        le=10_000,
        description="The number of most recent training episodes on which convergence is judged.",
    )
    min_episodes: Count = Field(
        20,
        description="The number of episodes that must finish before training can count as "
        "converged.",
    )
    reward_cv: Number = Field(
        0.15,
        gt=0,
        description="The limit on the coefficient of variation (standard deviation over absolute "
        "mean) of the episodes' mean returns in the window.",
    )
    success_cv: Number = Field(
        0.2,
        gt=0,
        description="The limit on the coefficient of variation of the episodes' success rates in "
        "the window. In a battle, success is a win.",
    )
    min_success_rate: Share = Field(
        0.9, description="The lowest mean success rate over the window that counts as converged."
    )


class TrainingConfig(Section):
    total_timesteps: PositiveCount = Field(
        1_000_000,
        description="The training budget in timesteps. A timestep is one decision by one agent.",
    )
    total_episodes: PositiveCount | None = Field(
        None,
        description="The training budget in finished episodes. If set, it replaces "
        "`total_timesteps`.",
    )
    eval_freq: Count = Field(
        100_000,
        description="The number of timesteps between validations, which pick the best checkpoint. "
        "With 0, the only validation is at the end of training.",
    )
    checkpoint_freq: Count = Field(
        200_000,
        description="The number of timesteps between saved checkpoints; 0 turns these saves off. "
        "A checkpoint is always saved at the end of training.",
    )
    checkpoint_episodes: Count = Field(
        0,
        description="The number of finished episodes between extra saved checkpoints; 0 turns "
        "these saves off.",
    )
    load_checkpoint: File = Field(
        None,
        description="A checkpoint file whose weights are trained further or tested. The "
        "`--checkpoint` option does the same, and takes precedence.",
    )
    metrics_episodes: PositiveCount = Field(
        1,
        le=100_000,
        description="The number of finished episodes that are collected before their rows are "
        "written to `episodes.csv`. Every episode still gets a row.",
    )
    reward_window: PositiveCount = Field(
        10,
        le=10_000,
        description="The number of episodes in the moving average of total reward, which is "
        "logged as `Learning/reward_moving_avg`.",
    )
    keep_checkpoints: PositiveCount = Field(
        3,
        description="The number of most recent `episode_XXXX.pth` files to keep. Older ones are "
        "deleted.",
    )
    seed: Count = Field(
        0,
        description="The random seed for the initial weights, the training episodes, exploration "
        "and the sampling of minibatches.",
    )
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$"), AnyCase] = Field(
        "auto",
        description="The device that holds the networks: `cpu`, `cuda`, `cuda:N`, or `auto`, "
        "which is the CPU unless a short trial on a GPU works and is clearly faster.",
    )
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = Field(
        "auto",
        description="The number format of network updates: `float32`, `bfloat16` or `auto`. "
        "`auto` picks bfloat16 only for 100,000 parameters or more on a CPU with AVX-512 "
        "BF16.",
    )
    mix: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] = Field(
        {},
        description="Lists of values for `env` keys, from which each training episode draws its "
        "own, as in `rate_vph: [200, 400]`. The intersection can mix `rate_vph`, "
        "`lane_choice`, `vary_vehicles`, `automated_share`, `v2x`, `hazards`, `map`, `lanes` and "
        "`approach_m`, and either wargame can mix `red`.",
    )
    self_play: SelfPlayConfig = SelfPlayConfig()
    convergence: ConvergenceConfig = ConvergenceConfig()

    def progress(self, timesteps: int, episodes: int) -> float:
        """The share of the budget that is spent."""
        if self.total_episodes is not None:
            return min(1.0, episodes / self.total_episodes)
        return min(1.0, timesteps / self.total_timesteps)


class EvaluationConfig(Section):
    episodes: Episodes = Field(
        100, description="The number of test episodes, which give the reported result."
    )
    validation_episodes: Episodes = Field(
        16, description="The number of episodes in each validation during training."
    )
    validate_on_mix: bool = Field(
        False,
        description="Whether validation draws its episodes from `training.mix`. Harder traffic "
        "tells good checkpoints apart where all of them would succeed in `env` itself.",
    )
    prefer_later: Number = Field(
        0.0,
        ge=0,
        description="How much lower a later checkpoint may score and still become the best, in "
        "the units of the success metric. It is multiplied by the share of that checkpoint's "
        "timesteps that came after the best one.",
    )
    seed: Count = Field(
        0,
        description="The random seed for the test and validation episodes. These differ from the "
        "training episodes even if this equals `training.seed`.",
    )


class TensorBoardConfig(Section):
    enabled: bool = Field(
        True,
        description="Whether to write TensorBoard event files, which go under "
        "`folders.tensorboard`.",
    )


def _stays_under_out(folder: str) -> str:
    if not folder.strip() or "\0" in folder or ".." in PureWindowsPath(folder).parts:
        raise ValueError("must be a folder under --out, or an absolute path, with no '..'")
    return folder


Folder = Annotated[str, AfterValidator(_stays_under_out)]


class FoldersConfig(Section):
    checkpoints: Folder = Field(
        Roots().checkpoints, description="The folder that holds each run's checkpoints."
    )
    metrics: Folder = Field(
        Roots().metrics,
        description="The folder that holds each run's metrics, such as `episodes.csv`.",
    )
    tensorboard: Folder = Field(
        Roots().tensorboard, description="The folder that holds each run's TensorBoard event files."
    )


class LoggingConfig(Section):
    level: Annotated[Literal["debug", "info", "warning", "error", "critical"], AnyCase] = Field(
        "info",
        description="How much a run prints. `info` shows the progress display, `debug` adds debug "
        "messages, and `warning`, `error` and `critical` hide the progress display.",
    )


class WandbConfig(Section):
    enabled: bool = Field(
        False, description="Whether to send the config and the training curves to Weights & Biases."
    )
    mode: Annotated[Literal["online", "offline"] | None, AnyCase] = Field(
        None,
        description="Whether to upload during the run (`online`) or only write local files "
        "(`offline`). Null leaves the choice to the `WANDB_MODE` environment variable.",
    )
    project: str = Field(
        "opencda-marl", description="The Weights & Biases project that the run is logged to."
    )
    entity: str | None = Field(
        None,
        description="The Weights & Biases user or team that owns the project; null means your "
        "account's default.",
    )
    group: str | None = Field(
        None,
        description="The Weights & Biases group that the run is listed in; null means no group.",
    )
    tags: tuple[str, ...] = Field((), description="The tags that the run gets in Weights & Biases.")


class Config(Section):
    name: str = Field(
        "run",
        coerce_numbers_to_str=True,
        description="The name of the run and of its output folders. If you leave it out, the run "
        "takes the name of its preset or config file.",
    )
    description: Annotated[str, BeforeValidator(lambda text: text or "")] = Field(
        "",
        description="A note on what the config is for. The `list` command shows the first line of "
        "each preset's note.",
    )
    driver: Annotated[str | None, KeywordOrCode] = Field(
        None,
        description="The name of a rule-based baseline to test in place of a learned policy, such "
        "as `traffic_light`, or your own as `file.py:name`. If set, nothing is trained.",
    )
    env: EnvConfig = default_env()
    MARL: MARLConfig = MARLConfig()
    training: TrainingConfig = TrainingConfig()
    stages: StagesConfig = StagesConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    tensorboard: TensorBoardConfig = TensorBoardConfig()
    wandb: WandbConfig = WandbConfig()
    folders: FoldersConfig = FoldersConfig()
    logging: LoggingConfig = LoggingConfig()

    @property
    def trains(self) -> bool:
        return self.driver is None and self.MARL.training

    @property
    def kind(self) -> WorldKind:
        return kind_of(self.env)

    def paths(self, out: str | Path) -> RunPaths:
        return RunPaths.under(Path(out), self.name, Roots(**self.folders.model_dump()))

    def with_env(self, **changes: Any) -> "Config":
        """A copy with other `env` values, which are not validated."""
        return self.model_copy(update={"env": self.env.model_copy(update=changes)})

    def with_training(self, **changes: Any) -> "Config":
        """A copy with other `training` values, which are not validated."""
        return self.model_copy(update={"training": self.training.model_copy(update=changes)})

    def with_default_features(self, spec: WorldSpec | None = None) -> "Config":
        """A copy with the features spelt out, so that it does not depend on today's defaults."""
        spec = spec or world_spec(self.env)
        if not self.MARL.training:  # a trained policy observes no further weights
            spec = replace(spec, weight_ranges={})
        marl = self.MARL.with_settings(self.MARL.settings.resolved(spec))
        return self.model_copy(update={"MARL": marl})

    def plain(self) -> dict[str, Any]:
        """As JSON types, without other algorithms' sections; `resolve` reads it back."""
        unused = {*SECTIONS, "custom"} - {self.MARL.section}
        return self.model_dump(mode="json", exclude={"MARL": unused})
