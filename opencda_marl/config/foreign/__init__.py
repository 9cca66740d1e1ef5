"""Other ways to write a setting, turned into the schema's own before layers are stacked."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from opencda_marl.config.foreign import opencda_learners, opencda_scenario, wargames
from opencda_marl.config.foreign.rewriter import AllLayers, Rewriter
from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.schema import Config, MARLConfig
from opencda_marl.worlds.traffic.config.v2x import V2XConfig
from opencda_marl.worlds.traffic.config.vehicle import VehicleConfig

_SECTIONS_ELSEWHERE = {*opencda_scenario.SECTIONS, "eval"}


@dataclass(frozen=True)
class Translation:
    layers: list[Layer]
    implied: Layer  # the settings that a foreign spelling implies, unless the user sets them
    unused: list[str]  # keys that were accepted and have no effect


def translate(layers: Sequence[Layer]) -> Translation:
    """Translate all layers together, since a key can depend on one that another layer sets."""
    layers = [_under_marl_if_needed(layer) for layer in layers]
    opencda_scenario.extend_fields(layers)
    all_layers = AllLayers(layers)
    for layer in layers:
        _drop_empty_sections(layer, Config, ())
        rewriter = Rewriter(layer, all_layers)
        from_opencda = opencda_scenario.is_opencda_file(layer)
        _translate_mode(rewriter)
        _spell_out_names(layer)
        opencda_learners.translate(rewriter)
        opencda_scenario.translate(rewriter, from_opencda)
        wargames.translate(rewriter)
        for section in ("mappo", "custom"):  # stored searches and reports hold every key
            rewriter.ignore(f"MARL.{section}.numpy_gradients", "it has been removed")
        rewriter.refuse_near_misses()
    return Translation(layers, all_layers.implied, list(dict.fromkeys(all_layers.unused)))


def implied_base(layer: Layer, stem: str) -> str | None:
    """The preset that a file from elsewhere is merged over, if it names no base itself."""
    return wargames.preset_for(layer, stem)


def _under_marl_if_needed(layer: Layer) -> Layer:
    """Put a layer under `MARL` if it has only that section's keys. `training` is in both."""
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
    """A boolean for `training` means `MARL.training`. It overrides that key in its layer."""
    opencda_learners.translate_training_section(rewriter)
    layer = rewriter.layer
    if isinstance(layer.get(("training",)), str | bool):
        layer.put(("MARL", "training"), layer.pop(("training",)), layer.origin(("training",)))


def _spell_out_names(layer: Layer) -> None:
    """Expand a section that is given by name, so that a later layer can change one key alone."""
    for key, section in (("v2x", V2XConfig), ("vehicle", VehicleConfig)):
        if section.is_name(name := layer.get(path := ("env", key))):
            layer.put(path, section.spelt_out(name), layer.origin(path))
