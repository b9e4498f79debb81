"""Finds the variables that are only ever a constant array.

To index a constant, compilers copy it to a variable first, often inside the loop that reads it.
Such a variable becomes a table that all lanes share, and the copy goes.
"""

from collections import Counter

from kazanpy.shader.spaces import Packed
from kazanpy.spirv.grammar import Op, StorageClass
from kazanpy.spirv.layout import scalar_size
from kazanpy.spirv.module import Constant
from kazanpy.spirv.stage import Stage
from kazanpy.spirv.types import ArrayType, PointerType

_LEAST_SCALARS = 17
"""Smaller arrays do as well in registers."""


def constant_variables(stage: Stage) -> dict[int, Constant]:
    module = stage.module
    if not any(each.type.scalars >= _LEAST_SCALARS for each in module.constants.values()):
        return {}
    blocks = [block for function in stage.functions for block in function.blocks.values()]
    code = [each for block in blocks for each in (*block.phis, *block.body, block.terminator)]
    roots: dict[int, int] = {}
    contents: dict[int, int] = {}
    other_uses: Counter[int] = Counter()
    for each in [*(module.definitions[id] for id in stage.used_variables), *code]:
        first = each.operands[0] if each.operands else 0
        if each.op == Op.Variable and first in (StorageClass.Function, StorageClass.Private):
            roots[each.result] = each.result
            if len(each.operands) > 1:
                contents[each.result] = each.operands[1]
        elif each.op in (Op.AccessChain, Op.InBoundsAccessChain) and first in roots:
            roots[each.result] = roots[first]
    for each in code:
        if each.op == Op.Store and roots.get(each.operands[0]) == each.operands[0]:
            target, source = each.operands[:2]
            other_uses[target] += contents.setdefault(target, source) != source
            other_uses[roots.get(source, 0)] += 1
        elif each.op not in (Op.Load, Op.AccessChain, Op.InBoundsAccessChain, Op.Variable):
            other_uses.update(roots[id] for id in each.operands if id in roots)
    found = {
        id: module.constants.get(value) for id, value in contents.items() if not other_uses[id]
    }
    return {id: constant for id, constant in found.items() if constant and _is_table(constant)}


def _is_table(constant: Constant) -> bool:
    type = constant.type
    return (
        isinstance(type, ArrayType)
        and type.scalars >= _LEAST_SCALARS
        and constant.value is not None
    )


def table_bytes(constant: Constant) -> bytes:
    data = bytearray(Packed(constant.type).size)

    def write(part: Constant, layout: Packed) -> None:
        if isinstance(part.value, tuple):
            for index, child in enumerate(part.value):
                write(child, layout.child(index))
        elif part.value and not isinstance(part.type, PointerType):
            size = scalar_size(part.type)
            data[layout.offset : layout.offset + size] = part.value.to_bytes(size, "little")

    write(constant, Packed(constant.type))
    return bytes(data)
