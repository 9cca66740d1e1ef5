"""Every config key, with its default, range and meaning."""

from typing import Annotated, Any, Literal

from pydantic import Field

from opencda_marl.config.algorithms import AlgorithmConfig, TD3Config
from opencda_marl.core.settings import AnyCase, Count, PositiveCount, Section, Share
from opencda_marl.core.spec import WorldSpec
from opencda_marl.envs import EnvConfig, world_spec

Seed = Annotated[Count, Field(lt=2**63)]
Episodes = Annotated[PositiveCount, Field(le=100_000)]


class MARLConfig(Section):
    algorithm: Annotated[Literal["td3"], AnyCase] = Field("td3", description="The learner")
    state_dim: PositiveCount | None = Field(None, description="Checked against the features")
    action_dim: PositiveCount | None = Field(None, description="Checked against the world")
    training: bool = Field(True, description="False only evaluates the best checkpoint")
    td3: TD3Config = TD3Config()

    @property
    def settings(self) -> AlgorithmConfig:
        """The section of the chosen algorithm."""
        section: AlgorithmConfig = getattr(self, self.algorithm)
        return section


class ConvergenceConfig(Section):
    stop: bool = Field(False, description="End training on convergence")
    window: PositiveCount = Field(10, ge=2, description="Episodes looked at")
    min_episodes: Count = Field(20, description="Episodes before the first check")
    reward_cv: float = Field(0.15, gt=0, description="Largest variation of the mean return")
    success_cv: float = Field(0.2, gt=0, description="Largest variation of the success rate")
    min_success_rate: Share = Field(0.9, description="Steady but below this is not converged")


class TrainingConfig(Section):
    total_timesteps: PositiveCount = Field(1_000_000, description="The budget, in agent decisions")
    eval_freq: Count = Field(100_000, description="Timesteps between validations; 0: at the end")
    checkpoint_freq: Count = Field(200_000, description="Timesteps between saves; 0: at the end")
    keep_checkpoints: PositiveCount = Field(3, description="`episode_XXXX.pth` files kept")
    seed: Seed = Field(0, description="Of the weights, traffic, exploration and sampling")
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$"), AnyCase] = Field(
        "auto", description="`auto`, `cpu`, `cuda` or `cuda:N`"
    )
    precision: Annotated[Literal["auto", "float32", "bfloat16"], AnyCase] = Field(
        "auto", description="Of updates; `auto` is bfloat16 on a CPU that has it, else float32"
    )
    mix: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] = Field(
        {}, description="`env` values drawn anew for each training episode"
    )
    convergence: ConvergenceConfig = ConvergenceConfig()


class EvaluationConfig(Section):
    episodes: Episodes = Field(100, description="Test episodes, for the reported result")
    validation_episodes: Episodes = Field(16, description="Other episodes, to pick the best")
    seed: Seed = Field(0, description="Of both; they never coincide with training's episodes")


class TensorBoardConfig(Section):
    enabled: bool = Field(True, description="Write events to `runs/RUN`")


class Config(Section):
    name: str = Field("run", description="The run's name; by default the file's stem")
    description: str = Field("", description="Shown by `list`")
    driver: Annotated[Literal["vanilla"] | None, AnyCase] = Field(
        None, description="Evaluate this rule-based driver in place of a learner"
    )
    env: EnvConfig = EnvConfig()
    MARL: MARLConfig = MARLConfig()
    training: TrainingConfig = TrainingConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    tensorboard: TensorBoardConfig = TensorBoardConfig()

    @property
    def trains(self) -> bool:
        return self.driver is None and self.MARL.training

    def with_default_features(self, spec: WorldSpec | None = None) -> "Config":
        """A copy with the features spelt out, so that it does not depend on today's defaults."""
        spec, settings = spec or world_spec(self.env), self.MARL.settings
        context = settings.context_features or spec.default_context_features
        features = settings.features or spec.default_features
        settings = settings.model_copy(
            update={"features": features, "context_features": context or None}
        )
        marl = self.MARL.model_copy(update={self.MARL.algorithm: settings})
        return self.model_copy(update={"MARL": marl})

    def plain(self) -> dict[str, Any]:
        """As JSON types; `load_config` reads it back."""
        return self.model_dump(mode="json")
