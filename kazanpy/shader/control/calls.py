"""Real calls. A large function is emitted once, as a procedure with a `Shader` of its own.

The caller puts the mask, the arguments and the global variables that the function uses into a
frame, and the function leaves its results there. A variable in registers is copied in and out.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from kazanpy.jit.graph.kinds import I32, PTR
from kazanpy.jit.graph.program import lane_count
from kazanpy.jit.graph.value import TRUE, Value
from kazanpy.jit.language.control import Procedure, procedure, return_if
from kazanpy.jit.language.memory import Pointer, stack
from kazanpy.shader.context import Host, Shader
from kazanpy.shader.control.inlining import called_functions
from kazanpy.shader.control.steps import Steps
from kazanpy.shader.memory.pointers import CellPointer
from kazanpy.shader.values import Data
from kazanpy.shader.variables.large_arrays import is_large, local_memory, reserve, store, view
from kazanpy.shader.variables.parcels import Frame, Parcel, Unpack
from kazanpy.shader.variables.places import declare_resources
from kazanpy.spirv.module import Function

_MOST_SHAPES = 8
"""Of one function's arguments. After that many, products are passed as they are."""

_FINISHED = 1
"""What a procedure returns, unless the work was cancelled."""

Inline = Callable[[Shader, Function, Sequence[Data]], Steps[tuple[bool, Data]]]
"""Emits a function's body. It tells whether any lane can return, and the result."""


class _Site:
    """What a call passes."""

    def __init__(
        self, shader: Shader, function: Function, given: dict[int, Data], *, keeps_products: bool
    ) -> None:
        """`given` has the parameters and the global variables by id, and under the function's own
        id the memory for a large result."""
        self.shader, self.function = shader, function
        self.cells = {id: each for id, each in given.items() if isinstance(each, CellPointer)}
        self.parcel = parcel = Parcel(shader, keeps_products=keeps_products)
        self.memory = {k: v for k, v in shader.host._asdict().items() if isinstance(v, Pointer)}
        parcel.values += [*(each.address for each in self.memory.values())]
        parcel.values += [shader.mask, shader.helpers]
        parcel.shape += self.cells
        self._unpack = {
            id: parcel.pack(each.load(shader) if id in self.cells else each)
            for id, each in given.items()
        }

    def receive(self, values: Iterator[Value]) -> Shader:
        """The callee's side."""
        memory = {name: Pointer(next(values), steady=p.steady) for name, p in self.memory.items()}
        host = Host(**memory)  # type: ignore[arg-type]
        callee = Shader(self.shader.bound, host, next(values), next(values))
        declare_resources(callee)
        for id, unpack in self._unpack.items():
            if id in self.cells:
                callee.values[id] = CellPointer(id, self.cells[id].type)
            (callee.cells if id in self.cells else callee.values)[id] = unpack(callee, values)
        return callee


class _Version(NamedTuple):
    """A function as emitted for arguments of one shape."""

    code: Procedure
    inputs: Frame
    outputs: Frame
    unpack: Unpack
    """Gives the result, the helpers, the mask, and the changed cells. None stands for no change."""
    changed: Sequence[int]
    returns: bool
    local_bytes: int


class Calls:
    """Those of one entry point."""

    def __init__(self, shader: Shader, inline: Inline) -> None:
        self._variables, self._inline = called_functions(shader), inline
        self._versions: dict[int, dict[Hashable, list[_Version]]] = defaultdict(dict)
        self._frames: dict[tuple[Shader, Procedure], Pointer] = {}
        self._deepest: dict[Shader, int] = defaultdict(int)
        """The most local memory that any of its callees takes."""

    def is_called(self, function: Function, arguments: Sequence[Data]) -> bool:
        """Not if it could reach a variable by two names, which copying would tell apart."""
        if function.id not in self._variables:
            return False
        cells = [each.key for each in arguments if isinstance(each, CellPointer)]
        return len(set(cells).difference(self._variables[function.id])) == len(cells)

    def body(
        self, shader: Shader, function: Function, arguments: Sequence[Data]
    ) -> Steps[tuple[bool, Data]]:
        """Emits the whole of a kernel's or a procedure's code."""
        outcome: tuple[bool, Data] = yield self._inline(shader, function, arguments)
        reserve(shader, self._deepest[shader], f"a call in {shader.module.label(function.id)}")
        return outcome

    def call(
        self, shader: Shader, function: Function, arguments: Sequence[Data]
    ) -> Steps[tuple[bool, Data]]:
        """Tells whether any lane can return, and the result. The mask changes if some may not."""
        given = {id: shader.values[id] for id in self._variables[function.id]}
        given.update(zip((each.result for each in function.parameters), arguments, strict=True))
        if is_large(function.type.result):
            given[function.id] = local_memory(shader, function.type.result)
        few = len(self._versions[function.id]) < _MOST_SHAPES
        site = _Site(shader, function, given, keeps_products=few)
        version = yield from self._version_for(site)
        self._deepest[shader] = max(self._deepest[shader], version.local_bytes)
        if (shader, version.code) not in self._frames:
            size = max(version.inputs.size, version.outputs.size)
            self._frames[shader, version.code] = stack(size)
        frame = self._frames[shader, version.code]
        version.inputs.store(frame, site.parcel.values)
        return_if(version.code(frame) != _FINISHED)
        result, helpers, mask, *cells = version.unpack(shader, version.outputs.load(frame))
        if helpers is not None:
            shader.helpers = helpers
        if mask is not None:
            shader.mask = mask
        for id, data in zip(version.changed, cells, strict=True):
            site.cells[id].store(shader, data)
        return version.returns, view(shader, given[function.id]) if function.id in given else result

    def _version_for(self, site: _Site) -> Steps[_Version]:
        """Integers that are uniform stay so, since they steer loops and choose what is loaded.
        A call that cannot keep to that gets a second version, and a third takes anything."""
        values = site.parcel.values
        versions = self._versions[site.function.id].setdefault(tuple(site.parcel.shape), [])
        for version in versions:
            if all(v.lanes <= lanes for v, lanes in zip(values, version.inputs.lanes, strict=True)):
                return version
        steers = [each.kind is PTR or (each.kind is I32 and len(versions) < 2) for each in values]
        lanes = [v.lanes if kept else lane_count() for v, kept in zip(values, steers, strict=True)]
        versions.append((yield from self._emit(site, Frame(values, lanes))))
        return versions[-1]

    def _emit(self, site: _Site, inputs: Frame) -> Steps[_Version]:
        function = site.function
        with procedure() as (code, frame):
            callee = site.receive(inputs.load(frame))
            # Calls that multiply can run for years without a loop.
            return_if(callee.host.cancel.load_atomic(I32) != 0)
            mask, before = callee.mask, {id: callee.cells[id] for id in site.cells}
            arguments = [callee.values[each.result] for each in function.parameters]
            returns, result = yield self.body(callee, function, arguments)
            if function.id in callee.values:
                store(callee, callee.values[function.id], result)
                result = None
            changed = [id for id, data in before.items() if callee.cells[id] is not data]
            parcel = Parcel(callee)
            helpers = callee.helpers if callee.has_discarded else None
            left = None if callee.mask is mask else callee.mask
            unpack = parcel.pack((result, helpers, left, *(callee.cells[id] for id in changed)))
            outputs = Frame(parcel.values, [each.lanes for each in parcel.values])
            outputs.store(frame, parcel.values)
            return_if(TRUE, _FINISHED)
        return _Version(code, inputs, outputs, unpack, changed, returns, callee.local_bytes)
