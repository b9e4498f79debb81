"""The public surface of whichever kazanpy is imported, as plain data."""

import argparse
import dis
import inspect
from importlib import import_module
from types import SimpleNamespace

import pytest

import kazanpy
from kazanpy import testing
from kazanpy.cli import _parser

RESULTS = {
    "Report": "debug.checks",
    "Explanation": "debug.explanations",
    "Finding": "debug.findings",
    "Function": "functions.loading",
    "Functions": "functions.loading",
}
"""The classes of what public functions return, whether or not they are exported."""
SPECIAL = ("__init__", "__call__", "__array__", "__getitem__", "__iter__", "__len__")


def parameters(function):
    """Spelled as in a definition, without annotations."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return [f"{'*,' * (p.kind is p.KEYWORD_ONLY)}{p}{',/' * (not p.kind)}" for p in bare]


def members(cls):
    constructors = [inspect.unwrap(base.__init__) for base in cls.__mro__[:-1]]
    code = [each for function in constructors for each in dis.get_instructions(function)]
    assigned = [each.argval for each in code if each.opname == "STORE_ATTR"]
    found = {name: "attribute" for name in assigned if not name.startswith("_")}
    for name in dir(cls):
        if name in SPECIAL or not name.startswith("_"):
            member = getattr(cls, name)
            if inspect.isfunction(member) or inspect.ismethod(member):
                found[name] = parameters(member)
            elif name not in SPECIAL:
                found[name] = "attribute"
    return found


def names():
    """A function's parameters, an error's bases, or "attribute", by dotted name."""
    public = {name: getattr(kazanpy, name) for name in kazanpy.__all__}
    found = dict.fromkeys([*public, "__version__"], "attribute")
    public |= {name: getattr(import_module(f"kazanpy.{at}"), name) for name, at in RESULTS.items()}
    for name, value in public.items():
        if not inspect.isclass(value):
            found[name] = parameters(value)
        elif issubclass(value, Exception):
            found |= {f"{name} is a {base.__name__}": "attribute" for base in value.__mro__[1:-3]}
        else:
            found |= {f"{name}.{key}": each for key, each in members(value).items()}
    for name in RESULTS:  # Only kazanpy makes these.
        del found[f"{name}.__init__"]
    return found | {"testing.GoldenImage.__call__": parameters(testing.GoldenImage.__call__)}


def flags():
    """What each flag and positional argument takes, by its command and its spelling."""
    (commands,) = (e for e in _parser()._actions if isinstance(e, argparse._SubParsersAction))
    plugin = argparse.ArgumentParser(add_help=False)
    group = SimpleNamespace(addoption=plugin.add_argument)
    testing.pytest_addoption(
        SimpleNamespace(getgroup=lambda *_: group), pytest.PytestPluginManager()
    )
    parsers = {f"kazanpy {name}": each for name, each in commands.choices.items()}
    parsers |= {"kazanpy": _parser(), "pytest": plugin}
    found = {}
    for command, parser in parsers.items():
        for place, action in enumerate(parser._get_positional_actions()):
            found[f"{command} argument {place + 1}"] = action.nargs
        for action in parser._get_optional_actions():
            for flag in action.option_strings:
                found[f"{command} {flag}"] = action.nargs
                found |= {f"{command} {flag} {each}": None for each in action.choices or ()}
    return found
