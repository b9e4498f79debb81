"""One call: the choice of an overload, broadcasting, and the dispatch."""

import math
from collections import namedtuple
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import suggest
from kazanpy.api.compute import dispatch
from kazanpy.api.shader import Shader
from kazanpy.api.spelling import has_rows_first
from kazanpy.api.submitting import at_once
from kazanpy.api.uniforms import declared_types, spell_key
from kazanpy.compilers.library import PREFIX
from kazanpy.device.physical.limits import check_total
from kazanpy.errors import LimitError, UnsupportedError, UsageError
from kazanpy.functions.catalog import Overload
from kazanpy.functions.entry import GROUP_SIZE, Entry, stage_inputs
from kazanpy.functions.values import Fitted, dtype_of, fit, join, leaves
from kazanpy.spirv.grammar import StorageClass

MAX_BATCH_BYTES = 1 << 30
"""Of any one buffer in a dispatch, whose offsets have 31 bits."""

_stage_inputs = lru_cache(maxsize=256)(stage_inputs)


class Match(NamedTuple):
    overload: Overload
    fitted: list[Fitted]
    resources: dict[str, Any]

    @property
    def cost(self) -> tuple[int, int]:
        """Three numbers are one vec3 before they are three floats."""
        axes = sum(len(each.leaf.shape) for each in self.fitted)
        return -axes, sum(each.cost for each in self.fitted)


def choose(overloads: Sequence[Overload], given: Sequence[Any], named: Mapping[str, Any]) -> Match:
    matches, refusals = [], []
    for overload in overloads:
        try:
            matches.append(_match(overload, given, named))
        except (UsageError, UnsupportedError) as error:
            refusals.append(type(error)(f"{overload}: {error}"))
    if not matches and len(refusals) == 1:
        raise refusals[0]
    if not matches:
        heading = f"no overload of `{overloads[0].name}` takes these arguments."
        raise UsageError("\n  ".join([heading, *map(str, refusals)]))
    least = min(each.cost for each in matches)
    best = [each for each in matches if each.cost == least]
    if len(best) > 1:
        keys = " or ".join(f'["{each.overload.key}"]' for each in best)
        raise UsageError(f"the arguments fit several overloads equally. Choose {keys}.")
    return best[0]


def _match(overload: Overload, given: Sequence[Any], named: Mapping[str, Any]) -> Match:
    taken = {each.name: each for each in overload.parameters if each.direction != "out"}
    values = dict(zip(taken, given, strict=False))
    for name in named:
        if name not in taken:
            raise UsageError(f"it takes no argument `{name}`. {suggest(name, taken)}")
        if name in values:
            raise UsageError(f"`{name}` is given twice")
    if len(given) + len(named) != len(taken):
        outs = " Its `out` parameters are returned." * (len(taken) < len(overload.parameters))
        count = f"{len(taken)} argument{'s' * (len(taken) != 1)}"
        raise UsageError(f"it takes {count}, not {len(given) + len(named)}.{outs}")
    values |= named
    match, rows_first = Match(overload, [], {}), has_rows_first(overload.module)
    for name, each in taken.items():
        if each.type:
            match.fitted.extend(fit(name, dtype_of(each.type, rows_first), values[name]))
        else:
            match.resources[each.uniform or name] = values[name]
    _broadcast(match.fitted)
    return match


def _broadcast(fitted: Sequence[Fitted]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*(each.outer for each in fitted))
    except ValueError:
        shapes = ", ".join(str(each.outer) for each in fitted)
        raise UsageError(f"the arguments' leading axes do not broadcast: {shapes}") from None


def _fit_inputs(overload: Overload, inputs: Mapping[str, Any]) -> list[Fitted]:
    module, wanted = overload.module, _stage_inputs(overload)
    known = [each.name for each in module.variables.values() if each.storage == StorageClass.Input]
    for name in inputs:
        if name not in (*known, *wanted):
            raise UsageError(f"{module.name} has no input `{name}`. {suggest(name, known)}")
    fitted = []
    for name, type in wanted.items():
        if name not in inputs:
            raise UsageError(f"it reads the input `{name}` ({type}). Give that in `inputs`.")
        fitted += fit(name, dtype_of(type, has_rows_first(module)), inputs[name])
    return fitted


@lru_cache(maxsize=256)
def _prepare(overload: Overload, varying: tuple[bool, ...], quads: bool) -> tuple[Entry, Shader]:
    shader = Shader.__new__(Shader)
    shader._stage = entry = Entry(overload, varying, quads)
    return entry, shader


def run(
    match: Match,
    inputs: Mapping[str, Any],
    uniforms: Mapping[Any, Any],
    quads: bool,
    timeout: float | None,
) -> Any:
    fitted = match.fitted + _fit_inputs(match.overload, inputs)
    shape = _broadcast(fitted)
    count = math.prod(shape)
    if quads and (len(shape) < 2 or shape[-1] % 2 or shape[-2] % 2):
        raise UsageError(f"`quads` needs even numbers of rows and columns, not the shape {shape}")
    # One element shares the code of many.
    varying = tuple(count <= 1 or math.prod(each.outer) > 1 for each in fitted)
    entry, shader = _prepare(match.overload, varying, quads)
    call = entry.call
    ports = call.results + call.discarded
    outputs = [leaf for port in ports for leaf in leaves(port.dtype)]
    given = [each.leaf for each, varies in zip(fitted, varying, strict=True) if varies]
    width = sum(math.prod(leaf.shape) * np.dtype(leaf.dtype).itemsize for leaf in given + outputs)
    check_total(f"elements of the shape {shape}", count * width)
    try:
        rows = [
            _rows(each, shape, quads) if varies else _rows(each, each.outer, False)
            for each, varies in zip(fitted, varying, strict=True)
        ]
        results = [np.zeros((count, *leaf.shape), leaf.dtype) for leaf in outputs]
    except MemoryError:
        raise LimitError(f"there is not the memory for elements of the shape {shape}") from None
    bindings = [
        each.binding for port in (call.count, *call.arguments, *ports) for each in port.buffers
    ]
    _check_uniforms(uniforms, entry, [*bindings, *call.resources.values()])
    fixed = {call.resources.get(name, name): each for name, each in _used(match).items()}
    widest = max((each[:1].nbytes for each in rows + results), default=1) or 1
    batch = max(MAX_BATCH_BYTES // widest // GROUP_SIZE, 1) * GROUP_SIZE
    for start in range(0, count, batch):
        size = min(batch, count - start)
        parts = (each[start : start + size] if len(each) > 1 else each for each in rows + results)
        data = (each.reshape(-1).view(np.uint8) for each in (np.array(size, np.uint32), *parts))
        buffers = dict(zip(bindings, data, strict=True))
        groups = -(-size // GROUP_SIZE)
        with at_once():
            dispatch(shader, groups, uniforms={**uniforms, **fixed, **buffers}, timeout=timeout)
    parts = (_shaped(each, shape, quads) for each in results)
    values = [join(p.dtype, shape, [next(parts) for _ in p.buffers]) for p in ports]
    if len(values) > 1:
        return _tuple_of(tuple(port.name for port in ports))(*values)
    return values[0] if values else None


def _check_uniforms(uniforms: Mapping[Any, Any], entry: Entry, added: Sequence[object]) -> None:
    """As a dispatch does, but against only what the author declared."""
    hidden = set(map(spell_key, added))
    names = (name for name in declared_types([entry]) if name not in hidden)
    known = [name for name in names if " " not in name and not name.startswith(PREFIX)]
    for key in uniforms:
        if spell_key(key) not in known:
            raise UsageError(f"{entry.name} has no uniform `{key}`. {suggest(key, known)}")


def _used(match: Match) -> dict[Any, Any]:
    """Slang drops the global of a resource parameter that the function ignores."""
    names = {each.name for each in match.overload.module.variables.values()}
    dropped = {each.uniform for each in match.overload.parameters} - names
    return {name: value for name, value in match.resources.items() if name not in dropped}


def _rows(fitted: Fitted, shape: tuple[int, ...], quads: bool) -> NDArray[Any]:
    """A dense row for each element. With `quads`, each four rows are a 2x2 block of pixels."""
    inner = fitted.leaf.shape
    with np.errstate(over="ignore"):
        values = np.broadcast_to(fitted.values.astype(fitted.leaf.dtype, copy=False), shape + inner)
    if quads and values.size:
        values = values.reshape(-1, 2, shape[-1] // 2, 2, *inner).swapaxes(1, 2)
    return np.ascontiguousarray(values).reshape(-1, *inner)


def _shaped(rows: NDArray[Any], shape: tuple[int, ...], quads: bool) -> NDArray[Any]:
    inner = rows.shape[1:]
    if quads and rows.size:
        rows = rows.reshape(-1, shape[-1] // 2, 2, 2, *inner).swapaxes(1, 2)
    return rows.reshape(shape + inner)


@lru_cache(maxsize=256)
def _tuple_of(names: tuple[str, ...]) -> Any:
    return namedtuple("Results", names, rename=True)
