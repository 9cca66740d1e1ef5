"""Other ways to write a setting, turned into the schema's own before layers are stacked."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from opencda_marl.config.foreign import opencda_learners, opencda_scenario, wargames
from opencda_marl.config.foreign.rewriter import Rewriter, Whole
from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.schema import Config, MARLConfig
from opencda_marl.worlds.traffic.config.v2x import is_quality, with_name_spelt_out

_SECTIONS_ELSEWHERE = {*opencda_scenario.SECTIONS, "eval"}


@dataclass(frozen=True)
class Translation:
    layers: list[Layer]
    implied: Layer  # by the spellings, wherever the user does not say otherwise
    unused: list[str]  # keys that were accepted and have no effect


def translate(layers: Sequence[Layer]) -> Translation:
    """Some keys depend on others, such as the algorithm, which any of the layers may set."""
    layers = [_in_full(layer) for layer in layers]
    opencda_scenario.extend_fields(layers)
    whole = Whole(layers)
    for layer in layers:
        _drop_empty_sections(layer, Config, ())
        rewriter = Rewriter(layer, whole)
        from_opencda = opencda_scenario.is_such_a_file(layer)
        _translate_mode(rewriter)
        _spell_out_v2x(layer)
        opencda_learners.translate(rewriter)
        opencda_scenario.translate(rewriter, from_opencda)
        wargames.translate(rewriter)
        rewriter.refuse_near_misses()
    return Translation(layers, whole.implied, list(dict.fromkeys(whole.unused)))


def implied_base(layer: Layer, stem: str) -> str | None:
    """The preset that a file from elsewhere is merged over, if it names no base itself."""
    return wargames.preset_for(layer, stem)


def _in_full(layer: Layer) -> Layer:
    """A mapping may be the `MARL` part alone. `training` may be either, so it says nothing."""
    keys = layer.values.keys() - {"training"}
    of_marl = keys & {*MARLConfig.model_fields, "rewards"}
    if not of_marl or keys & {*Config.model_fields, *_SECTIONS_ELSEWHERE}:
        return layer
    origins = {("MARL", *path): origin for path, origin in layer.origins.items()}
    return Layer({"MARL": layer.values}, origins | {(): layer.origin(())})


def _drop_empty_sections(layer: Layer, model: type[BaseModel], prefix: KeyPath) -> None:
    section = layer.get(prefix)
    if not isinstance(section, dict):
        return
    for key in section.keys() & model.model_fields.keys():
        default = model.model_fields[key].default
        if isinstance(default, BaseModel) and section[key] is None:
            del section[key]
        elif isinstance(default, BaseModel):
            _drop_empty_sections(layer, type(default), (*prefix, key))


def _translate_mode(rewriter: Rewriter) -> None:
    """A boolean for `training` means `MARL.training`. It is the last word within its layer."""
    opencda_learners.translate_training_section(rewriter)
    layer = rewriter.layer
    if isinstance(layer.get(("training",)), str | bool):
        layer.put(("MARL", "training"), layer.pop(("training",)), layer.origin(("training",)))


def _spell_out_v2x(layer: Layer) -> None:
    """So that a later layer can change one quantity of a named quality, and keep the rest."""
    path = "env", "v2x"
    if is_quality(name := layer.get(path)):
        layer.put(path, with_name_spelt_out(name), layer.origin(path))
