"""A section that may be given by a name in place of its keys, as in `env.v2x=harsh`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from opencda_marl.support.settings import Section, keyword


class NamedSection(Section):
    NAMES: ClassVar[Mapping[str, Mapping[str, Any]]]  # how each differs from the defaults

    @classmethod
    def is_name(cls, value: Any) -> bool:
        return isinstance(value, str) and keyword(value) in cls.NAMES

    @classmethod
    def spelt_out(cls, value: Any) -> Any:
        """Expand a name into all the keys, so that it replaces every earlier setting."""
        if cls.is_name(value):
            return {**cls().model_dump(), **cls.NAMES[keyword(value)]}
        if not isinstance(value, dict | cls):
            raise ValueError(f"must be {', '.join(cls.NAMES)}, or a section of keys")
        return value

    @property
    def label(self) -> str:
        """Its name or, if it has none, the settings that differ from the defaults."""
        own = self.model_dump(exclude_defaults=True)
        names = (name for name, values in self.NAMES.items() if values == own)
        return next(names, ",".join(f"{key}:{self._text(value)}" for key, value in own.items()))

    @staticmethod
    def _text(value: float | None) -> str:
        return f"{value:g}"
