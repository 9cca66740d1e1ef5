"""Other ways to write a setting, turned into the schema's own before layers are stacked."""

from pydantic import BaseModel

from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.schema import Config, MARLConfig
from opencda_marl.errors import ConfigError

MODE = ("MARL", "training")


def translate(layer: Layer) -> Layer:
    if _is_marl_section(layer):
        origins = {("MARL", *path): origin for path, origin in layer.origins.items()}
        layer = Layer({"MARL": layer.values}, origins | {(): layer.origin(())})
    _drop_empty_sections(layer, Config, ())
    _translate_mode(layer)
    return layer


def _is_marl_section(layer: Layer) -> bool:
    """Whether this is the `MARL` part alone. `training` may be either, so it says nothing."""
    keys = layer.values.keys() - {"training"}
    return bool(keys & MARLConfig.model_fields.keys()) and not keys & Config.model_fields.keys()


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


def _translate_mode(layer: Layer) -> None:
    """`MARL.training.training_mode` and a boolean for `training` both mean `MARL.training`."""
    section = layer.get(MODE)
    if isinstance(section, dict) and "training_mode" in section:
        for key in section.keys() - {"training_mode"}:
            path = (*MODE, key)
            raise ConfigError(f"{layer.origin(path)}: unknown key '{'.'.join(path)}'")
        layer.put(MODE, section["training_mode"], layer.origin((*MODE, "training_mode")))
    if isinstance(layer.get(("training",)), str | bool):
        layer.put(MODE, layer.pop(("training",)), layer.origin(("training",)))
