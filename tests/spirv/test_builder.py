"""Built modules pass spirv-val, and compute what numpy does."""

import itertools
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kazanpy as kz
from kazanpy import device
from kazanpy.spirv.layout import Placed
from kazanpy.spirv.reader import read_module
from kazanpy.spirv.stage import Stage
from tests.spirv.modules import glsl, leaves
from tests.spirv.validation import validated
from tests.test_manual import examples


def text(b):
    return kz.disassemble(validated(b.to_bytes()), names=True)


def declared(b, instruction):
    return set(re.findall(rf'{instruction} "?(\w+)', text(b)))


def run(b, *arrays, groups=1):
    pipeline = device.ComputePipeline(Stage(read_module(validated(b.to_bytes()), "built")))
    bindings = {(0, index): [device.Buffer(array)] for index, array in enumerate(arrays)}
    device.submit([device.Dispatch(pipeline=pipeline, groups=(groups, 1, 1), bindings=bindings)])


def buffer(b, type, binding=0):
    return b.variable(type, "StorageBuffer", DescriptorSet=0, Binding=binding)


def element(b, type, binding=0):
    """This workgroup's element of a new buffer."""
    if not hasattr(b, "group"):
        b.group = b.variable(b.vector(b.u32, 3), "Input", BuiltIn="WorkgroupId")
    index = b.load(b.access(b.group, 0))
    return b.access(buffer(b, b.struct([b.array(type)]), binding), 0, index)


def test_the_manual():
    names = {}
    exec("\n".join(examples("docs/spirv.md", "python")), names)
    data = np.array([0, 0, 2**32 - 1, 3, 2**31, 2**31, 5], np.uint32)
    run(names["b"], data)
    assert data[:2].tolist() == [7, 2]


def test_a_loop_control_takes_operands():
    b = kz.SpirvBuilder()
    with b.entry_point("GLCompute"), b.loop("MaxIterations", 8):
        b.break_()
    assert re.search(r"OpLoopMerge .* MaxIterations 8", text(b))


def test_types_and_constants_are_interned_and_primitives_are_named():
    b = kz.SpirvBuilder()
    with b.entry_point("GLCompute"):
        for make in (
            lambda: b.struct({"a": b.array(b.matrix(b.f32, 2, 3), 4), "b": b.bool}),
            lambda: b.constant(b.vector(b.f32, 2), 1.5),
            lambda: b.block(b.struct([b.u32])),
        ):
            assert make() is make()
        assert b.constant(b.f32, 0.0) is not b.constant(b.f32, -0.0)
        assert b.op.TypeStruct(b.u32) is not b.op.TypeStruct(b.u32)
        b.array(b.u32, b.spec_constant(b.u32, 3, spec_id=0))
    assert declared(b, r"OpName %\w+") == {"void", "bool", "u32", "f32", "main"}
    assert declared(b, "OpCapability") == {"Shader"}


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("name", ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"])
def test_add_with_overflow_at_the_edges(name, count):
    dtype = np.dtype(f"{name[0]}{int(name[1:]) // 8}")
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    edges = {low, low + 1, max(low, -1), 0, 1, high // 2, high // 2 + 1, high - 1, high}
    pairs = [*itertools.product(edges, repeat=2)] * count
    b = kz.SpirvBuilder()
    type = getattr(b, name) if count == 1 else b.vector(getattr(b, name), count)
    with b.entry_point("GLCompute"):
        left, right = element(b, type, 0), element(b, type, 1)
        total, overflowed = b.add_with_overflow(b.load(left), b.load(right))
        b.store(left, total)
        b.store(right, b.op.Select(type, overflowed, b.constant(type, 1), b.constant(type, 0)))
    sums, flags = np.array(pairs, dtype).T.copy()
    wrapped = sums + flags
    run(b, sums, flags, groups=len(pairs) // count)
    assert_array_equal(sums, wrapped)
    assert flags.tolist() == [not low <= x + y <= high for x, y in pairs]


def mixed_struct(b):
    vec3 = b.vector(b.f32, 3)
    inner = b.struct({"v": b.vector(b.f32, 2), "f": b.f32}, "Inner")
    matrices = b.array(b.matrix(b.f32, 2, 3), 2)
    members = [b.f32, vec3, b.f32, b.array(b.f32, 2), inner, b.f32, matrices, b.array(inner, 2)]
    return b.struct([*members, b.array(vec3, 2), b.matrix(b.f32, 2, 2), b.f32], "Mixed")


def glslang_offsets(layout, row_major):
    """Where glslang puts each float of the same struct, in floats."""
    source = f"""struct Inner {{ vec2 v; float f; }};
    layout(binding = 0, {layout}, {"row_major" if row_major else "column_major"}) buffer Mixed {{
        float a; vec3 b; float c; float d[2]; Inner e; float f; mat2x3 g[2]; Inner h[2];
        vec3 i[2]; mat2 j; float k; }};
    void main() {{ a = 1; }}"""
    module = read_module(glsl(source, "comp"), "peer")
    (type,) = (type for id, type in module.types.items() if module.names.get(id) == "Mixed")
    return [offset // 4 for _, offset in leaves(Placed(type))]


@pytest.mark.parametrize("version", [(1, 0), (1, 6)])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        (("std140", False), ("scalar", True)),
        (("std430", True), ("std140", True)),
        (("scalar", False), ("std430", False)),
    ],
)
def test_copies_between_layouts(source, target, version):
    b = kz.SpirvBuilder(version)
    plain = mixed_struct(b)
    blocks = [b.block(plain, layout, row_major=rows) for layout, rows in (source, target)]
    with b.entry_point("GLCompute"):
        local = b.variable(blocks[0])
        b.store(local, b.load(buffer(b, blocks[0], 0)))
        b.store(buffer(b, blocks[1], 1), b.load(local))
    assert local.type is b.pointer("Function", plain)
    assert text(b).count(" Block") == 2
    assert text(b).count("OpCopyLogical") == (2 if version >= (1, 4) else 0)
    given, found, expected = np.arange(1, 129, dtype="f4"), np.zeros(128, "f4"), np.zeros(128)
    expected[glslang_offsets(*target)] = given[glslang_offsets(*source)]
    run(b, given, found)
    assert_array_equal(found, expected)


def test_control_flow():
    def expected(n):
        total = 0
        for i in range(-2, n):
            if i > 9:
                break
            if i != 3:
                total += {0: 100, 1: 100, -1: 1000}.get(i, abs(i))
        return total

    b = kz.SpirvBuilder()
    with b.entry_point("GLCompute"):
        with b.function("magnitude", b.i32, {"x": b.i32}) as magnitude:
            (x,) = magnitude.parameters
            with b.if_(b.op.SLessThan(b.bool, x, b.constant(b.i32, 0))):
                b.return_(b.glsl.SAbs(b.i32, x))
            with b.else_():
                b.return_(x)
        place, total = element(b, b.i32), b.variable(b.i32, initializer=0)
        with b.for_range(-2, b.load(place)) as i:
            with b.if_(b.op.SGreaterThan(b.bool, i, b.constant(b.i32, 9))):
                b.break_()
                b.store(total, -1)
            term = b.variable(b.i32)
            with b.switch(i):
                with b.case(0, 1):
                    b.store(term, 100)
                with b.case(3):
                    b.continue_()
                with b.case():
                    b.store(term, b.call(magnitude, i))
                with b.case(-1):
                    b.store(term, 1000)
                    b.break_()
            b.store(total, b.op.IAdd(b.i32, b.load(total), b.load(term)))
        b.store(place, b.load(total))
    values = np.arange(-4, 14, dtype=np.int32)
    run(b, values, groups=len(values))
    assert values.tolist() == [*map(expected, range(-4, 14))]


def test_a_loop_of_raw_instructions_with_a_phi():
    b = kz.SpirvBuilder()
    with b.entry_point("GLCompute"):
        place, entry = element(b, b.u32), b.current_block
        header, merge, doubled = b.reserve(), b.reserve(), b.reserve(b.u32)
        b.op.Branch(header)
        b.op.Label(result=header)
        value = b.op.Phi(b.u32, b.constant(b.u32, 1), entry, doubled, header)
        b.op.IAdd(b.u32, value, value, result=doubled)
        again = b.op.ULessThan(b.bool, value, b.load(place))
        b.op.LoopMerge(merge, header, "None")
        b.op.BranchConditional(again, header, merge)
        b.op.Label(result=merge)
        b.store(place, value)
    values = np.array([1, 5, 64, 1000], np.uint32)
    run(b, values, groups=4)
    assert values.tolist() == [1, 8, 64, 1024]


@pytest.mark.parametrize(("version", "private"), [((1, 3), ""), ((1, 4), " %scale")])
def test_interfaces_follow_calls(version, private):
    b = kz.SpirvBuilder(version)
    vec4 = b.vector(b.f32, 4)
    position = b.variable(vec4, "Output", "position", BuiltIn="Position")
    color = b.variable(vec4, "Output", "color", Location=0)
    scale = b.variable(vec4, "Private", "scale", initializer=0.5)
    b.variable(vec4, "Input", "unused", Location=0)
    with b.function("shade") as shade:
        b.store(color, b.load(scale))
    with b.entry_point("Vertex", "vs"):
        b.store(position, (0, 0, 0, 1))
    with b.entry_point("Fragment", "fs", EarlyFragmentTests=True):
        b.call(shade)
    assert '"vs" %position\n' in text(b)
    assert f'"fs" %color{private}\n' in text(b)


def subgroup_sum(b):
    b.op.GroupNonUniformIAdd(b.u32, "Subgroup", "Reduce", b.constant(b.u32, 1))


def packed_dot(b):
    one = b.constant(b.u32, 1)
    b.op.UDot(b.u32, one, one, "PackedVectorFormat4x8Bit")


def linked_list(b):
    link = b.reserve()
    b.op.TypeForwardPointer(link, "PhysicalStorageBuffer")
    b.op.TypePointer("PhysicalStorageBuffer", b.block(b.struct([link, b.u32])), result=link)


@pytest.mark.parametrize(
    ("write", "capabilities", "extensions"),
    [
        (lambda b: b.f64, "Float64", ""),
        (lambda b: element(b, b.u8), "Int8 StorageBuffer8BitAccess", "8bit_storage"),
        (
            lambda b: b.op.AtomicIIncrement(b.u64, element(b, b.u64), "Device", "None"),
            "Int64 Int64Atomics",
            "",
        ),
        (
            lambda b: b.op.TypeImage(b.f32, "1D", 0, 0, 0, 2, "Rg32f"),
            "Sampled1D Image1D StorageImageExtendedFormats",
            "",
        ),
        (subgroup_sum, "GroupNonUniformArithmetic", ""),
        (packed_dot, "DotProduct DotProductInput4x8BitPacked", "integer_dot_product"),
        (linked_list, "PhysicalStorageBufferAddresses", "physical_storage_buffer"),
        (
            lambda b: b.op.MemoryBarrier("QueueFamily", "AcquireRelease|UniformMemory"),
            "VulkanMemoryModel",
            "vulkan_memory_model",
        ),
        (
            lambda b: b.extended("NonSemantic.DebugPrintf", 1, b.void, b.op.String("hi")),
            "",
            "non_semantic_info",
        ),
    ],
)
def test_capabilities_and_extensions_come_as_needed(write, capabilities, extensions):
    b = kz.SpirvBuilder((1, 3))
    with b.entry_point("GLCompute"):
        write(b)
    assert declared(b, "OpCapability") == {"Shader", *capabilities.split()}
    assert declared(b, "OpExtension") == {f"SPV_KHR_{each}" for each in extensions.split()}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.op.IAd(), "Did you mean `OpIAdd`"),
        (lambda b: b.op.IAdd(b.u32, 1, 2), "expected an id"),
        (lambda b: b.op.Undef(kz.SpirvBuilder().u32), "another builder"),
        (lambda b: b.glsl.FMax(b.f32, b.constant(b.f32, 1)), "lacks an operand"),
        (lambda b: b.op.CopyLogical(b.u32, b.constant(b.u32, 1)), r"needs SPIR-V 1\.4"),
        (lambda b: b.constant(b.u32, -1), "does not fit"),
        (lambda b: b.constant(b.u32, 1.5), "expected an integer"),
        (lambda b: b.constant(b.vector(b.u32, 2), (1, 2, 3)), "needs 2 parts"),
        (lambda b: b.store(b.variable(b.u32), b.constant(b.f32, 1)), "expected a value of type"),
        (lambda b: b.access(b.variable(b.struct({"x": b.u32})), "y"), "no member 'y'. It has x"),
        (lambda b: b.block(b.struct([b.bool])), "no layout"),
        (lambda b: b.variable(b.u32, "Uniform"), "must be a struct"),
        (lambda b: b.else_().__enter__(), "straight after"),
        (lambda b: b.break_(), "belongs in"),
        (lambda b: b.return_(1), "returns"),
        (lambda b: b.to_bytes(), "not finished"),
    ],
)
def test_mistakes_are_explained_and_leave_the_builder_sound(mistake, message):
    b = kz.SpirvBuilder((1, 3))
    with b.entry_point("GLCompute"), pytest.raises(kz.UsageError, match=message):
        mistake(b)
    validated(b.to_bytes())


def test_unfinished_work_is_refused():
    b = kz.SpirvBuilder()
    with b.entry_point("GLCompute"):
        b.op.Branch(b.reserve())
    with pytest.raises(kz.UsageError, match="only reserved"):
        b.to_bytes()
    with pytest.raises(kz.UsageError, match="can reach its end"), b.function("f", b.u32):
        pass
