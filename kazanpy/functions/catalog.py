"""The functions of a module, with their parameters as the author declared them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kazanpy.compilers.library import PREFIX, Library, is_resource, resource_name
from kazanpy.compilers.signatures import Signature
from kazanpy.functions.usage import code_of, direction_of
from kazanpy.spirv.grammar import Op, StorageClass
from kazanpy.spirv.module import Function, Module
from kazanpy.spirv.types import (
    ImageType,
    PointerType,
    SampledImageType,
    SamplerType,
    Type,
    innermost,
)


class Parameter(NamedTuple):
    name: str
    spelling: str  # of its type
    direction: str
    type: Type | None
    """Of its value. None for a texture or buffer, which is the same for every element."""
    passed: Type | None
    """What the SPIR-V function takes. None if it reads the global `uniform` instead."""
    uniform: str = ""


@dataclass(eq=False, frozen=True)
class Overload:
    module: Module
    function: Function
    name: str
    result: str
    parameters: tuple[Parameter, ...]
    from_source: bool

    @property
    def key(self) -> str:
        return f"{self.name}({', '.join(each.spelling for each in self.parameters)})"

    def __str__(self) -> str:
        parameters = (
            f"{each.direction} {each.spelling} {each.name}".removeprefix("in ")
            for each in self.parameters
        )
        return f"{self.result} {self.name}({', '.join(parameters)})"


def overloads(module: Module, library: Library | None) -> Iterator[Overload]:
    declared: dict[int, tuple[str, Signature]] = {}
    for function in module.functions.values() if library else ():
        keeper = _name(module, function)
        if library and keeper in library.keepers:
            calls = (each.operands[0] for each in code_of(function) if each.op == Op.FunctionCall)
            declared[function.id if library.forwards else next(calls)] = (
                keeper,
                library.keepers[keeper],
            )
    entries = {entry.function for entry in module.entry_points}
    forwards = bool(library and library.forwards)
    for id, function in module.functions.items():
        if id in declared:
            yield _declared(module, function, *declared[id], forwards)
        elif not (forwards or id in entries or _name(module, function).startswith(PREFIX)):
            yield _inferred(module, function, library is not None)


def _name(module: Module, function: Function) -> str:
    """glslang follows a name with its parameters' types, as in `mix(vf3;f1;`."""
    return module.names.get(function.id, "").partition("(")[0] or f"_{function.id}"


def _pointee(passed: Type) -> Type:
    by_address = getattr(passed, "storage", None) == StorageClass.PhysicalStorageBuffer
    return passed.pointee if isinstance(passed, PointerType) and not by_address else passed


def _value_type(passed: Type) -> Type | None:
    type = _pointee(passed)
    return None if isinstance(innermost(type), ImageType | SamplerType | SampledImageType) else type


def _declared(
    module: Module, function: Function, keeper: str, signature: Signature, forwards: bool
) -> Overload:
    parameters, types = [], iter(function.type.parameters)
    for index, each in enumerate(signature.parameters):
        head = each.name, each.type + each.sizes, each.direction
        if forwards and is_resource(each):
            parameters.append(Parameter(*head, None, None, resource_name(keeper, index)))
        else:
            passed = next(types)
            parameters.append(Parameter(*head, _value_type(passed), passed))
    name = signature.name.removeprefix(PREFIX)
    return Overload(module, function, name, signature.result, tuple(parameters), True)


def _inferred(module: Module, function: Function, from_source: bool) -> Overload:
    parameters = tuple(
        Parameter(
            module.names.get(each.result) or f"_{index}",
            str(_pointee(passed)),
            direction_of(module, function, index),
            _value_type(passed),
            passed,
        )
        for index, (each, passed) in enumerate(
            zip(function.parameters, function.type.parameters, strict=True)
        )
    )
    name, result = _name(module, function), str(function.type.result)
    return Overload(module, function, name, result, parameters, from_source)
