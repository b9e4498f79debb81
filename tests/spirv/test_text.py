"""The assembler and the disassembler."""

import random
import shutil
import struct
import subprocess

import numpy as np
import pytest

import kazanpy as kz
from kazanpy import assemble, disassemble
from kazanpy.cli import main
from tests.spirv.modules import glsl
from tests.spirv.validation import is_valid, validated

SAMPLE = r"""
; Version: 1.5
OpCapability Shader OpCapability Int64 ; line ends mean nothing
OpExtension "SPV_KHR_non_semantic_info"
%glsl = OpExtInstImport "GLSL.std.450"
%print = OpExtInstImport "NonSemantic.DebugPrintf"
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "main"
%format = OpString "a \"quote\"; a \\, é, and
a second line"
OpName %wide "1 odd name"
%void = OpTypeVoid
%signature = OpTypeFunction %void
%f32 = OpTypeFloat 32
%i64 = OpTypeInt 64 1
%pointer = OpTypePointer Function %f32
%wide = OpSpecConstant %i64 -5000000000
%twice = OpSpecConstantOp %i64 IAdd %wide %wide
%nan = OpConstant %f32 -0x1.0002p+128
%main = OpFunction %void Inline|Pure %signature
%7 = OpLabel
%local = OpVariable %pointer Function %nan
%x = OpLoad %f32 %local Aligned|Volatile 4
%root = OpExtInst %f32 %glsl Sqrt %x
%printed = OpExtInst %void %print DebugPrintf %format %root
OpSelectionMerge %end None
OpSwitch %twice %end -1 %case 0x100000000 %case
%case = OpLabel
OpBranch %end
%end = OpLabel
OpReturn
OpFunctionEnd
"""
LITERALS = [
    ("Int 8 1", "-128", [0xFFFFFF80]),
    ("Int 16 1", "0xffff", [0xFFFFFFFF]),
    ("Int 16 0", "65535", [0xFFFF]),
    ("Int 32 0", "017", [15]),
    ("Int 32 1", "-0x10", [0xFFFFFFF0]),
    ("Int 64 1", "-2", [0xFFFFFFFE, 0xFFFFFFFF]),
    ("Int 64 0", "0x123456789", [0x23456789, 1]),
    ("Float 16", "-2", [0xC000]),
    ("Float 16", "0.3", [0x34CC]),  # towards zero; the nearest is 0x34CD
    ("Float 16", "0x1p-24", [1]),
    ("Float 16", "0x1.ffcp+16", [0x7FFF]),
    ("Float 16 BFloat16KHR", "1.5", [0x3FC0]),
    ("Float 32", "-0", [0x80000000]),
    ("Float 32", ".1", [0x3DCCCCCD]),
    ("Float 32", "1.00000005960464477539062500001", [0x3F800001]),  # a tie, as a double
    ("Float 32", "1e-45", [1]),
    ("Float 32", "0x1p+128", [0x7F800000]),
    ("Float 32", "-0x1.000002p+128", [0xFF800001]),
    ("Float 64", "0x1p-1074", [1, 0]),
    ("Float 64", "0x1.8p+1024", [0, 0x7FF80000]),
]


def words(data):
    return list(struct.unpack(f"<{len(data) // 4}I", data))


def constant(type, literal):
    return f"%1 = OpType{type}\n%2 = OpConstant %1 {literal}\n"


@pytest.mark.parametrize(("type", "literal", "expected"), LITERALS)
def test_literals(type, literal, expected):
    data = assemble(constant(type, literal))
    assert words(data)[-len(expected) - 3 :] == [len(expected) + 3 << 16 | 43, 1, 2, *expected]
    assert "OpConstant" in disassemble(data)
    assert assemble(disassemble(data)) == data


@pytest.mark.parametrize("width", [16, 32, 64])
def test_floats_of_every_class_round_trip(width):
    generator, fraction = random.Random(width), np.finfo(f"f{width // 8}").nmant
    exponents = (1 << width - 1) - (1 << fraction)
    for _ in range(100):
        any_bits = generator.getrandbits(width)
        for bits in (any_bits, any_bits | exponents, any_bits & ~exponents):
            raw = " ".join(f"!{bits >> shift & 0xFFFFFFFF}" for shift in range(0, width, 32))
            data = assemble(constant(f"Float {width}", raw))
            text = disassemble(data)
            assert assemble(text) == data
            value = np.array(bits, f"u{width // 8}").view(f"f{width // 8}")
            if np.isfinite(value):
                literal = text.split()[-1]
                assert (
                    value.dtype.type((float.fromhex if "x" in literal else float)(literal)) == value
                )


def test_the_sample_is_valid_and_the_validator_can_say_no():
    assert words(validated(assemble(SAMPLE)))[1] == 0x10500
    assert words(assemble(SAMPLE, version=(1, 3)))[1] == 0x10300
    assert not is_valid(assemble(SAMPLE.replace("OpCapability Int64", "")))


def compiled():
    return glsl(
        """layout(binding = 0) uniform sampler2D image; layout(location = 0) out vec4 color;
        void main() { color = sin(textureLodOffset(image, gl_FragCoord.xy, .1, ivec2(-1))); }""",
        "frag",
    )


@pytest.mark.parametrize("make", [compiled, lambda: assemble(SAMPLE)])
def test_modules_round_trip(make):
    data = make()
    again = assemble(disassemble(data))
    assert (again[:8], again[12:]) == (data[:8], data[12:])  # all but the generator
    named = disassemble(data, names=True)
    assert "%main = OpFunction %void" in named or "%_1_odd_name = OpSpecConstant %i64" in named
    assert len(validated(assemble(named))) == len(data)


@pytest.mark.skipif(not shutil.which("spirv-as"), reason="needs spirv-as")
def test_spirv_as_agrees():
    texts = [SAMPLE.replace("%print DebugPrintf", "%print 1"), disassemble(assemble(SAMPLE))]
    texts += [disassemble(compiled()), disassemble(compiled(), names=True)]
    texts += [constant(type, literal) for type, literal, _ in LITERALS if "KHR" not in type]
    for text in texts:
        command = ["spirv-as", "--preserve-numeric-ids", "-o", "-", "-"]
        assert assemble(text)[20:] == subprocess.check_output(command, input=text.encode())[20:]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("OpCapability !99", [0x20011, 99]),
        ("OpCapability Shader !0x20011 2", [0x20011, 1, 0x20011, 2]),
        ('%2 = OpConstant !1 "ab" -1 1.0 %9', [0x7002B, 1, 2, 0x6261, 2**32 - 1, 0x3F800000, 9]),
        ("OpUnknown(999, 2) 5 OpNop", [0x203E7, 5, 0x10000]),
        ("OpStore %1 %2 Nontemporal|Aligned 8", [0x5003E, 1, 2, 6, 8]),
        ("%a = OpUndef %1", [0x30001, 1, 2]),
    ],
)
def test_words(text, expected):
    data = assemble(text)
    assert words(data)[5:] == expected
    assert assemble(disassemble(data)) == data


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("OpRetrun", "Did you mean `OpReturn`"),
        ("OpCapability Shadr", "not a known Capability"),
        ("OpTypeVoid", "needs a result"),
        ("%x = OpReturn", "has no result"),
        ("!0 OpReturn OpTypeX", "not an instruction"),
        ("%x =", "ends in the middle"),
        ("%u8 = OpTypeVoid", "already defined"),
        ("OpStore %a", "lacks an operand"),
        ("OpStore %a %b Aligned", "lacks an operand"),
        ("OpBranch %a %b", "too many"),
        ("OpBranch 3", "expected an id"),
        ('OpName %a "open', "no end"),
        ("%x = OpConstant %u8 256", "does not fit"),
        ("%x = OpConstant %u8 -1", "does not fit"),
        ("%x = OpConstant %u8 1.5", "not an integer"),
        ("%x = OpConstant %f32 1e39", "does not fit"),
        ("%x = OpConstant %f32 1e999999999", "does not fit"),
        ("%x = OpConstant %f32 nan", "not a floating-point"),
        ("%x = OpConstant %y 1", "declared above"),
        ("OpSwitch %y %a 1 %b", "selector"),
        ("%x = OpExtInst %f32 %y Sin %z", "OpExtInstImport"),
        pytest.param("%x = OpTypeStruct" + " %u8" * 65534, "65535", id="too long"),
    ],
)
def test_errors_give_the_line(line, message):
    with pytest.raises(kz.CompileError, match=rf"^bad.spvasm:3: .*{message}"):
        assemble(f"%u8 = OpTypeInt 8 0\n%f32 = OpTypeFloat 32\n{line}", "bad.spvasm")


def test_damaged_modules_round_trip_or_are_refused():
    generator, original, read = random.Random(1), words(assemble(SAMPLE)), 0
    for _ in range(300):
        damaged = original.copy()
        index = generator.randrange(5, len(damaged))
        damaged[index] = generator.choice([0, 1, 52, damaged[index] ^ 1 << generator.randrange(32)])
        try:
            text = disassemble(struct.pack(f"<{len(damaged)}I", *damaged))
        except kz.SpirvError:
            continue
        read += 1
        again = words(assemble(text))
        assert len(again) == len(damaged)
        assert again[5:] == damaged[5:], text
    assert read > 200


def test_files_load_and_the_command_line_prints_them(tmp_path, capsys):
    path = tmp_path / "sine.spvasm"
    path.write_text(disassemble(compiled()))
    assert kz.Shader(path).spirv[20:] == compiled()[20:]
    assert main(["compile", "--emit", "spvasm", str(path)]) == 0
    status, text = capsys.readouterr().out.split("\n", 1)
    assert status.startswith("OK")
    assert len(validated(assemble(text))) == len(compiled())
    path.write_text("\nOpNonsense")
    with pytest.raises(kz.CompileError, match=r"sine\.spvasm:2"):
        kz.Shader(path)
