import subprocess
import sys

import pytest

from kazanpy.spirv import grammar
from kazanpy.spirv.grammar import GLSL, Capability, Dim, ImageOperands, Op
from kazanpy.spirv.operands import MalformedError, decode
from kazanpy.spirv.spelling import op_named


def test_numbers_are_the_specifications():
    assert (Op.FAdd, Op.Phi, GLSL.FAbs, Dim.D2, Dim.Cube) == (129, 245, 4, 1, 3)
    assert ImageOperands(10) == ImageOperands.Lod | ImageOperands.ConstOffset


def test_syntax_has_operands_capabilities_and_version():
    load = grammar.instruction_syntax(Op.Load)
    assert (load.has_type, load.has_result) == (True, True)
    assert load.operands == (("IdRef", ""), ("MemoryAccess", "?"))
    assert grammar.instruction_syntax(Op.CopyLogical).version == (1, 4)
    assert op_named("OpSDotKHR") is op_named("OpSDot") is Op.SDot
    assert grammar.enumerant_syntax("ExecutionModel", 3).capabilities == (Capability.Geometry,)
    assert len(grammar.glsl_syntax(GLSL.FClamp).operands) == 3


def test_every_row_parses_and_names_a_known_kind():
    rules = [*map(grammar.instruction_syntax, Op), *map(grammar.glsl_syntax, GLSL)]
    for kind, values in grammar.ENUMERANTS.items():
        rules += [grammar.enumerant_syntax(kind, value) for value in values]
    kinds = {operand.kind for rule in rules for operand in rule.operands}
    others = kinds - {*grammar.ENUMERANTS, *grammar.PAIRS}
    assert all(kind.startswith(("Id", "Literal")) for kind in others)


def test_mask_parameters_follow_in_bit_order():
    # Aligned (2) takes a literal; MakePointerVisible (16) takes a scope id.
    assert decode(Op.Load, (7, 18, 4, 9)) == [
        ("IdRef", 7),
        ("MemoryAccess", 18),
        ("LiteralInteger", 4),
        ("IdScope", 9),
    ]


@pytest.mark.parametrize("words", [(7, 2), (7, 0, 1), (7, 1 << 30)])
def test_operands_that_break_the_grammar(words):
    with pytest.raises(MalformedError):
        decode(Op.Load, words)


def test_the_package_needs_neither_llvm_nor_numpy():
    code = "import sys, kazanpy.spirv.describe; print({'llvmlite', 'numpy'} & {*sys.modules})"
    root = grammar.__file__.rpartition("kazanpy")[0]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"set()"
