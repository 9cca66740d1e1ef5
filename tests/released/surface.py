"""The names that a release offers, and their arguments.

To freeze a new release, run this file with that release's package on the path:

    python tests/released/surface.py > tests/fixtures/release_X.Y/names.json
"""

import ast
import inspect
import json
import pkgutil
from importlib import import_module

import pydantic

PACKAGE = "opencda_marl"


def arguments(function):
    """In order, as `name`, `name=` where it is optional, and `*` before keyword-only ones."""
    spelt = []
    for parameter in inspect.signature(function).parameters.values():
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        if parameter.kind is parameter.KEYWORD_ONLY and not any(a[0] == "*" for a in spelt):
            spelt.append("*")
        spelt.append(stars + parameter.name + "=" * (parameter.default is not parameter.empty))
    return " ".join(spelt)


def members(cls):
    """The methods, attributes and fields of a class, those from our other classes included."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith(PACKAGE)]
    names = {name for base in ours for name in vars(base)} | set(fields(cls))
    return sorted(n for n in names if not n.startswith(("_", "model_")))


def fields(cls):
    if issubclass(cls, pydantic.BaseModel):
        return cls.model_fields
    return getattr(cls, "__dataclass_fields__", ())


def call_of(value):
    """The arguments of a function or a constructor of ours; None for anything else."""
    value = getattr(value, "py_func", value)  # a numba kernel
    if not str(getattr(value, "__module__", "")).startswith(PACKAGE):
        return None
    if not inspect.isclass(value):
        return arguments(value) if inspect.isroutine(value) else None
    if hasattr(value, "_fields") or inspect.isfunction(value.__init__):
        return None if issubclass(value, pydantic.BaseModel) else arguments(value)
    return None


def offered_by(module):
    """What a module defines. A package also offers what it imports from ours."""
    names, is_package = set(getattr(module, "__all__", ())), hasattr(module, "__path__")
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            stored = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", 0), ast.Store))
            names |= {n.id for n in stored if isinstance(n, ast.Name) and hasattr(module, n.id)}
        elif isinstance(node, ast.ImportFrom) and is_package and node.module.startswith(PACKAGE):
            names |= {alias.asname or alias.name for alias in node.names}
    names |= set(vars(module).get("_LOADED_ON_USE", ()))
    return sorted(name for name in names if not name.startswith("_"))


def surface():
    """By module, each name (or `Class.member`) with its arguments."""
    found = {}
    for info in pkgutil.walk_packages(import_module(PACKAGE).__path__, f"{PACKAGE}."):
        module = import_module(info.name)
        names = found[info.name] = {}
        for name in offered_by(module):
            names[name] = call_of(value := getattr(module, name))
            if inspect.isclass(value) and value.__module__ == info.name:
                for member in members(value):
                    names[f"{name}.{member}"] = call_of(getattr(value, member, None))
    return found


if __name__ == "__main__":
    print(json.dumps(surface(), indent=0))
