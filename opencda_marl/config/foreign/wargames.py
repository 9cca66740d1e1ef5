"""The keys of wargames_training's brigade and division configs."""

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.config.foreign.rewriter import Rewriter
from opencda_marl.config.layers import Layer
from opencda_marl.config.schema import WandbConfig
from opencda_marl.support.settings import PositiveCount, Share, keyword
from opencda_marl.worlds.wargames.battle.config import BrigadeConfig, DivisionConfig

_OF_THE_LEARNER = {
    "n_steps": ("n_steps",),
    "n_epochs": ("ppo_epochs",),
    "batch_size": ("batch_size",),
    "lr": ("learning_rate_actor", "learning_rate_critic", "learning_rate"),
    "gamma": ("gamma",),
    "gae_lambda": ("gae_lambda",),
    "clip_range": ("clip_param",),
    "ent_coef": ("entropy_coef",),
    "vf_coef": ("value_loss_coef",),
    "max_grad_norm": ("max_grad_norm",),
}
_EVAL = {
    "eval_freq": "training.eval_freq",
    "checkpoint_freq": "training.checkpoint_freq",
    "n_eval_episodes": "evaluation.validation_episodes",
    "checkpoint_dir": "folders.checkpoints",
}
_COMMANDERS = ("brigade", "division")
_OF_A_BATTLE = {*BrigadeConfig.model_fields, "red_random"} - {"name", "num_worlds", "max_steps"}
_OF_A_DIVISION = DivisionConfig.model_fields.keys() - BrigadeConfig.model_fields


def preset_for(layer: Layer, stem: str) -> str | None:
    """The preset for a wargames_training file, which names no algorithm and seldom a world."""
    env, training = (layer.get((key,)) for key in ("env", "training"))
    env, training = (section if isinstance(section, dict) else {} for section in (env, training))
    foreign = "eval" in layer.values or bool(training.keys() & _OF_THE_LEARNER)
    if "MARL" in layer.values or "driver" in layer.values:
        return None
    if "name" in env:
        echelon = keyword(env["name"])
        return f"experiment_{echelon}" if foreign and echelon in _COMMANDERS else None
    if env.keys() & _OF_A_DIVISION or (foreign and "division" in stem):
        return "experiment_division"
    battle = env.keys() & _OF_A_BATTLE or "eval" in layer.values or (foreign and "brigade" in stem)
    return "experiment_brigade" if battle else None


def translate(rewriter: Rewriter) -> None:
    for source, key in _EVAL.items():
        rewriter.move(f"eval.{source}", key)
    rewriter.close("eval")
    for key, meanings in _OF_THE_LEARNER.items():
        if rewriter.has(f"training.{key}"):
            _give_to_learner(rewriter, f"training.{key}", meanings)
    if rewriter.has(source := "env.red_random"):
        if rewriter.flag(source):
            rewriter.set("env.red", "random", source)
        rewriter.take(source)
    rewriter.ignore("logging.log_dir")
    if isinstance(rewriter.get("wandb"), dict):
        _translate_wandb(rewriter)


def _give_to_learner(rewriter: Rewriter, source: str, meanings: tuple[str, ...]) -> None:
    all_layers, value = rewriter.all_layers, rewriter.get(source)
    schema = SECTIONS.get(all_layers.algorithm)
    keys = [key for key in meanings if schema and key in schema.model_fields]
    if not keys:
        rewriter.refuse(source, f"is a setting of PPO, and the algorithm is {all_layers.algorithm}")
    if keys == ["gamma"] and all_layers.word("env.name", "") in _COMMANDERS:
        cap = all_layers.get("env.temporal_ratio") or BrigadeConfig().temporal_ratio
        ticks = rewriter.typed("env.temporal_ratio", PositiveCount, "a whole number", cap)
        value = rewriter.typed(source, Share, "between 0 and 1") ** (1 / ticks)
    for key in keys:
        rewriter.set(f"MARL.{all_layers.algorithm}.{key}", value, source)
    rewriter.take(source)


def _translate_wandb(rewriter: Rewriter) -> None:
    """In wargames_training, naming a project uploads the run. Here only `wandb.enabled` does."""
    if keyword(rewriter.get("wandb.mode")) == "disabled":
        rewriter.move("wandb.mode", "wandb.enabled", lambda _: False)
    elif rewriter.keys("wandb") and rewriter.all_layers.get("wandb.enabled") is None:
        rewriter.all_layers.unused.append("wandb.* (add wandb.enabled=true)")
    rewriter.ignore_rest("wandb", keep=WandbConfig.model_fields)
