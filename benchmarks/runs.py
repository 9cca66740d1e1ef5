"""Trains and tests the policies that the benchmarks share, at full size or as a short trial.

A *recipe* is what follows `-t` on a command line, such as `mappo env.cues=raw`.
"""

import hashlib
import shlex
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import opencda_marl as marl
from benchmarks.commands import command_line, seconds_spent

TRIAL_UPDATES, TRIAL_ROLLOUT, TRIAL_WARMUP, FEW_TIMESTEPS = 4, 512, 1024, 64
TRIAL_TRAFFIC = "env.max_steps=600", "env.drain_steps=400"
TRIAL_TESTS = "evaluation.episodes=2", "evaluation.validation_episodes=2"


@dataclass(frozen=True)
class Runs:
    folder: Path
    trial: bool

    def out(self, seed: int) -> Path:
        return self.folder / str(seed)

    def overrides(self, recipe: str, text: str = "") -> list[str]:
        """The overrides in `text`, followed in a trial by those that make a test short."""
        words = shlex.split(text)
        if self.trial:
            words += TRIAL_TESTS
            if config_of(recipe).env.name == "intersection":
                words += TRIAL_TRAFFIC
        return words


def train(recipe: str, runs: Runs, seed: int) -> dict[str, Any]:
    """The time and memory of a whole command that compiles its own kernels, and its final test.

    A run that was stopped starts anew, so that its time is right.
    """
    out, name = runs.out(seed), run_name(recipe)
    words = ["-t", *shlex.split(recipe), f"evaluation.seed={seed}", "--seed", seed]
    with TemporaryDirectory() as kernels:
        result = command_line([*words, "--name", name, "--fresh"], out, kernels)
    return result | result.pop("evaluation") | seconds_spent(out, name)


def train_briefly(recipe: str, runs: Runs, seed: int) -> dict[str, Any]:
    """A few updates in this process. The `losses` and `settings` are for the probes."""
    out, name, config = runs.out(seed), run_name(recipe), config_of(recipe)
    preset, *own = shlex.split(recipe)
    overrides = [*own, f"evaluation.seed={seed}", *short_training(recipe), *runs.overrides(recipe)]
    run = marl.train(preset, overrides, out=out, name=name, seed=seed, progress=False)
    spent = seconds_spent(out, name)
    return {
        **run.evaluation,
        **spent,
        "seconds": spent["in_all"],
        "gigabytes": 0,
        "losses": _last_losses(out / "runs" / name),
        "settings": _training_settings(config),
    }


def test(recipe: str, text: str, runs: Runs, seed: int) -> dict[str, Any]:
    """A trained recipe or a driver, with the overrides in `text`."""
    overrides = runs.overrides(recipe, text)
    return marl.evaluate(run_name(recipe), overrides, seed=seed, out=runs.out(seed))


def short_training(recipe: str) -> list[str]:
    """Overrides that leave a recipe, and each stage below it, just enough time to update."""
    config = config_of(recipe)
    section, settings = f"MARL.{config.MARL.algorithm}", config.MARL.settings
    # The precision is fixed because its default depends on the CPU.
    words = ["env.num_worlds=4", "training.eval_freq=0", "training.precision=float32"]
    if config.MARL.algorithm == "mappo":
        words.append(f"{section}.n_steps={TRIAL_ROLLOUT}")
        timesteps = TRIAL_UPDATES * TRIAL_ROLLOUT
    elif config.MARL.algorithm == "q_learning":
        timesteps = 4 * TRIAL_WARMUP
    else:
        words.append(f"{section}.warmup_steps={TRIAL_WARMUP}")
        timesteps = 2 * TRIAL_WARMUP + TRIAL_UPDATES * settings.train_freq
        if settings.train_freq < FEW_TIMESTEPS:  # it would then update hundreds of times
            timesteps = TRIAL_WARMUP + FEW_TIMESTEPS
    for stage in config.stages.model_fields_set:
        words += [f"stages.{stage}.{key}" for key in ("budget=1", "env.num_worlds=4")]
        words.append(f"stages.{stage}.MARL.mappo.n_steps={TRIAL_ROLLOUT}")
    return [*words, f"training.total_timesteps={timesteps}"]


def run_name(recipe: str) -> str:
    preset, *overrides = shlex.split(recipe)
    return f"{preset}-{digest(*overrides)}" if overrides else preset


def config_of(recipe: str) -> Any:
    from opencda_marl.config import resolve

    preset, *overrides = shlex.split(recipe)
    return resolve(preset.removesuffix("+shield"), overrides)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _last_losses(events: Path) -> dict[str, float]:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    curves = EventAccumulator(str(events)).Reload()
    tags = [tag for tag in curves.Tags()["scalars"] if tag.startswith("Loss/")]
    return {tag.removeprefix("Loss/"): curves.Scalars(tag)[-1].value for tag in tags}


def _training_settings(config: Any) -> dict[str, Any]:
    """The recipe's own settings, since a trial replaces some and ends before others take effect."""
    sections = {
        "MARL": config.MARL.settings,
        "training": config.training,
        "stages": config.stages,
        "evaluation": config.evaluation,
    }
    chosen = {
        name: section.model_dump(mode="json", exclude_defaults=True)
        for name, section in sections.items()
    }
    return chosen | {"env": {"num_worlds": config.env.num_worlds}}
