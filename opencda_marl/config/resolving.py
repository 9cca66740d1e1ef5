"""The one place where a config is decided."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from opencda_marl.config.conflicts import settle_conflicts
from opencda_marl.config.foreign import translate
from opencda_marl.config.foreign.compass import into_one_compass
from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.messages import refuse
from opencda_marl.config.overrides import Override, Overrides, read_overrides
from opencda_marl.config.schema import Config
from opencda_marl.config.sources import Source, read_sources, with_paths_found
from opencda_marl.config.stack import Rank, Stack
from opencda_marl.config.stored import Stored, adopt, code_named_in
from opencda_marl.config.validation import parse, validate
from opencda_marl.contracts.kind import PolicyNeeds
from opencda_marl.support.notices import notice
from opencda_marl.support.plugins import is_reference

ConfigSource = Config | Stored | Mapping[str, Any] | Path | str
# Which checkpoint a command means depends on its config's name, folders and mode.
FindCheckpoint = Callable[[Config], Stored | None]

_TRAINED = "the trained policy"


def resolve(
    source: ConfigSource,
    overrides: Overrides = None,
    checkpoint: Stored | FindCheckpoint | None = None,
    *,
    name: str | None = None,
    plugins: Sequence[str] = (),
) -> Config:
    """`source` is a preset's name, a path, or a mapping of the whole file or of its `MARL` part.

    `checkpoint` holds the weights that will be tested or trained further. A stored config may
    name only the code that the user has named too, if need be in `plugins`.
    """
    changes = read_overrides(overrides)
    if isinstance(source, Config) and not (changes or checkpoint or name):
        return source
    sources = _translated(source, changes, plugins)
    stack = _stacked(sources, name, source if isinstance(source, Stored) else None)
    draft = parse(stack)
    trained = None if draft.driver else checkpoint(draft) if callable(checkpoint) else checkpoint
    if trained is not None:
        trained.require_same_world(draft)
        plugins = [*code_named_in(draft.plain()), *plugins]
        stack = _stacked(_with_stored(sources, trained, draft, plugins), draft.name, trained)
        _take_policy(stack, trained, plugins)
    if not (trained and trained.replaces_presets and draft.trains):  # a run resumes as it began
        _take_implied(stack)
    config = _with_requirements_met(stack, is_trained=trained is not None)
    if sources.unused:
        notice(f"these keys have no effect here: {', '.join(sources.unused)}")
    return config


def chosen_in(source: ConfigSource) -> Stack:
    """What the user's own files set, without the presets that they build on."""
    stack = Stack()
    for each in _translated(source, [], ()).users:
        stack.add(each.layer, each.rank)
    return stack


class _Sources(NamedTuple):
    """The layers from the bottom up, translated into this project's spelling."""

    bases: list[Source]  # presets, or a stored config
    implied: list[Source]  # what another project's spelling implies
    users: list[Source]
    unused: list[str]  # keys that were accepted and have no effect


def _translated(
    source: ConfigSource, overrides: Sequence[Override], plugins: Sequence[str]
) -> _Sources:
    given = [Source(override.layer, Rank.OVERRIDE) for override in overrides]
    if isinstance(source, Stored):
        named = [*(name for each in given for name in code_named_in(each.layer.values)), *plugins]
        beneath = [Source(source.trusted_layer(named), Rank.STORED)]
    elif isinstance(source, Config):
        beneath = [Source(Layer.of(source.plain(), "config"), Rank.STORED)]
    else:
        beneath = read_sources(source)
    written = [*beneath, *given]
    translation = translate([each.layer for each in written])
    sources = [
        each._replace(layer=with_paths_found(layer, each.folder))
        for each, layer in zip(written, translation.layers, strict=True)
    ]
    return _Sources(
        [each for each in sources if each.rank < Rank.FILE],
        [Source(translation.implied, Rank.STORED)],
        [each for each in sources if each.rank >= Rank.FILE],
        translation.unused,
    )


def _stacked(sources: _Sources, name: str | None, stored: Stored | None) -> Stack:
    stack = Stack()
    for source in (*sources.bases, *sources.implied, *sources.users):
        stack.add(source.layer, source.rank)
    if name is not None:
        stack.put(("name",), name, "--name")
    settle_conflicts(stack)
    into_one_compass(stack, parse(stack), stored.config if stored else {})
    return stack


def _with_stored(
    sources: _Sources, trained: Stored, draft: Config, plugins: Sequence[str]
) -> _Sources:
    """Adds the checkpoint's settings that hold unless the user sets others."""
    if trained.replaces_presets:
        return sources._replace(
            bases=[Source(trained.trusted_layer(plugins), Rank.STORED)], implied=[]
        )
    if draft.trains:
        return sources
    stored, kept = Layer.of(trained.config, _TRAINED), Layer()
    for key in draft.kind.key_roles.kept_in_tests:
        for path in stored.leaves(("env", *key.split("."))):
            # A test needs a reward term's code only if it has a range or may be a cost.
            is_needed = isinstance(stored.get(path), list) or stored.get(("env", "costs"))
            if is_needed or not is_reference(path[-1]):
                kept.put(path, stored.get(path), _TRAINED)
    kept = Layer.of(adopt(kept.values, plugins, trained.path), _TRAINED)
    return sources._replace(bases=[*sources.bases, Source(kept, Rank.STORED)])


def _take_policy(stack: Stack, trained: Stored, plugins: Sequence[str]) -> None:
    """Takes a checkpoint's inherited `env` keys and, for a test, its whole `MARL` section."""
    draft, env = parse(stack), trained.config["env"]
    unmet = draft.kind.requirement(PolicyNeeds(trained_env=env))
    if unmet is not None and stack.is_chosen(path := ("env", unmet.key)):
        refuse(stack, path, f"is {stack.get(path)}, but {unmet.needed_by} needs {unmet.value}")
    for key in env.keys() & draft.kind.key_roles.inherited:
        stack.decide(("env", key), env[key], _TRAINED)
    if draft.trains:
        return
    section: KeyPath = "MARL", draft.MARL.section
    chosen = {key for key in stack.get(section) or () if stack.is_chosen((*section, key))}
    trained.require_same_inputs(draft, chosen - {"bins"})  # the stored bins include defaults
    marl = adopt({"MARL": trained.config["MARL"]}, plugins, trained.path)["MARL"]
    stack.decide(("MARL",), marl | {"training": False}, _TRAINED)


def _take_implied(stack: Stack) -> None:
    draft = parse(stack)
    chosen = {key for key in stack.get(("env",)) or () if stack.is_chosen(("env", key))}
    for key, value in draft.kind.implied_env(chosen, draft.trains, draft.driver).items():
        if key not in chosen:
            stack.decide(("env", key), value, "the default for this world")


def _with_requirements_met(stack: Stack, *, is_trained: bool) -> Config:
    """Raises `env` keys to what the policy needs, or refuses if the user has chosen them.

    With `is_trained`, a checkpoint has fixed what the agents see, so no key can be raised.
    """
    config = validate(stack)
    if config.driver is not None:
        for key, value in config.kind.env_for_driver(config.driver).items():
            if not (key in config.kind.key_roles.inherited and stack.is_chosen(("env", key))):
                stack.decide(("env", key), value, f"the driver {config.driver}")
        config = validate(stack)
    while unmet := config.kind.requirement(PolicyNeeds() if is_trained else _needs(config)):
        path, was = ("env", unmet.key), getattr(config.env, unmet.key)
        switch = ("env", *unmet.switch)
        fixed = is_trained or stack.is_chosen(path)
        if unmet.switch and (fixed or config.driver) and not stack.is_chosen(switch):
            if not config.driver and not is_trained:
                notice(f"{unmet.needed_by} is off, since env.{unmet.key} is {was}")
            stack.decide(switch, 0, unmet.needed_by)
        elif fixed:
            refuse(stack, path, f"is {was}, but {unmet.needed_by} needs {unmet.value}")
        else:
            notice(
                f"env.{unmet.key} rises from {was} to {unmet.value}, which {unmet.needed_by} needs"
            )
            stack.decide(path, unmet.value, unmet.needed_by)
        config = validate(stack)
    return _with_default_episodes(config, stack)


def _needs(config: Config) -> PolicyNeeds:
    if config.driver is not None:
        return PolicyNeeds(driver=config.driver)
    settings = config.MARL.settings
    return PolicyNeeds(settings.features or (), getattr(settings, "context_features", None) or ())


def _with_default_episodes(config: Config, stack: Stack) -> Config:
    """Uses the world's own number of test episodes, unless the user has chosen one."""
    rank = stack.place(("evaluation", "episodes")).rank
    is_default = config.evaluation.episodes == type(config.evaluation)().episodes
    # A stored config spells out every default, so there the default value is no choice.
    unchosen = rank is Rank.PRESET or (rank is Rank.STORED and is_default)
    if not (unchosen and (episodes := config.kind.report.episodes.default_count)):
        return config
    evaluation = config.evaluation.model_copy(update={"episodes": episodes})
    return config.model_copy(update={"evaluation": evaluation})
