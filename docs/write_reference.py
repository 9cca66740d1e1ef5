"""Rewrite docs/reference.md from the config schema and the worlds' specs.

python docs/write_reference.py
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel

from opencda_marl.config import Config
from opencda_marl.contracts.sections import NearbyConfig
from opencda_marl.contracts.spec import Feature
from opencda_marl.envs.adapters.config import ExternalConfig
from opencda_marl.envs.battle.config import ECHELONS
from opencda_marl.envs.battle.spec import battle_spec
from opencda_marl.envs.traffic.config import Flow, Peak
from opencda_marl.envs.traffic.spec import CONTEXT_FEATURES, DEFAULT_FEATURES, FEATURES

PAGE = Path(__file__).with_name("reference.md")


def key_tables(section: BaseModel, path: str, title: str = "") -> Iterator[str]:
    yield f"### {title or f'`{path}`'}\n"
    yield "| Key | Default | Meaning |\n|---|---|---|"
    defaults = section.model_dump(mode="json")
    inner = {key: value for key, value in section if isinstance(value, BaseModel)}
    for key, field in type(section).model_fields.items():
        if key not in inner:
            yield f"| `{key}` | `{json.dumps(defaults[key])}` | {field.description} |"
    yield ""
    for key, value in inner.items():
        yield from key_tables(value, f"{path}.{key}".lstrip("."))


def feature_table(features: Mapping[str, Feature]) -> Iterator[str]:
    yield "| Name | Range | Meaning |\n|---|---|---|"
    for name, feature in features.items():
        column = feature.columns[0]
        bounds = f"{column.low:.3g} to {column.high:.3g} {column.unit}".strip()
        size = bounds if feature.width == 1 else f"{feature.width} numbers"
        yield f"| `{name}` | {size} | {feature.description} |"


def battle_keys() -> Iterator[str]:
    """Each key once, with the echelons that have it."""
    sections = {name: section() for name, section in ECHELONS.items()}
    rows: dict[str, list[str]] = {}
    for name, section in sections.items():
        for row in list(key_tables(section, "env"))[3:-1]:
            rows.setdefault(row, []).append(name)
    yield "### `env`, for a battle\n"
    yield "| Key | Default | Meaning | For |\n|---|---|---|---|"
    for row, names in rows.items():
        yield f"{row} {'all' if len(names) == len(sections) else ', '.join(names)} |"
    yield ""


def battle_features() -> Iterator[str]:
    for name, title in (("battalion", "A battalion"), ("brigade", "A commander")):
        spec = battle_spec(ECHELONS[name]())
        defaults = ", ".join(f"`{feature}`" for feature in spec.default_features)
        yield f"\n{title}'s defaults are {defaults}. Sizes are for two battalions a side.\n"
        chained = {"subordinates": "stages"} if name == "brigade" else {}
        yield from feature_table(battle_spec(ECHELONS[name](under_orders=True, **chained)).features)


def reference() -> str:
    lines = [
        "# Reference\n",
        "Written by `python docs/write_reference.py`. Presets override these defaults; "
        "`check NAME` prints the result.\n",
        "## Config keys\n",
        *key_tables(Config(), "", "Top level"),
        *key_tables(Flow(direction="north"), "env.flows", "Each of `env.flows`"),
        *key_tables(Peak(), "", "A flow's `middle_peak`"),
        *key_tables(NearbyConfig(), "", "An algorithm's `nearby`"),
        *battle_keys(),
        *key_tables(ExternalConfig(name="gymnasium:ID"), "env", "`env`, for another world"),
        "## Intersection features\n",
        "Each is clipped to its range and scaled to [-1, 1]. The default `features` are "
        f"{', '.join(f'`{name}`' for name in DEFAULT_FEATURES)}. With `env.cues=gaps` "
        "the last two are `gap_wait` and `gap_slack`.\n",
        *feature_table(FEATURES),
        "\n## Intersection context features\n",
        "One row for each conflict. The default `context_features` are all of them.\n",
        *feature_table(CONTEXT_FEATURES),
        "\n## Battle features",
        *battle_features(),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
