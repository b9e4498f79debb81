"""Small modules in assembly, for the instructions and the forms that GLSL does not reach."""

import numpy as np
import pytest

from kazanpy.compilers import compile_glsl
from kazanpy.device import Buffer, BufferView, Image
from kazanpy.device.standalone import compile_stage
from kazanpy.errors import UnsupportedError, UsageError
from kazanpy.spirv.assembler import assemble
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from tests.cpus import assert_same_bits, on_every_cpu
from tests.shader.computing import compute, dispatch

NUMBERS = [*range(17), 72]


def module(body, declarations="", notes="", *, head="", globals="", after="", size=1):
    """%a is a buffer of words, %pN points at word N, %N is the number N and %i the invocation's."""
    constants = "".join(f"%_{n} = OpConstant %uint {n}\n" for n in NUMBERS)
    pointers = "".join(f"%p{n} = OpAccessChain %word_in %a %_0 %_{n}\n" for n in range(12))
    return assemble(f"""
        OpCapability Shader OpCapability VariablePointers OpCapability Int64 OpCapability Int16
        OpCapability Float16 OpCapability Float64 OpCapability GroupNonUniformBallot
        {head} %glsl = OpExtInstImport "GLSL.std.450"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %a %index {globals}
        OpExecutionModeId %main LocalSizeId %_{size} %_1 %_1
        {notes}
        OpDecorate %a DescriptorSet 0 OpDecorate %a Binding 0 OpDecorate %words ArrayStride 4
        OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
        OpDecorate %index BuiltIn LocalInvocationIndex OpDecorate %word_in ArrayStride 4
        %void = OpTypeVoid %action = OpTypeFunction %void %bool = OpTypeBool
        %uint = OpTypeInt 32 0 %int = OpTypeInt 32 1 %float = OpTypeFloat 32
        %ushort = OpTypeInt 16 0 %ulong = OpTypeInt 64 0
        %half = OpTypeFloat 16 %double = OpTypeFloat 64 %uvec2 = OpTypeVector %uint 2
        {constants}
        %words = OpTypeRuntimeArray %uint %block = OpTypeStruct %words
        %block_in = OpTypePointer StorageBuffer %block %a = OpVariable %block_in StorageBuffer
        %word_in = OpTypePointer StorageBuffer %uint %local = OpTypePointer Function %uint
        %input = OpTypePointer Input %uint %index = OpVariable %input Input
        {declarations}
        %main = OpFunction %void None %action %entry = OpLabel
        %scratch = OpVariable %local Function
        {pointers} %i = OpLoad %uint %index
        {body}
        OpReturn OpFunctionEnd {after}""")


def words(given, *parts, bound=(), specialization=None, **options):
    data = np.array(given, np.int64).astype(np.uint32)
    dispatch(module(*parts, **options), data, *bound, specialization=specialization)
    return data.view(np.int32).tolist()


def stores(*ids):
    return "".join(f" OpStore %p{n} %{id} " for n, id in enumerate(ids))


ATOMICS = {  # the operands after the scope, and the new value where the old one is -6
    "Load": ("%_0", -6),
    "Exchange": ("%_0 %_3", 3),
    "CompareExchange": ("%_0 %_0 %_3 %old", 3),
    "CompareExchange ": ("%_0 %_0 %_3 %_4", -6),
    "IIncrement": ("%_0", -5),
    "IDecrement": ("%_0", -7),
    "IAdd": ("%_0 %_3", -3),
    "ISub": ("%_0 %_3", -9),
    "SMin": ("%_0 %_3", -6),
    "UMin": ("%_0 %_3", 3),
    "SMax": ("%_0 %_3", 3),
    "UMax": ("%_0 %_3", -6),
    "And": ("%_0 %_3", 2),
    "Or": ("%_0 %_3", -5),
    "Xor": ("%_0 %_3", -7),
}
PLACES = {  # notes, declarations, and the instruction that makes the pointer
    "buffer": ("", "%it = OpVariable %private Private", "OpCopyObject %word_in %p2"),
    "shared": (
        "",
        "%shared = OpTypePointer Workgroup %uint %it = OpVariable %shared Workgroup",
        "OpCopyObject %shared %it",
    ),
    "image": (
        "OpDecorate %it DescriptorSet 0 OpDecorate %it Binding 1",
        """%image = OpTypeImage %uint 2D 0 0 0 2 R32ui %texel = OpTypePointer Image %uint
        %handle = OpTypePointer UniformConstant %image %it = OpVariable %handle UniformConstant
        %xy = OpConstantComposite %uvec2 %_1 %_2""",
        "OpImageTexelPointer %texel %it %xy %_0",
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_atomics(place):
    notes, declarations, pointer = PLACES[place]
    body = f"%at = {pointer} %old = OpLoad %uint %p0"
    for n, (name, (operands, _)) in enumerate(ATOMICS.items()):
        body += f"""
            OpAtomicStore %at %_2 %_0 %old
            %was{n} = OpAtomic{name} %uint %at %_2 {operands}
            %is{n} = OpAtomicLoad %uint %at %_2 %_0
            %first{n} = OpPtrAccessChain %word_in %p3 %_{n} OpStore %first{n} %was{n}
            %second{n} = OpPtrAccessChain %word_in %first{n} %_15 OpStore %second{n} %is{n}"""
    declarations = "%private = OpTypePointer Private %uint " + declarations
    bound = [Image("R32_UINT", 2, 3).view()]
    result = words([-6] + [0] * 32, body, declarations, notes, globals="%it", bound=bound)
    assert result[3:] == [-6] * len(ATOMICS) + [new for _, new in ATOMICS.values()]


def test_image_atomics_are_bounded_and_choose_their_descriptor_by_lane():
    images = [Image("R32_UINT", 3, 1), None, Image("R32_UINT", 2, 1)]
    row = np.zeros(4, np.uint32)
    declarations = """layout(binding = 0, r32ui) uniform uimage2D all[3];
        layout(binding = 1, r32ui) uniform uimageBuffer row;"""
    body = """imageAtomicAdd(all[nonuniformEXT(i % 4)], ivec2(i / 4 % 4, 0), i);
        imageAtomicMax(row, int(i % 5) - 1, i);"""
    bound = [[image and image.view() for image in images], BufferView(Buffer(row[:3]), "R32_UINT")]
    dispatch(compute(body, declarations), *bound, groups=2)
    assert images[0].texels().tolist() == [[0 + 16, 4 + 20, 8 + 24]]
    assert images[2].texels().tolist() == [[2 + 18, 6 + 22]]
    assert row.tolist() == [31, 27, 28, 0]
    with pytest.raises(UsageError, match="need texels of 4 bytes, but R8_UINT is bound"):
        dispatch(compute(body, declarations), bound[0], BufferView(Buffer(4), "R8_UINT"))


def test_wide_atomics():
    data = np.uint64([2**32 - 5, 0])
    body = "atomicAdd(a[0], uint64_t(i)); atomicMax(a[1], uint64_t(i) << 40);"
    dispatch(compute(body, "layout(binding = 0) buffer A { uint64_t a[]; };"), data, groups=4)
    assert data.tolist() == [2**32 - 5 + sum(range(64)), 63 << 40]


def test_barriers():
    data = np.zeros(40, np.uint32)
    body = "s[i] = i * i; memoryBarrierShared(); subgroupBarrier(); barrier(); a[i] = s[39 - i];"
    declarations = "layout(binding = 0) buffer A { uint a[]; }; shared uint s[40];"
    dispatch(compute(body, declarations, 40), data)
    assert data.tolist() == [i * i for i in reversed(range(40))]


def test_pointers():
    body = """%n = OpLoad %uint %p0 %near = OpInBoundsAccessChain %word_in %a %_0 %n
        %far = OpPtrAccessChain %word_in %near %_2 %apart = OpPtrDiff %uint %p1 %far
        %same = OpPtrEqual %bool %far %p7 %other = OpPtrNotEqual %bool %far %p7
        %yes = OpSelect %uint %same %_1 %_0 %no = OpSelect %uint %other %_1 %_0
        %chosen = OpSelect %word_in %same %far %null OpCopyMemory %scratch %chosen
        %copied = OpLoad %uint %scratch %length = OpArrayLength %uint %a 0"""
    body += stores("apart", "yes", "no", "copied", "length")
    result = words([5, 0, 0, 0, 0, 0, 0, 77], body, "%null = OpConstantNull %word_in")
    assert result[:5] == [-6, 1, 0, 77, 8]


def test_each_lane_may_point_into_a_buffer_of_its_own():
    """Lanes 0 to 3 choose %a, two elements of an array of buffers, and one past its end."""
    notes = "OpDecorate %many DescriptorSet 0 OpDecorate %many Binding 1"
    declarations = """%blocks = OpTypeRuntimeArray %block
        %blocks_in = OpTypePointer StorageBuffer %blocks
        %many = OpVariable %blocks_in StorageBuffer"""
    body = """%n = OpISub %uint %i %_1 %other = OpAccessChain %word_in %many %n %_0 %_1
        %first = OpIEqual %bool %i %_0 %chosen = OpSelect %word_in %first %p5 %other
        %found = OpLoad %uint %chosen OpStore %chosen %i
        %own = OpAccessChain %word_in %a %_0 %i OpStore %own %found"""
    arrays = [np.uint32([10, 11]), np.uint32([20, 21])]
    head = "OpCapability RuntimeDescriptorArray OpCapability StorageBufferArrayNonUniformIndexing"
    options = {"head": head, "notes": notes, "globals": "%many", "size": 4}
    assert words([9] * 6, body, declarations, bound=[arrays], **options) == [9, 11, 21, 0, 9, 0]
    assert [each.tolist() for each in arrays] == [[10, 1], [20, 2]]


def test_device_addresses():
    links = Buffer(np.zeros(4, np.uint64))
    address = links.device_address
    links.data.view(np.uint64)[:] = address + 16, 5, 0, 9
    declarations = """#extension GL_EXT_buffer_reference : enable
        layout(buffer_reference) buffer Link;
        layout(buffer_reference, buffer_reference_align = 8) buffer Link { Link next; uint n; };
        layout(binding = 0) buffer A { uint64_t a[]; };"""
    data = np.uint64([address, 0])
    body = "Link second = Link(a[0]).next; a[1] = second.n; a[0] = uint64_t(second) - a[0];"
    dispatch(compute(body, declarations, 1), data)
    assert data.tolist() == [16, 9]


def test_control_flow():
    body = """OpBranch %top
        %top = OpLabel %k = OpPhi %uint %_0 %entry %next %again
        %sum = OpPhi %uint %_0 %entry %more %again
        %go = OpULessThan %bool %k %i OpLoopMerge %done %again None
        OpBranchConditional %go %again %done
        %again = OpLabel %step = OpFunctionCall %uint %weigh %k
        %more = OpIAdd %uint %sum %step %next = OpIAdd %uint %k %_1 OpBranch %top
        %done = OpLabel %own = OpAccessChain %word_in %a %_0 %i OpStore %own %sum"""
    weigh = """%weigh = OpFunction %uint None %unary %x = OpFunctionParameter %uint %start = OpLabel
        OpSelectionMerge %never None OpSwitch %x %else 1 %one
        %one = OpLabel OpReturnValue %_72 %else = OpLabel OpReturnValue %_2
        %never = OpLabel OpUnreachable OpFunctionEnd"""
    unary = "%unary = OpTypeFunction %uint %uint"
    assert words([9] * 4, body, unary, after=weigh, size=4) == [0, 2, 74, 76]


def test_a_broadcast_from_a_lane_that_is_chosen_at_run_time():
    body = """%n = OpLoad %uint %p0 %odd = OpBitwiseAnd %uint %i %_8 %lane = OpIAdd %uint %n %odd
        %got = OpGroupNonUniformBroadcast %uint %_3 %i %lane OpStore %p1 %got"""
    assert words([3, 0], body, size=4) == [3, 3]


def test_what_only_describes_a_module_changes_nothing():
    head = """OpExtension "SPV_KHR_non_semantic_info"
        OpExtension "SPV_KHR_relaxed_extended_instruction"
        %debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"
        %chat = OpExtInstImport "NonSemantic.Chat"
        %print = OpExtInstImport "NonSemantic.DebugPrintf" """
    notes = """%file = OpString "a.comp" OpSourceExtension "none"
        OpSource GLSL 450 %file "void" OpSourceContinued " main"
        OpName %main "main" OpMemberName %block 0 "words" OpModuleProcessed "a tool"
        OpDecorateString %a UserSemantic "data" OpMemberDecorateString %block 0 UserSemantic "all"
        OpDecorateId %seven UniformId %_3
        OpDecorate %second Binding 1 OpDecorate %second DescriptorSet 0
        %second = OpDecorationGroup OpGroupDecorate %second %b
        OpDecorate %later Offset 8 %later = OpDecorationGroup OpGroupMemberDecorate %later %pair 0
        OpDecorate %pair Block"""
    declarations = """OpLine %file 1 1 %pair = OpTypeStruct %uint OpNoLine
        %one = OpExtInstWithForwardRefsKHR %void %debug DebugTypeFunction %_0 %two
        %two = OpExtInst %void %debug DebugTypeBasic %file %_8 %_3 %_0
        %pair_in = OpTypePointer StorageBuffer %pair %b = OpVariable %pair_in StorageBuffer
        %unknown = OpUndef %uint"""
    body = """OpNop OpLine %file 2 1 %three = OpExtInst %void %chat 3 %i %main
        %at = OpAccessChain %word_in %b %_0 %seven = OpLoad %uint %at OpBranch %next
        %next = OpLabel OpLine %file 3 1 %same = OpPhi %uint %seven %entry OpNoLine
        %said = OpExtInst %void %print 1 %file %same"""
    options = {"head": head, "globals": "%b", "after": "%four = OpExtInst %void %chat 4 %main"}
    bound = [np.uint32([5, 6, 7])]
    body += stores("same", "unknown")
    assert words([9, 9], body, declarations, notes, bound=bound, **options) == [7, 0]


def test_logical_copies_and_results_through_pointers():
    declarations = """%first = OpTypeArray %uint %_2 %second = OpTypeArray %uint %_2
        %real = OpTypePointer Private %float %whole = OpVariable %real Private
        %x = OpConstant %float 5.75"""
    body = """%n = OpLoad %uint %p0 %pair = OpCompositeConstruct %first %_1 %n
        %copy = OpCopyLogical %second %pair %last = OpCompositeExtract %uint %copy 1
        %part = OpExtInst %float %glsl Modf %x %whole %five = OpLoad %float %whole
        %significand = OpExtInst %float %glsl Frexp %x %scratch %exponent = OpLoad %uint %scratch
        %b1 = OpBitcast %uint %part %b2 = OpBitcast %uint %five
        %b3 = OpBitcast %uint %significand"""
    body += stores("last", "exponent", "b1", "b2", "b3")
    result = words([8] * 5, body, declarations, globals="%whole")
    assert result == [8, 3, *np.float32([0.75, 5, 5.75 / 8]).view("i4")]


SPECIALIZED = {  # of x = -7 and y = 2, and of the booleans t and f
    "%uint": {
        "SNegate %x": 7, "Not %x": 6, "IAdd %x %y": -5, "ISub %x %y": -9, "IMul %x %y": -14,
        "UDiv %x %y": 2**31 - 4, "SDiv %x %y": -3, "UMod %x %y": 1, "SRem %x %y": -1,
        "SMod %x %y": 1, "ShiftRightLogical %x %y": 2**30 - 2, "ShiftRightArithmetic %x %y": -2,
        "ShiftLeftLogical %x %y": -28, "BitwiseOr %x %y": -5, "BitwiseXor %x %x": 0,
        "BitwiseAnd %x %_15": 9, "Select %f %x %y": 2, "CompositeExtract %shuffled 0": 9,
        "CompositeExtract %shuffled 1": -7, "SConvert %short": -7, "UConvert %short": 65529,
    },
    "%bool": {
        "LogicalOr %t %f": 1, "LogicalAnd %t %f": 0, "LogicalNot %f": 1, "LogicalEqual %t %f": 0,
        "LogicalNotEqual %t %f": 1, "IEqual %x %y": 0, "INotEqual %x %y": 1, "ULessThan %x %y": 0,
        "SLessThan %x %y": 1, "UGreaterThan %x %y": 1, "SGreaterThan %x %y": 0,
        "ULessThanEqual %x %y": 0, "SLessThanEqual %x %y": 1, "UGreaterThanEqual %x %y": 1,
        "SGreaterThanEqual %x %y": 0, "LogicalEqual %true %false": 0,
    },
    "%float": {"QuantizeToF16 %third": 0x3EAAA000, "FConvert %narrow": 0x3EAAA000},
}  # fmt: skip
AS_WORD = {"%uint": "OpCopyObject %uint {}", "%bool": "OpSelect %uint {} %_1 %_0"}


def test_every_operation_on_specialization_constants():
    declarations = """%x = OpSpecConstant %uint 0 %y = OpSpecConstant %uint 2
        %t = OpSpecConstantFalse %bool %f = OpSpecConstantTrue %bool
        %true = OpConstantTrue %bool %false = OpConstantFalse %bool
        %third = OpSpecConstant %float 0.33333 %narrow = OpSpecConstantOp %half FConvert %third
        %short = OpSpecConstantOp %ushort UConvert %x %both = OpSpecConstantComposite %uvec2 %x %y
        %changed = OpSpecConstantOp %uvec2 CompositeInsert %_9 %both 1
        %shuffled = OpSpecConstantOp %uvec2 VectorShuffle %both %changed 3 0"""
    notes = "OpDecorate %x SpecId 0 OpDecorate %t SpecId 1 OpDecorate %f SpecId 2"
    cases = [(type, *each) for type, table in SPECIALIZED.items() for each in table.items()]
    body = "%at0 = OpCopyObject %word_in %p0"
    for n, (type, operation, _) in enumerate(cases):
        declarations += f" %c{n} = OpSpecConstantOp {type} {operation}"
        body += f""" %w{n} = {AS_WORD.get(type, "OpBitcast %uint {}").format(f"%c{n}")}
            OpStore %at{n} %w{n} %at{n + 1} = OpPtrAccessChain %word_in %at{n} %_1"""
    given = {0: 2**32 - 7, 1: True, 2: False}
    result = words([99] * len(cases), body, declarations, notes, specialization=given)
    assert result == [expected for *_, expected in cases]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("mode", ["RTE", "RTZ", "RTP", "RTN"])
@pytest.mark.parametrize("source", ["f4", "f8"])
def test_rounding_modes(mode, source):
    ladder = np.arange(0x7C01, dtype=np.uint16).view("f2")  # from 0 to infinity
    ladder = np.concatenate([-ladder[::-1], ladder])
    edges = [1e-30, 2**-25, 1, 1 + 2**-11, 1 + 2**-11 + 2**-40, 65504, 65519, 65520, 1e30, np.inf]
    x = np.append(edges, 2.0 ** np.random.default_rng(2).uniform(-26, 17, 118)).astype(source)
    x = np.concatenate([x, -x])
    down = ladder[np.searchsorted(ladder.astype("f8"), x, "right") - 1]
    up = ladder[np.searchsorted(ladder.astype("f8"), x)]
    expected = {"RTE": x.astype("f2"), "RTZ": np.where(x > 0, down, up), "RTP": up, "RTN": down}
    notes = f"OpDecorate %narrow FPRoundingMode {mode} OpDecorate %id BuiltIn GlobalInvocationId"
    declarations = """%uvec3 = OpTypeVector %uint 3 %ids = OpTypePointer Input %uvec3
        %id = OpVariable %ids Input"""
    wide = "float" if source == "f4" else "double"
    for binding, name, size in (1, wide, x.itemsize), (2, "half", 2):
        notes += f""" OpDecorate %b{binding} DescriptorSet 0
            OpDecorate %b{binding} Binding {binding}
            OpDecorate %{name}s ArrayStride {size} OpDecorate %s{binding} Block
            OpMemberDecorate %s{binding} 0 Offset 0"""
        declarations += f""" %{name}s = OpTypeRuntimeArray %{name}
            %s{binding} = OpTypeStruct %{name}s
            %in{binding} = OpTypePointer StorageBuffer %s{binding}
            %e{binding} = OpTypePointer StorageBuffer %{name}
            %b{binding} = OpVariable %in{binding} StorageBuffer"""
    body = f"""%xyz = OpLoad %uvec3 %id %n = OpCompositeExtract %uint %xyz 0
        %from = OpAccessChain %e1 %b1 %_0 %n %to = OpAccessChain %e2 %b2 %_0 %n
        %wide = OpLoad %{wide} %from
        %narrow = OpFConvert %half %wide OpStore %to %narrow"""
    head = "OpCapability StorageBuffer16BitAccess"
    code = module(body, declarations, notes, head=head, globals="%id %b1 %b2", size=16)

    def converted():
        result = np.zeros(x.size, "f2")
        dispatch(code, Buffer(4), x, result, groups=x.size // 16)
        return result

    assert_same_bits(on_every_cpu(converted), expected[mode])


def test_texels_widen_as_the_operands_say():
    declarations = """%image = OpTypeImage %uint Buffer 0 0 0 2 Unknown
        %uvec4 = OpTypeVector %uint 4
        %handle = OpTypePointer UniformConstant %image %it = OpVariable %handle UniformConstant"""
    notes = "OpDecorate %it DescriptorSet 0 OpDecorate %it Binding 1"
    head = """OpCapability ImageBuffer OpCapability StorageImageReadWithoutFormat
        OpCapability StorageImageWriteWithoutFormat"""
    for format, flag, expected in ("R8_SINT", "SignExtend", -3), ("R8_UINT", "ZeroExtend", 253):
        body = f"""%row = OpLoad %image %it %texel = OpImageRead %uvec4 %row %_0 {flag}
            OpImageWrite %row %_1 %texel {flag} %red = OpCompositeExtract %uint %texel 0"""
        row = np.int8([-3, 0])
        options = {"head": head, "globals": "%it", "bound": [BufferView(Buffer(row), format)]}
        assert words([0], body + stores("red"), declarations, notes, **options) == [expected]
        assert row.tolist() == [-3, -3]


@pytest.mark.parametrize("mode", ["DenormFlushToZero", "RoundingModeRTZ"])
def test_modes_that_would_be_ignored_are_refused(mode):
    with pytest.raises(UnsupportedError, match=f"execution mode {mode}, of the capability {mode}"):
        words([0], "", notes=f"OpExecutionMode %main {mode} 32", head=f"OpCapability {mode}")


def test_a_capability_is_refused_only_where_it_is_used():
    head = 'OpCapability FMAKHR OpExtension "SPV_KHR_fma"'
    assert words([0], stores("_5"), head=head) == [5]
    with pytest.raises(UnsupportedError, match=r"OpFmaKHR .* capability FMAKHR"):
        words([0], "%x = OpBitcast %float %i %y = OpFmaKHR %float %x %x %x", head=head)


def test_an_output_that_would_be_ignored_is_refused():
    source = """#version 450
    #extension GL_EXT_fragment_shading_rate : require
    void main() { gl_PrimitiveShadingRateEXT = 1; }"""
    with pytest.raises(UnsupportedError, match="of the capability FragmentShadingRateKHR"):
        compile_stage(Stage(read_module(compile_glsl(source, "vert"))))
