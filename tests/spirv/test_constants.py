import struct

import numpy as np
import pytest

from kazanpy.errors import UsageError
from kazanpy.spirv.constants import number_of
from kazanpy.spirv.reader import read_module
from tests.spirv.modules import named, shader

VALUES = """
%long = TypeInt 64 1; %byte = TypeInt 8 1; %ivec2 = TypeVector %int 2; %bvec2 = TypeVector %bool 2
%minus7 = Constant %int -7; %zero = Constant %int 0; %least = Constant %int 0x80000000
%minus1 = Constant %int -1; %small = Constant %byte -2; %true = ConstantTrue %bool
%false = ConstantFalse %bool; %tenth = Constant %float 0x3dcccccd
%huge = Constant %float 0x7f000000; %past = Constant %int 33
%v = ConstantComposite %ivec2 %two %minus7; %null = ConstantNull %ivec2
%mask = ConstantComposite %bvec2 %false %true
"""
DIVISIONS = ("SDiv", "UDiv", "SRem", "SMod", "UMod")


def plain(constant):
    if isinstance(constant.value, tuple):
        return [plain(part) for part in constant.value]
    return number_of(constant)


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("%int Op.SDiv %minus7 %two", -3),
        ("%int Op.SRem %minus7 %two", -1),
        ("%int Op.SMod %minus7 %two", 1),
        ("%uint Op.UDiv %minus7 %two", (2**32 - 7) // 2),
        ("%int Op.SDiv %least %minus1", -(2**31)),
        *((f"%int Op.{name} %minus7 %zero", -7) for name in DIVISIONS),
        ("%int Op.ShiftLeftLogical %two %past", 4),
        ("%int Op.ShiftRightLogical %two %past", 1),
        ("%int Op.ShiftRightArithmetic %minus7 %past", -4),
        ("%byte Op.ShiftLeftLogical %small %past", -4),
        ("%int Op.IMul %least %two", 0),
        ("%int Op.ShiftRightArithmetic %minus7 %two", -2),
        ("%int Op.ShiftRightLogical %minus1 %two", 2**30 - 1),
        ("%int Op.Not %two", -3),
        ("%long Op.SConvert %small", -2),
        ("%uint Op.UConvert %small", 254),
        ("%double Op.FConvert %tenth", float(np.float32(0.1))),
        ("%float Op.QuantizeToF16 %tenth", float(np.float16(0.1))),
        ("%float Op.QuantizeToF16 %huge", np.inf),
        ("%bool Op.SLessThan %minus7 %two", True),
        ("%bool Op.ULessThan %minus7 %two", False),
        ("%bool Op.LogicalNot %true", False),
        ("%int Op.Select %false %two %minus7", -7),
        ("%ivec2 Op.Select %mask %v %null", [0, -7]),
        ("%ivec2 Op.ISub %null %v", [-2, 7]),
        ("%ivec2 Op.VectorShuffle %null %v 3 0", [-7, 0]),
        ("%int Op.CompositeExtract %v 1", -7),
        ("%ivec2 Op.CompositeInsert %two %null 1", [0, 2]),
    ],
)
def test_operations(operation, expected):
    module = read_module(shader('Name %x "x"', f"{VALUES}; %x = SpecConstantOp {operation}"))
    assert plain(module.constants[named(module, "x")]) == expected


def specialized(declaration, value):
    notes = 'Name %x "x"; Decorate %x Decoration.SpecId 4'
    module = read_module(shader(notes, f"%x = {declaration}"), specialization={4: value, 9: 1})
    return module.constants[named(module, "x")].value


@pytest.mark.parametrize(
    ("declaration", "value", "bits"),
    [
        ("SpecConstant %int 0", -1, 0xFFFFFFFF),
        ("SpecConstant %uint 0", np.uint8(7), 7),
        ("SpecConstant %float 0", 1, 0x3F800000),
        ("SpecConstant %float 0", np.float32(-2), 0xC0000000),
        ("SpecConstant %float 0", struct.pack("<f", 0.5), 0x3F000000),
        ("SpecConstant %double 0 0", 1.0, 0x3FF << 52),
        ("SpecConstantTrue %bool", False, 0),
        ("SpecConstantFalse %bool", b"\0\1\0\0", 1),
    ],
)
def test_specialization(declaration, value, bits):
    assert specialized(declaration, value) == bits


@pytest.mark.parametrize("value", [1.5, -1, 2**32, b"12", "1", float("nan"), None, [1]])
def test_values_that_do_not_fit(value):
    with pytest.raises(UsageError, match=r"`x` \(id 4\) of shader has the type uint"):
        specialized("SpecConstant %uint 0", value)
