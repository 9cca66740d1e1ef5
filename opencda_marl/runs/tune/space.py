"""The keys that a search varies, with their ranges and choices."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from opencda_marl.config import Config, ConfigSource, resolve
from opencda_marl.config.layers import differences, value_at
from opencda_marl.config.overrides import Override, choices_text
from opencda_marl.config.stored import Stored
from opencda_marl.errors import InputError
from opencda_marl.runs.naming import first_weights, with_opponent_found

LOGARITHMIC_FROM = 10  # a range is searched on a log scale if its ends have at least this ratio
# These keys change how a trial is scored. Even `eval_freq` does: more validations mean more luck.
_OF_THE_MEASUREMENT = ("evaluation.", "training.mix.", "training.seed.", "training.eval_freq.")

_NUMBER = r"[-+]?(?:\d[\d_]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_RANGE = re.compile(rf"\s*[\"']?({_NUMBER})?\s*\.\.\s*({_NUMBER})?[\"']?\s*")

Values = Mapping[str, Any]  # by key: a number of its range, or the text of a choice


class Range(NamedTuple):
    low: float
    high: float
    whole: bool = False

    @property
    def logarithmic(self) -> bool:
        return 0 < self.low * LOGARITHMIC_FROM <= self.high

    @property
    def size(self) -> float:
        return int(self.high - self.low) + 1 if self.whole else math.inf


class Space:
    """Every end of a range, and every choice, is checked against the config here."""

    def __init__(
        self,
        source: ConfigSource,
        choices: Sequence[Sequence[Override]],
        name: str | None,
        out: Path = Path(),
        stored: Stored | None = None,
    ) -> None:
        self._out, self._choices, self._stored = out, choices, stored
        self._source, self._name, self._fixed = source, name, list[Override]()
        self._by_text = {(each.key, each.text): each for given in choices for each in given}
        self.keys: dict[str, Range | list[str]] = {}
        for given in choices:
            if (key := given[0].key) in self.keys:
                raise InputError(f"{key} is given twice")
            if options := _texts(given) if given[1:] else _range(given[0]):
                self.keys[key] = options
            else:
                self._fixed.append(given[0])
        self.base = self.config({})
        if not self.base.trains:
            raise InputError(f"{self.base.name} trains nothing here, so there is nothing to tune")
        if not self.keys:
            raise InputError(
                "name what to search, as in MARL.dqn.learning_rate=1e-4..1e-2 or KEY=A,B"
            )
        for key, options in self.keys.items():
            self._require_tunable(key, key)
            tried = options[:2] if isinstance(options, Range) else options
            first, *others = configs = [self.config({key: value}).plain() for value in tried]
            if all(other == first for other in others):
                raise InputError(f"{key} has no effect on {self.base.name}, whatever its value")
            if any(configs.count(config) > 1 for config in configs):
                raise InputError(f"two of the values of {key} mean the same")
            # Another project's spelling, or a whole section, may hide what a key changes.
            for changed in {name for other in others for name in differences(first, other)}:
                self._require_tunable(key, changed)
            if isinstance(options, Range):
                whole = isinstance(self.typed({key: options.low})[key], int)
                self.keys[key] = options._replace(whole=whole)

    def over(self, stored: Stored) -> "Space":
        """With a stored config in place of the presets and the defaults."""
        return Space(self._source, self._choices, self._name, self._out, stored)

    def config(self, values: Values) -> Config:
        overrides = [*self._fixed, *(self._override(*item) for item in values.items())]
        config = resolve(self._source, overrides, self._stored or first_weights, name=self._name)
        return with_opponent_found(config, self._out)

    @property
    def size(self) -> float:
        """The number of combinations, which is infinite with a range of real numbers."""
        each = (o.size if isinstance(o, Range) else len(o) for o in self.keys.values())
        return math.prod(each)

    def typed(self, values: Values) -> dict[str, Any]:
        """The values with the types that the config gives them."""
        plain = self.config(values).plain()
        found = {key: value_at(plain, key) for key in values}
        return {key: values[key] if value is None else value for key, value in found.items()}

    def starting_values(self) -> dict[str, Any]:
        """The config's own value of each key, where the range or the choices include it."""
        plain, start = self.base.plain(), dict[str, Any]()
        for key, options in self.keys.items():
            own = value_at(plain, key)
            if not isinstance(options, Range):
                for text in options:
                    if self.config({key: text}) == self.base:
                        start[key] = text
            elif isinstance(own, int | float) and options.low <= own <= options.high:
                start[key] = own
        return start

    def _override(self, key: str, value: Any) -> Override:
        if isinstance(value, str):
            return self._by_text[key, value]
        # An integer key would refuse a float, even a whole one.
        return Override.of(key, int(value) if float(value).is_integer() else value)

    def _require_tunable(self, key: str, changed: str) -> None:
        """Refuses keys for which a search would only find the easiest test or the luckiest seed."""
        section, _, rest = changed.partition(".")
        shaping = "num_worlds", *self.base.kind.key_roles.shaping
        follows_features = changed == "env.cues" and not key.startswith("env.")
        of_task = section == "env" and rest.partition(".")[0] not in shaping
        if (of_task and not follows_features) or f"{changed}.".startswith(_OF_THE_MEASUREMENT):
            raise InputError(
                f"{key} changes what a trial is measured on, so it cannot be tuned; use sweep, or "
                "compare --against"
            )


def _range(override: Override) -> Range | None:
    if not (ends := _RANGE.fullmatch(override.text)):
        return None
    if not all(ends.groups()):
        raise InputError(f"{override} lacks an end; write a range as LOW..HIGH")
    low, high = map(float, ends.groups())
    if low >= high:
        fault = "empty" if low == high else "reversed"
        raise InputError(f"the range {override} is {fault}; write it as LOW..HIGH")
    return Range(low, high)


def _texts(choices: Sequence[Override]) -> list[str]:
    texts = [each.text for each in choices]
    if len(set(texts)) < len(texts):
        raise InputError(f"{choices_text(choices)} has a value twice")
    return texts
