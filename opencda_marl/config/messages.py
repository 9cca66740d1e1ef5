"""One message that says where a setting is wrong, what is wrong and how to mend it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, NoReturn, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.schema import Config
from opencda_marl.errors import ConfigError, suggest

Model = TypeVar("Model", bound=BaseModel)

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_EXPECTED = {
    "model_type": "must be a section of keys",
    "dict_type": "must be a section of keys",
    "tuple_type": "must be a list, as in [a, b]",
    "too_short": "must not be empty",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "float_parsing": "must be a number, written like 0.001 or 1e-3",
    "int_parsing": "must be a whole number, written like 100000, 100_000 or 1e5",
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    "string_type": "must be text",
    "int_from_float": "must be a whole number",
}


def refuse(stack: Layer, path: KeyPath, cause: str) -> NoReturn:
    """A number at the end of the path is an item of a list, as in `phases[1]`."""
    key = f"{'.'.join(path[:-1])}[{path[-1]}]" if path[-1].isdigit() else ".".join(path)
    raise ConfigError(f"{stack.origin(path)}: {key} {cause}")


def parsed(model: type[Model], values: Any, stack: Layer, prefix: KeyPath = ()) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem, *others = error.errors()
        place = _place(model, where := _without_branches(problem, values))
        alike = [each for each in others if _without_branches(each, values) == where]
        if alike and all(each["type"] in _EXPECTED for each in (problem, *alike)):
            kinds = (_EXPECTED[each["type"]].removeprefix("must be ") for each in (problem, *alike))
            problem["type"], problem["msg"] = (
                "union",
                "must be " + " or ".join(dict.fromkeys(kinds)),
            )
        path = (*prefix, *place.keys)
        # A list's items are numbered from 0, as in `flows[1]`.
        raise ConfigError(
            f"{stack.origin(path)}: {'.'.join((*prefix, place.text)).strip('.')} "
            + _cause(place.section, place.keys, problem, prefix)
        ) from error


def _without_branches(problem: Mapping[str, Any], values: Any) -> list[str | int]:
    """The problem's location, without the names that pydantic gives to a union's members."""
    kept = []
    for key in problem["loc"]:
        if (isinstance(values, Mapping) and key in values) or (
            isinstance(key, int) and isinstance(values, list | tuple) and key < len(values)
        ):
            values = values[key]
        elif (isinstance(values, list | tuple) and isinstance(key, str)) or (
            values is problem["input"] and problem["type"] != "missing"
        ):
            continue
        kept.append(key)
    return kept


class _Place(NamedTuple):
    keys: KeyPath
    text: str
    section: type[BaseModel]  # the innermost section that holds the key


def _place(model: type[BaseModel], location: Sequence[str | int]) -> _Place:
    keys, text = [key for key in location if isinstance(key, str)], ""
    for depth, key in enumerate(location):
        if isinstance(key, str):
            text += f".{key}"
        elif depth + 1 < len(location):
            text += f"[{key}]"
    for key in keys[:-1]:
        field = model.model_fields.get(key)
        model = next(_sections_in(field.annotation), model) if field else model
    return _Place(tuple(keys), text.lstrip("."), model)


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)


def _cause(
    model: type[BaseModel], path: KeyPath, problem: Mapping[str, Any], prefix: KeyPath
) -> str:
    if problem["type"] == "missing":
        return "is required"
    if problem["type"] == "extra_forbidden":
        return f"is not a known key. {_nearest_key((*prefix, *path), model)}"
    field = model.model_fields.get(path[-1]) if path else None
    rules = [*(field.metadata if field else ()), problem.get("ctx", {})]
    bounds = {
        words: bound
        for rule in rules
        for name, words in _BOUNDS.items()
        if (bound := rule.get(name) if isinstance(rule, dict) else getattr(rule, name, None))
        is not None
    }
    if problem["type"].startswith(("greater_than", "less_than")):
        within = " and ".join(f"{words} {bound:,}" for words, bound in bounds.items())
        return f"must be {within}; got {str(problem['input'])[:80]}"
    if problem["type"] == "value_error":
        expected = str(problem["ctx"]["error"])
    else:
        expected = _EXPECTED.get(problem["type"], re.sub(r"^\w+ should", "must", problem["msg"]))
    got = "nothing" if problem["input"] is None else repr(problem["input"])[:80]
    return (
        expected
        if isinstance(problem["input"], dict) and problem["type"] == "value_error"
        else f"{expected}; got {got}"
    )


def _nearest_key(unknown: KeyPath, model: type[BaseModel]) -> str:
    """Prefer the same name in another section: the key is more often misplaced than misspelt."""
    key = unknown[-1]
    elsewhere = [path for path in key_paths(Config) if path[-1] == key]
    # A key of one algorithm's section is not suggested for another's, as that would not help.
    if elsewhere and unknown not in elsewhere and len(unknown) < 3:
        return f"Did you mean {' or '.join(repr('.'.join(path)) for path in elsewhere)}?"
    return suggest(key, model.model_fields)


@cache
def key_paths(model: type[BaseModel], prefix: KeyPath = ()) -> list[KeyPath]:
    """Every key of the schema, sections included."""
    paths = []
    for key, field in model.model_fields.items():
        paths.append((*prefix, key))
        if isinstance(field.default, BaseModel):
            paths += key_paths(type(field.default), (*prefix, key))
    return paths
