"""Every config key, with its default, range and meaning."""

from collections.abc import Mapping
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
from opencda_marl.contracts.settings import (
    AnyCase,
    Count,
    File,
    Number,
    PositiveCount,
    Section,
    Share,
    keyword,
)
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.envs import (
    EnvConfig,
    StagesConfig,
    default_env,
    kind_of,
    world_spec,
)
from opencda_marl.errors import ConfigError
from opencda_marl.support.plugins import is_reference, load_plugin
from opencda_marl.support.run_paths import Roots, RunPaths

Seed = Annotated[Count, Field(lt=2**63)]
Episodes = Annotated[PositiveCount, Field(le=100_000)]


class MARLConfig(Section):
    algorithm: str = Field("td3", description=f"{', '.join(SECTIONS)} or `file.py:Class`")
    state_dim: PositiveCount | None = Field(None, description="Checked against the features")
    action_dim: PositiveCount | None = Field(None, description="Checked against the world")
    training: bool = Field(True, description="False only evaluates the best checkpoint")
    td3: TD3Config = TD3Config()
    sac: SACConfig = SACConfig()
    dqn: DQNConfig = DQNConfig()
    q_learning: QLearningConfig = QLearningConfig()
    mappo: MAPPOConfig = MAPPOConfig()
    custom: dict[str, Any] = Field({}, description="The settings of a `file.py:Class` algorithm")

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
        """This imports a user's algorithm."""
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
    stop: bool = Field(False, description="End training on convergence")
    window: PositiveCount = Field(10, ge=2, le=10_000, description="Episodes looked at")
    min_episodes: Count = Field(20, description="Episodes before the first check")
    reward_cv: Number = Field(0.15, gt=0, description="Largest variation of the mean return")
    success_cv: Number = Field(0.2, gt=0, description="Largest variation of the success rate")
    min_success_rate: Share = Field(0.9, description="Steady but below this is not converged")


class TrainingConfig(Section):
    total_timesteps: PositiveCount = Field(1_000_000, description="The budget, in agent decisions")
    total_episodes: PositiveCount | None = Field(
        None, description="A budget in finished episodes, in place of `total_timesteps`"
    )
    eval_freq: Count = Field(100_000, description="Timesteps between validations; 0: at the end")
    checkpoint_freq: Count = Field(200_000, description="Timesteps between saves; 0: at the end")
    checkpoint_episodes: Count = Field(0, description="Also save every this many episodes")
    load_checkpoint: File = Field(None, description="The same as `--checkpoint`")
    metrics_episodes: PositiveCount = Field(
        1, le=100_000, description="Episodes between writes of `episodes.csv`"
    )
    reward_window: PositiveCount = Field(
        10, le=10_000, description="Episodes in the moving average of reward"
    )
    keep_checkpoints: PositiveCount = Field(3, description="`episode_XXXX.pth` files kept")
    seed: Seed = Field(0, description="Of the weights, traffic, exploration and sampling")
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$"), AnyCase] = Field(
        "auto", description="`auto`, `cpu`, `cuda` or `cuda:N`"
    )
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = Field(
        "auto", description="Of updates; `auto` uses bfloat16 where it is faster"
    )
    mix: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] = Field(
        {}, description="`env` values drawn anew for each training episode"
    )
    self_play: SelfPlayConfig = SelfPlayConfig()
    convergence: ConvergenceConfig = ConvergenceConfig()

    def progress(self, timesteps: int, episodes: int) -> float:
        """The share of the budget that is spent."""
        if self.total_episodes is not None:
            return min(1.0, episodes / self.total_episodes)
        return min(1.0, timesteps / self.total_timesteps)


class EvaluationConfig(Section):
    episodes: Episodes = Field(100, description="Test episodes, for the reported result")
    validation_episodes: Episodes = Field(16, description="Other episodes, to pick the best")
    seed: Seed = Field(0, description="Of both; they never coincide with training's episodes")


class TensorBoardConfig(Section):
    enabled: bool = Field(True, description="Write events to `runs/RUN`")


def _stays_under_out(folder: str) -> str:
    if not folder.strip() or "\0" in folder or ".." in PureWindowsPath(folder).parts:
        raise ValueError("must be a folder under --out, or an absolute path, with no '..'")
    return folder


Folder = Annotated[str, AfterValidator(_stays_under_out)]


class FoldersConfig(Section):
    checkpoints: Folder = Field(Roots().checkpoints, description="Holds each run's checkpoints")
    metrics: Folder = Field(Roots().metrics, description="Holds each run's CSV files")
    tensorboard: Folder = Field(Roots().tensorboard, description="Holds each run's events")


class LoggingConfig(Section):
    level: Annotated[Literal["debug", "info", "warning", "error", "critical"], AnyCase] = Field(
        "info", description="`debug` adds the debug log; `warning` and above hide the progress"
    )


class WandbConfig(Section):
    enabled: bool = Field(False, description="Send the config and curves to Weights & Biases")
    mode: Annotated[Literal["online", "offline"] | None, AnyCase] = Field(
        None, description="`online` or `offline`; null leaves it to `WANDB_MODE`"
    )
    project: str = Field("opencda-marl", description="Its project")
    entity: str | None = Field(None, description="Its user or team")
    group: str | None = Field(None, description="Its group of runs")
    tags: tuple[str, ...] = Field((), description="Its tags")


class Config(Section):
    name: str = Field("run", description="The run's name; by default the file's stem")
    description: Annotated[str, BeforeValidator(lambda text: text or "")] = Field(
        "", description="Shown by `list`"
    )
    driver: Annotated[str | None, AnyCase] = Field(
        None, description="Evaluate this rule-based driver in place of a learner"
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

    def inheriting(self, trained_env: Mapping[str, Any]) -> "Config":
        """With what weights bring from the `env` that they learnt in, such as what agents see."""
        brought = trained_env.keys() & self.kind.inherited_keys
        return self.with_env(**{key: trained_env[key] for key in brought})

    def with_default_features(self, spec: WorldSpec | None = None) -> "Config":
        """A copy with the features spelt out, so that it does not depend on today's defaults."""
        marl = self.MARL.with_settings(self.MARL.settings.resolved(spec or world_spec(self.env)))
        return self.model_copy(update={"MARL": marl})

    def plain(self) -> dict[str, Any]:
        """As JSON types, without other algorithms' sections; `load_config` reads it back."""
        unused = {*SECTIONS, "custom"} - {self.MARL.section}
        return self.model_dump(mode="json", exclude={"MARL": unused})
