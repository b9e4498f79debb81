import numpy as np
import pytest

from benchmarks.vulkan import PeerError
from benchmarks.vulkan.binding import VK, struct
from tests.vulkan.gpu import COMPUTE, FLOAT, GENERAL, descriptor_type, floats, only_kazanpy, whole

OUT = "layout(binding = 9) buffer Out { float results[]; };"
INLINE, COMBINED = "INLINE_UNIFORM_BLOCK", "COMBINED_IMAGE_SAMPLER"


class Probe:
    """A set, with a buffer at binding 9 for the values of some expressions."""

    def __init__(self, gpu, *bindings, **info):
        self.gpu, self.out = gpu, gpu.buffer(np.zeros(8, np.float32))
        self.layout = gpu.set_layout(*bindings, (9, "STORAGE_BUFFER", 1), **info)
        self.set = gpu.set(self.layout)
        gpu.update(self.set, 9, "STORAGE_BUFFER", pBufferInfo=whole(self.out))

    def values(self, declarations, *expressions, offsets=()):
        body = "".join(f"results[{n}] = {each};" for n, each in enumerate(expressions))
        source = f"{declarations} {OUT} void main() {{ {body} }}"
        self.gpu.dispatch(source, self.gpu.layout(self.layout), self.set, offsets)
        return self.out.data[: len(expressions)].tolist()


def numbered(gpu, *values):
    return whole(*(gpu.buffer(floats(value)) for value in values))


def copy(gpu, source, target, count):
    names = ["srcSet", "srcBinding", "srcArrayElement", "dstSet", "dstBinding", "dstArrayElement"]
    info = dict(zip(names, [*source, *target], strict=True), descriptorCount=count)
    gpu.call("UpdateDescriptorSets", 0, None, 1, [info])


def inline_write(gpu, set, binding, offset, *values):
    data = floats(*values).tobytes()
    block = struct("VkWriteDescriptorSetInlineUniformBlock", dataSize=len(data), pData=data)
    gpu.update(set, binding, INLINE, offset, descriptorCount=len(data), pNext=block)


def ramp(gpu):
    """A view whose two texels are 10 and 20."""
    return gpu.write(gpu.image(extent=(2, 1, 1)), floats(10, 20)).view


def sampler(gpu, mode):
    return gpu.create("Sampler", addressModeU=getattr(VK, f"SAMPLER_ADDRESS_MODE_{mode}"))


ARRAYS = """layout(binding = 0) uniform A { float x; } a[2];
    layout(binding = 2) uniform B { float x; } b[2];"""
ARRAY_BINDINGS = (0, "UNIFORM_BUFFER", 2), (1, "UNIFORM_BUFFER", 0), (2, "UNIFORM_BUFFER", 2)
ELEMENTS = "a[0].x", "a[1].x", "b[0].x", "b[1].x"


def test_writes_and_copies_run_on_into_later_bindings(gpu):
    one, other = Probe(gpu, *ARRAY_BINDINGS), Probe(gpu, *ARRAY_BINDINGS)
    gpu.update(one.set, 0, "UNIFORM_BUFFER", pBufferInfo=numbered(gpu, 1, 2, 3, 4))
    gpu.update(other.set, 0, "UNIFORM_BUFFER", pBufferInfo=numbered(gpu, 5, 6, 7, 8))
    assert other.values(ARRAYS, *ELEMENTS) == [5, 6, 7, 8]
    copy(gpu, (one.set, 0, 0), (other.set, 0, 1), 3)
    gpu.update(one.set, 0, "UNIFORM_BUFFER", 1, pBufferInfo=numbered(gpu, 9, 10))
    assert one.values(ARRAYS, *ELEMENTS) == [1, 9, 10, 4]
    assert other.values(ARRAYS, *ELEMENTS) == [5, 1, 2, 3]


def test_a_template_reads_every_kind_at_its_offset_and_stride(gpu):
    kinds = ["UNIFORM_BUFFER", "UNIFORM_TEXEL_BUFFER", COMBINED, INLINE]
    probe = Probe(gpu, *zip(range(4), kinds, [2, 1, 1, 16], strict=True))
    texels = gpu.create(
        "BufferView", buffer=gpu.buffer(floats(0, 3)).handle, format=FLOAT, range=VK.WHOLE_SIZE
    )
    data = np.full(16, 0xBAD, np.uint64)
    data[1:4], data[6:9] = numbered(gpu, 1, 2)
    data[9:13] = texels, sampler(gpu, "REPEAT"), ramp(gpu), GENERAL
    data[13:14].view(np.float32)[:] = 5, 6
    places = [(0, 2, 8, 40), (0, 1, 72, 8), (0, 1, 80, 24), (8, 8, 104, 0)]
    entries = [
        (binding, element, count, descriptor_type(kinds[binding]), offset, stride)
        for binding, (element, count, offset, stride) in enumerate(places)
    ]
    template = gpu.create(
        "DescriptorUpdateTemplate",
        pDescriptorUpdateEntries=entries,
        descriptorSetLayout=probe.layout,
    )
    gpu.call("UpdateDescriptorSetWithTemplate", probe.set, template, data.tobytes())
    declarations = """layout(binding = 0) uniform A { float x; } a[2];
        layout(binding = 1) uniform samplerBuffer texels;
        layout(binding = 2) uniform sampler2D image;
        layout(binding = 3) uniform Inline { vec4 v; };"""
    read = "texelFetch(texels, 1).x", "textureLod(image, vec2(0.75), 0).x", "v.z", "v.w"
    assert probe.values(declarations, "a[0].x", "a[1].x", *read) == [1, 2, 3, 20, 5, 6]


def test_inline_blocks_are_written_and_copied_by_the_byte(gpu):
    one, other = Probe(gpu, (0, INLINE, 16)), Probe(gpu, (0, INLINE, 16))
    inline_write(gpu, one.set, 0, 0, 1, 2, 3, 4)
    inline_write(gpu, other.set, 0, 0, 5, 6, 7, 8)
    inline_write(gpu, one.set, 0, 4, 9)
    copy(gpu, (one.set, 0, 4), (other.set, 0, 8), 8)
    block = "layout(binding = 0) uniform Inline { vec4 v; };"
    assert other.values(block, "v.x", "v.y", "v.z", "v.w") == [5, 6, 9, 3]


def test_immutable_samplers_need_no_write_and_survive_one(gpu):
    repeat, clamp, view = sampler(gpu, "REPEAT"), sampler(gpu, "CLAMP_TO_EDGE"), ramp(gpu)
    probe = Probe(
        gpu, (0, COMBINED, 2, repeat, clamp), (1, "SAMPLER", 1, clamp), (2, "SAMPLED_IMAGE", 1)
    )
    gpu.update(probe.set, 0, COMBINED, pImageInfo=[(0xBAD, view, GENERAL)])
    gpu.update(probe.set, 2, "SAMPLED_IMAGE", pImageInfo=[(0xBAD, view, GENERAL)])
    gpu.update(probe.set, 0, COMBINED, 1, pImageInfo=[(repeat, view, GENERAL)])
    declarations = """layout(binding = 0) uniform sampler2D both[2];
        layout(binding = 1) uniform sampler alone; layout(binding = 2) uniform texture2D image;"""
    samplers = "both[0]", "both[1]", "sampler2D(image, alone)"
    lookups = [f"textureLod({each}, vec2(1.25, 0.5), 0).x" for each in samplers]
    assert probe.values(declarations, *lookups) == [10, 20, 20]


def test_dynamic_offsets_go_in_binding_order_and_add_to_the_written_one(gpu):
    probe = Probe(gpu, (3, "STORAGE_BUFFER_DYNAMIC", 1), (0, "UNIFORM_BUFFER_DYNAMIC", 2))
    numbers = gpu.buffer(np.arange(512, dtype=np.float32)).handle
    gpu.update(
        probe.set, 0, "UNIFORM_BUFFER_DYNAMIC", pBufferInfo=[(numbers, 0, 4), (numbers, 256, 4)]
    )
    gpu.update(probe.set, 3, "STORAGE_BUFFER_DYNAMIC", pBufferInfo=[(numbers, 0, 20)])
    declarations = """layout(binding = 0) uniform A { float x; } a[2];
        layout(binding = 3) buffer B { float b[]; };"""
    read = "a[0].x", "a[1].x", "b[1]", "b.length()"
    assert probe.values(declarations, *read, offsets=[256, 512, 1024]) == [64, 192, 257, 5]
    assert probe.values(declarations, *read, offsets=[0, 0, 256]) == [0, 64, 65, 5]


def test_each_set_chooses_the_length_of_a_variable_binding(gpu):
    varies = [0, VK.DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT]
    flags = struct("VkDescriptorSetLayoutBindingFlagsCreateInfo", pBindingFlags=varies)
    layout = gpu.set_layout((9, "STORAGE_BUFFER", 1), (10, "STORAGE_BUFFER", 12), pNext=flags)
    source = f"""#extension GL_EXT_nonuniform_qualifier : require
        {OUT} layout(binding = 10) buffer A {{ float x; }} a[];
        void main() {{ results[0] = a[int(results[0])].x; }}"""
    for count in (2, 5):
        counts = struct(
            "VkDescriptorSetVariableDescriptorCountAllocateInfo", pDescriptorCounts=[count]
        )
        set, out = gpu.set(layout, pNext=counts), gpu.buffer(floats(count - 1))
        gpu.update(set, 9, "STORAGE_BUFFER", pBufferInfo=whole(out))
        gpu.update(set, 10, "STORAGE_BUFFER", pBufferInfo=numbered(gpu, *range(50, 50 + count)))
        gpu.dispatch(source, gpu.layout(layout), set)
        assert out.data[0] == 49 + count


def test_storage_images_and_texel_buffers_are_written(gpu):
    probe = Probe(gpu, (0, "STORAGE_IMAGE", 1), (1, "STORAGE_TEXEL_BUFFER", 1))
    usage = VK.IMAGE_USAGE_STORAGE_BIT | VK.IMAGE_USAGE_TRANSFER_SRC_BIT
    image, texels = gpu.image(usage=usage), gpu.buffer(np.zeros(128, np.float32))
    view = gpu.create("BufferView", buffer=texels.handle, format=FLOAT, offset=256, range=12)
    gpu.update(probe.set, 0, "STORAGE_IMAGE", pImageInfo=[(0, image.view, GENERAL)])
    gpu.update(probe.set, 1, "STORAGE_TEXEL_BUFFER", pTexelBufferView=[view])
    declarations = """layout(binding = 0, r32f) uniform image2D image;
        layout(binding = 1, r32f) uniform imageBuffer texels;
        float store() { imageStore(image, ivec2(2, 1), vec4(7)); imageStore(texels, 1, vec4(8));
            return imageSize(texels); }"""
    assert probe.values(declarations, "store()") == [3]
    assert (gpu.read(image)[1, 2], texels.data[65]) == (7, 8)


def test_binding_one_set_leaves_the_others(gpu):
    probe, layout = Probe(gpu), gpu.set_layout((0, "UNIFORM_BUFFER", 1))
    both = gpu.layout(probe.layout, layout)
    source = f"""{OUT} layout(set = 1, binding = 0) uniform A {{ float x; }};
        void main() {{ results[0] = 10 * results[0] + x; }}"""
    with gpu.commands() as commands:
        commands.BindDescriptorSets(COMPUTE, both, 0, 1, [probe.set], 0, None)
        commands.BindPipeline(COMPUTE, gpu.compute(source, both))
        for digit in (3, 1, 4):
            set = gpu.set(layout)
            gpu.update(set, 0, "UNIFORM_BUFFER", pBufferInfo=numbered(gpu, digit))
            commands.BindDescriptorSets(COMPUTE, both, 1, 1, [set], 0, None)
            commands.Dispatch(1, 1, 1)
            commands.barrier()
    assert probe.out.data[0] == 314


@only_kazanpy
def test_a_full_pool_has_room_again_after_a_free_or_a_reset(gpu):
    pool = gpu.descriptor_pool(flags=VK.DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT)
    layout = gpu.set_layout((0, "UNIFORM_BUFFER", 1))
    first = gpu.set(layout, pool)
    with pytest.raises(PeerError, match="OUT_OF_POOL_MEMORY"):
        gpu.set(layout, pool)
    gpu.call("FreeDescriptorSets", pool, 2, [first, 0])
    assert gpu.set(layout, pool)
    gpu.call("ResetDescriptorPool", pool, 0)
    assert gpu.set(layout, pool)


def test_variables_that_share_a_binding_each_read_the_images_that_suit_them(gpu):
    """Only an image that is accessed must match its variable: VUID-vkCmdDispatch-viewType-07752
    and -format-07753. That lets one array hold textures of every kind."""
    one = {"extent": (1, 1, 1)}
    cube = gpu.image(**one, layers=6, flags=VK.IMAGE_CREATE_CUBE_COMPATIBLE_BIT)
    views = [
        gpu.write(gpu.image(**one), floats(10)).view,
        gpu.write(gpu.image(VK.FORMAT_R32_UINT, **one), np.array([7], np.uint32)).view,
        gpu.view(gpu.write(cube, floats(*range(1, 7))), viewType=VK.IMAGE_VIEW_TYPE_CUBE),
        gpu.write(gpu.image(extent=(1, 1, 2)), floats(30, 40)).view,
        gpu.image(**one, samples=4).view,
    ]
    partly = [VK.DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT, 0]
    flags = struct("VkDescriptorSetLayoutBindingFlagsCreateInfo", pBindingFlags=partly)
    probe, plain = Probe(gpu, (0, COMBINED, len(views)), pNext=flags), sampler(gpu, "REPEAT")
    gpu.update(probe.set, 0, COMBINED, pImageInfo=[(plain, each, GENERAL) for each in views])
    kinds = ["sampler2D", "usampler2D", "samplerCube", "sampler3D"]
    declarations = "".join(f"layout(binding = 0) uniform {k} t{n}[5];" for n, k in enumerate(kinds))
    places = ["vec2(0)", "vec2(0)", "vec3(0, -1, 0)", "vec3(0.75)"]
    reads = [f"textureLod(t{n}[{n}], {place}, 0).r" for n, place in enumerate(places)]
    assert probe.values(declarations, *reads) == [10, 7, 4, 40]


@only_kazanpy
def test_an_image_that_does_not_suit_its_variable_reads_as_zero(gpu):
    probe = Probe(gpu, (0, COMBINED, 1))
    gpu.update(probe.set, 0, COMBINED, pImageInfo=[(sampler(gpu, "REPEAT"), ramp(gpu), GENERAL)])
    declaration = "layout(binding = 0) uniform usampler2D t;"
    assert probe.values(declaration, "textureLod(t, vec2(0), 0).r + 1") == [1]


def test_a_variable_binding_of_no_descriptors_is_told_how_many_it_may_have(gpu):
    def most(count):
        varies = [VK.DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT]
        flags = struct("VkDescriptorSetLayoutBindingFlagsCreateInfo", pBindingFlags=varies)
        info = {"pNext": flags, "pBindings": [{"descriptorType": 7, "descriptorCount": count}]}
        answer = struct("VkDescriptorSetVariableDescriptorCountLayoutSupport")
        gpu.call("GetDescriptorSetLayoutSupport", info, {"pNext": answer})
        return answer.maxVariableDescriptorCount

    assert most(0) == most(1) > 1
