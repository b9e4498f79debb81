"""Shaders read descriptors as they run, whatever those hold and whatever was expected."""

import pickle
from itertools import product

import numpy as np
import pytest

from kazanpy import device as d
from kazanpy.device.resources.tables import SamplerEntry, tables_address
from kazanpy.jit.graph.kinds import I32, PTR
from kazanpy.jit.native import routines
from kazanpy.jit.running.kernel import cached_kernel, emit_text
from kazanpy.shader import compute as kernels
from kazanpy.shader.bindings import BINDING, DESCRIPTOR, BoundStage
from kazanpy.texel import routines as image_routines
from kazanpy.texel.descriptors.samplers import SAMPLER_WORDS, SamplerState
from kazanpy.texel.descriptors.state import (
    AddressMode,
    BorderColor,
    CompareOp,
    Filter,
    ReductionMode,
)
from kazanpy.texel.descriptors.views import VIEW_WORDS, ViewState, ViewType
from kazanpy.texel.encoding.formats import FORMATS
from kazanpy.texel.routines import Action, Operation
from tests.shader.computing import compute
from tests.shader.running import run, stage_of

OUT = """#extension GL_EXT_samplerless_texture_functions : enable
    #extension GL_EXT_shader_image_load_formatted : enable
    #extension GL_EXT_buffer_reference : enable
    layout(binding = 9) buffer Out { vec4 results[]; };
    #define N(index) nonuniformEXT(index)
"""
NEAREST = d.Sampler(
    mag_filter=Filter.NEAREST, min_filter=Filter.NEAREST, mipmap_mode=Filter.NEAREST
)
LANE = np.arange(16)


@pytest.fixture(autouse=True)
def no_routine_fails():
    errors = []
    with routines.reporting(errors.append):
        yield
    assert not errors


def descriptors(*rows):
    return np.array(list(rows), DESCRIPTOR)


def naming(view=None, sampler=None):
    return view.index if view else 0, sampler.index if sampler else 0, 0, 0


def whole(buffer):
    return buffer.index, 0, 0, buffer.size


def words(view, sampler):
    return VIEW_WORDS.word(view.state), SAMPLER_WORDS.word(SamplerState.of(sampler))


def shader(body, declarations, size=16):
    return stage_of(compute(body, OUT + declarations, size))


def prepared(stage, bound, expected=None):
    """`bound` has arrays of descriptors by binding. Gives a call of the kernel, and the results."""
    results = d.Buffer(np.zeros((32, 4), np.float32))
    bound = {**bound, 9: descriptors(whole(results))}
    held = [bound[resource.binding] for resource in stage.resources]
    bindings = np.array([(each.ctypes.data, len(each)) for each in held], BINDING)
    dispatch, cancel = np.zeros((), kernels.DISPATCH), np.zeros(1, np.int32)
    dispatch["bindings"], dispatch["tables"] = bindings.ctypes.data, tables_address()
    dispatch["cancel"] = cancel.ctypes.data
    expecting = BoundStage(stage, (expected,) * len(held) if expected else ())
    kernel = cached_kernel(kernels.compute, kernels.COMPUTE, expecting)

    def call(frame=0, kept=(held, bindings, cancel, results)):
        return kernel(dispatch.ctypes.data, 0, frame, 0, 0, 0, 0)

    return call, results.data.view(np.float32).reshape(-1, 4)[:16]


def results_of(stage, bound, expected=None):
    call, results = prepared(stage, bound, expected)
    call()
    return results


def noise(format, *size, seed=0, **options):
    image = d.Image(format, *size, **options)
    image.memory.data[:] = np.random.default_rng(seed).integers(1, 64, image.memory.size)
    return image


def flat(value, format="R32_SFLOAT"):
    image = d.Image(format, 2, 2)
    image.write([value])
    return image.view()


def test_state_words_name_their_states():
    states = [ViewState(format, mipmapped=True, has_cubes=True) for format in FORMATS.values()]
    assert [VIEW_WORDS.state(VIEW_WORDS.word(state)) for state in states] == states
    assert VIEW_WORDS.word(VIEW_WORDS.state(1)) == 1


def test_biases_clamps_anisotropy_and_borders_are_data():
    image = d.Image("R32_SFLOAT", 64, 64, levels=7)
    for level in range(7):
        image.write([10 + level], level)
    view, border = image.view(), {"address_u": AddressMode.CLAMP_TO_BORDER}
    stage = shader(
        """results[i].x = textureGrad(it, vec2(0.5), vec2(0.25, 0), vec2(0, 1.0 / 64)).x;
        results[i].yz = textureLod(it, vec2(-9), 0).xw;""",
        "layout(binding = 0) uniform sampler2D it;",
    )
    cases = [  # the footprint is 16 texels by 1
        ({"max_anisotropy": 2}, [13, 0]),
        ({"max_anisotropy": 8}, [11, 0]),
        ({"max_anisotropy": 2, "lod_bias": -1.5}, [11.5, 0]),
        ({"max_anisotropy": 2, "min_lod": 4}, [14, 0]),
        ({"max_anisotropy": 2, "max_lod": 1.25}, [11.25, 0]),
        ({"max_anisotropy": 2, "border_color": BorderColor.FLOAT_OPAQUE_WHITE}, [13, 1]),
    ]
    samplers = [d.Sampler(**border, **options) for options, _ in cases]
    assert len({words(view, sampler) for sampler in samplers}) == 1
    for (entry, (_, right)), expected in product(
        zip(map(SamplerEntry, samplers), cases, strict=True), (None, words(view, samplers[0]))
    ):
        found = results_of(stage, {0: descriptors(naming(view, entry))}, expected)
        assert found[0, :2].tolist() == right


LOOK_UPS = """vec2 at = vec2(i, i * i % 7) * 0.173 - 0.4;
    results[i] = textureLod(it, at, i * 0.2) * 0.3 + textureGrad(it, at, at * 0.3, at.yx * 0.02);
    results[i] += textureLodOffset(it, at, 0, ivec2(1, 0)) - 0.5;
    results[i] += textureGather(it, at, 1) + texelFetch(it, ivec2(i % 9, i / 4), int(i & 1));"""


@pytest.mark.parametrize(
    ("format", "sampler"),
    [
        ("R8G8B8A8_UNORM", d.Sampler(lod_bias=0.3)),
        ("R8G8B8A8_SRGB", d.Sampler(max_anisotropy=4, mag_filter=Filter.NEAREST)),
        ("R16G16_SFLOAT", d.Sampler(address_v=AddressMode.MIRRORED_REPEAT)),
        ("BC1_RGBA_UNORM_BLOCK", NEAREST),
    ],
)
def test_the_bytes_do_not_depend_on_what_was_expected(format, sampler):
    stage = shader(LOOK_UPS, "layout(binding = 0) uniform sampler2D it;")
    view, entry = noise(format, 8, 8, levels=3).view(), SamplerEntry(sampler)
    bound = {0: descriptors(naming(view, entry))}
    shared = results_of(stage, bound)
    assert len(np.unique(shared)) > 16
    for expected in (words(view, sampler), words(flat(0), d.Sampler())):
        assert results_of(stage, bound, expected).tobytes() == shared.tobytes()


def test_a_matching_expectation_calls_no_routine(monkeypatch):
    stage = shader(
        "results[i] = textureLod(it, vec2(0), 0);", "layout(binding = 0) uniform sampler2D it;"
    )
    sampler = d.Sampler(address_u=AddressMode.MIRROR_CLAMP_TO_EDGE, compare=CompareOp.NEVER)
    view, entry, asked = flat(7, "R16_USCALED"), SamplerEntry(sampler), []
    make = image_routines.image_routine.kernel
    monkeypatch.setattr(
        image_routines.image_routine, "kernel", lambda *words: asked.append(words) or make(*words)
    )
    bound = {0: descriptors(naming(view, entry))}
    assert results_of(stage, bound, words(view, sampler))[0, 0] == 7
    assert not asked
    assert results_of(stage, bound)[0, 0] == 7
    assert len(asked) == 1


def test_a_partially_bound_array_of_a_million():
    stage = shader(
        """uint at = i * 70000; results[i].x = textureLod(all[N(at)], vec2(0), 0).x;
        uint n = 70000 * (i & 1);
        results[i].y = textureLod(sampler2D(plain[N(at)], samplers[N(n)]), vec2(0), 0).x;
        results[i].z = textureSize(all[N(at)], 0).x;""",
        """layout(binding = 0) uniform sampler2D all[];
        layout(binding = 0) uniform texture2D plain[1000000];
        layout(binding = 0) uniform sampler samplers[];""",
    )
    views = [flat(n + 1, ("R32_SFLOAT", "R16_SFLOAT")[n % 2]) for n in range(13)]
    entry, array = SamplerEntry(NEAREST), np.zeros(1_000_000, DESCRIPTOR)
    array[: 13 * 70000 : 70000] = [naming(view, entry) for view in views]
    found = results_of(stage, {0: array})
    assert (found[:, :2] == np.where(LANE < 13, LANE + 1, 0)[:, None]).all()
    assert (found[:, 2] == np.where(LANE < 13, 2, 0)).all()


def test_code_does_not_grow_with_the_textures():
    def size(count):
        declaration = f"layout(binding = 0) uniform sampler2D all[{count}];"
        stage = shader("results[i] = textureLod(all[N(i)], vec2(i), 0);", declaration)
        return emit_text(kernels.compute, kernels.COMPUTE, BoundStage(stage)).count("\n")

    assert size(1000) <= size(1)


def test_lanes_write_and_count_in_different_images_and_buffers():
    stage = shader(
        """uint n = i % 3; imageStore(images[N(n)], ivec2(i, 0), ivec4(i + 1));
        imageAtomicAdd(images[N(n)], ivec2(0, 1), int(i));
        imageStore(texels[N(n)], int(i), ivec4(i + 2)); imageAtomicAdd(texels[N(n)], 16, 1);
        atomicAdd(buffers[N(n)].sum, int(i)); results[i].x = uniforms[N(n)].value;""",
        """layout(binding = 0, r32i) uniform iimage2D images[];
        layout(binding = 1, r32i) uniform iimageBuffer texels[];
        layout(binding = 2) buffer B { int sum; } buffers[];
        layout(binding = 3) uniform U { float value; } uniforms[];""",
    )
    images = [d.Image("R32_SINT", 16, 2).view() for _ in range(3)]
    arrays, sums = np.zeros((3, 17), np.int32), np.zeros(3, np.int32)
    texels = [d.BufferView(d.Buffer(each), "R32_SINT") for each in arrays]
    buffers = d.Buffer(sums), d.Buffer(np.float32([5, 6, 7]))
    bound = [descriptors(*map(naming, views)) for views in (images, texels)]
    bound += [descriptors(*((each.index, 0, 4 * n, 4) for n in range(3))) for each in buffers]
    assert (results_of(stage, dict(enumerate(bound)))[:, 0] == 5 + LANE % 3).all()
    for n in range(3):
        own, stored = n == LANE % 3, images[n].image.texels()
        assert (stored[0] == np.where(own, LANE + 1, 0)).all()
        assert stored[1, 0] == sums[n] == LANE[own].sum()
        assert arrays[n].tolist() == [*np.where(own, LANE + 2, 0), own.sum()]


def test_doubled_lanes_take_their_turns(monkeypatch):
    monkeypatch.setattr("kazanpy.raster.fragments.fragment.gains_by_pairs", lambda *_: True)
    bound = [[d.CombinedImageSampler(flat(n + 1), NEAREST) for n in range(5)]]
    body = "result = texture(doubled[nonuniformEXT((X + 3 * Y) % 6)], vec2(X));"
    found = run(body, "layout(binding = 0) uniform sampler2D doubled[];", size=(16, 8), bound=bound)
    y, x = np.mgrid[:8, :16]
    assert (found[..., 0] == (x + 3 * y + 1) % 6).all()


@pytest.mark.parametrize(
    ("offset", "range", "right"),
    [(4, 8, [2, 3, 0, 2]), (8, 99, [3, 4, 0, 2]), (16, 4, [0] * 4), (2**32 - 4, 16, [0] * 4)],
)
def test_a_range_is_cut_down_to_its_buffer(offset, range, right):
    stage = shader(
        "results[i] = vec4(values[0], values[1], values[2], values.length());",
        "layout(binding = 0) buffer B { float values[]; };",
    )
    buffer = d.Buffer(np.float32([1, 2, 3, 4, 5])[:4])
    assert (
        results_of(stage, {0: descriptors((buffer.index, 0, offset, range))})[0].tolist() == right
    )


def test_withdrawn_and_collected_objects_read_as_zero():
    stage = shader(
        "results[i].xy = vec2(value, textureLod(it, vec2(0), 0).x);",
        "layout(binding = 0) uniform B { float value; }; layout(binding = 1) uniform sampler2D it;",
    )
    for end, expected in product(("withdraw", "collect"), (None, words(flat(0), NEAREST))):
        for place, right in enumerate(([0, 4], [3, 0], [3, 0])):
            owners = [d.Buffer(np.float32([3])), flat(4), SamplerEntry(NEAREST)]
            bound = {0: descriptors(whole(owners[0])), 1: descriptors(naming(*owners[1:]))}
            assert results_of(stage, bound, expected)[0, :2].tolist() == [3, 4]
            if end == "withdraw":
                owners[place].withdraw()
            else:
                del owners[place]
            assert results_of(stage, bound, expected)[0, :2].tolist() == right


def test_a_buffer_may_be_withdrawn_at_a_barrier():
    """Its address must stay with the size that was checked before."""
    stage = shader(
        "values[i * i % 32] = 1; barrier(); values[i * i % 31] = 2;",
        "layout(binding = 0) buffer B { float values[]; };",
        size=32,
    )
    values, frame = np.zeros(32, np.float32), d.Buffer(1 << 16)
    buffer = d.Buffer(values)
    call, _ = prepared(stage, {0: descriptors(whole(buffer))})
    assert call(frame.address) == 1
    buffer.withdraw()
    assert call(frame.address) == 0
    assert values[0] in (1, 2)


def test_a_copy_of_a_view_has_a_slot_of_its_own():
    view = flat(1)
    assert view.index not in (0, pickle.loads(pickle.dumps(view)).index)


ACCESSES = {  # declarations of `it`, and a use of element E of it
    "uniform": ("uniform U { vec4 v[64]; } it[]", "it[E].v[i * 5]"),
    "storage": ("buffer S { vec4 v[]; } it[]", "it[E].v[i] += it[E].v.length()"),
    "atomic": ("buffer S { int v[]; } it[]", "vec4(atomicAdd(it[E].v[i], 1))"),
    "sample": ("uniform sampler2D it[]", "textureLod(it[E], vec2(i) * 0.3, i)"),
    "integers": ("uniform isampler3D it[]", "textureLod(it[E], vec3(i) * 0.3, i)"),
    "cube": ("uniform samplerCubeArray it[]", "textureLod(it[E], vec4(1, i, 1, i), 0)"),
    "gather": ("uniform sampler2DArrayShadow it[]", "textureGather(it[E], vec3(i), 0.1)"),
    "fetch": ("uniform texture1DArray it[]", "texelFetch(it[E], ivec2(i, 0), int(i & 1))"),
    "samples": ("uniform texture2DMS it[]", "texelFetch(it[E], ivec2(1), int(i))"),
    "texels": ("uniform textureBuffer it[]", "texelFetch(it[E], int(i))"),
    "sizes": (
        "uniform texture3D it[]", "vec4(textureSize(it[E], int(i)), textureQueryLevels(it[E]))"
    ),
    "store": (
        "uniform image3D it[]",
        "imageLoad(it[E], ivec3(i)); imageStore(it[E], ivec3(i, 0, 0), vec4(1))",
    ),
    "image atomic": (
        "layout(r32ui) uniform uimage2DArray it[]", "vec4(imageAtomicAdd(it[E], ivec3(i, 1, 0), 1))"
    ),
}  # fmt: skip


@pytest.fixture(scope="module")
def live():
    """Buffers, views and samplers of many kinds."""
    images = [
        noise("R8G8B8A8_UNORM", 8, 8, levels=4, layers=6),
        noise("R32_UINT", 5, 3, 2),
        noise("R8_UNORM", 3, 3, samples=4),
        noise("BC1_RGB_UNORM_BLOCK", 5, 9),
        noise("D24_UNORM_S8_UINT", 1, 1),
        noise("R64_SFLOAT", 2, 2),
    ]
    buffers = [d.Buffer(np.ones(size, np.uint8)) for size in (0, 3, 64, 1000)]
    views = [image.view() for image in images]
    views += [d.BufferView(buffers[3], "R8G8B8_UNORM"), d.BufferView(buffers[1], "R32_UINT")]
    odd = d.Sampler(unnormalized=True, address_u=AddressMode.CLAMP_TO_BORDER)
    return buffers, views, [SamplerEntry(d.Sampler()), SamplerEntry(odd)]


@pytest.mark.parametrize("access", ACCESSES)
def test_descriptors_may_hold_anything(live, access):
    """Only objects of this test's own are named, since shaders write to them."""
    declaration, use = ACCESSES[access]
    body = "".join(
        f"results[i] += {use.replace('E', index)};" for index in ("N(i)", "int(results[31].x)")
    )
    stage = shader(body, f"layout(binding = 0) {declaration};")
    random, (buffers, views, samplers) = np.random.default_rng(1), live
    owners = buffers if "{" in declaration else views
    for expected in (None, words(views[0], d.Sampler())):
        array = np.zeros(12, DESCRIPTOR)
        call, results = prepared(stage, {0: array}, expected)
        fields = array.view(np.uint32).reshape(-1, 4)
        for _ in range(50):
            fields[...] = random.integers(1 << 21, 1 << 32, fields.shape)
            call()
        assert not results.any()
        for _ in range(200):
            fields[:, 0] = random.choice([each.index for each in owners], 12)
            fields[:, 1] = random.choice([0, -1, *(each.index for each in samplers)], 12)
            fields[:, 2:] = random.integers(0, 1 << 32, (12, 2)) >> random.integers(0, 33, (12, 2))
            call()
        assert results[:12].any()
    for view in (each for each in views if isinstance(each, d.ImageView)):
        assert (view.image.memory.data[-256:] == noise_of(view.image)[-256:]).all()


def noise_of(image):
    return np.random.default_rng(0).integers(1, 64, image.memory.size)


@pytest.mark.parametrize("action", Action, ids=lambda action: action.name)
def test_a_routine_can_be_emitted_for_any_view_and_sampler(action):
    random = np.random.default_rng(action.value)
    samplers = len(ReductionMode) * 2 * 2 * len(CompareOp) * len(AddressMode) ** 3 * 8
    given = {
        Action.SAMPLE: [("coordinates",), ("coordinates", "lod", "offset", "reference")],
        Action.GATHER: [("coordinates", "lod"), ("coordinates", "lod", "reference")],
        Action.QUERY_LOD: [("coordinates",)],
        Action.READ: [("coordinates", "lod"), ("coordinates", "sample")],
        Action.WRITE: [("coordinates", "texel")],
    }[action]
    flat_shapes = [ViewType.D2, ViewType.D2_ARRAY, ViewType.CUBE, ViewType.CUBE_ARRAY]
    shapes = flat_shapes if action is Action.GATHER else list(ViewType)
    stores = 0
    for number, format in enumerate(each.planes[0] for each in FORMATS.values()):
        view = ViewState(format, mipmapped=bool(number & 2), has_cubes=True)
        shape, operands = shapes[random.integers(len(shapes))], given[number % len(given)]
        operation = Operation(action, shape, format.is_integer, operands)
        states = VIEW_WORDS.word(view), 1 + int(random.integers(samplers))
        body, signature = image_routines.image_routine._body, (PTR, PTR, PTR, I32)
        text = emit_text(body, signature, operation, *states)
        assert ("store" in text or "scatter" in text) == operation.suits(view), format
        stores += operation.suits(view)
    assert stores > len(FORMATS) // 2


POINTER = """layout(buffer_reference, buffer_reference_align = 1) buffer Bytes { uint8_t at[]; };
    layout(binding = 0) buffer Own { uint8_t own[]; };
    layout(binding = 1) buffer Link { Bytes linked; int last; };"""


def read_last_bytes(buffer, offset=0):
    stage = shader("results[i].xy = vec2(own[last - i], linked.at[last - i]);", POINTER)
    link = d.Buffer(np.uint64([buffer.device_address, buffer.size - offset - 1]))
    bound = {0: descriptors((buffer.index, 0, offset, 2**32 - 1)), 1: descriptors(whole(link))}
    return results_of(stage, bound)


def test_the_last_bytes_of_the_largest_buffers():
    buffer = d.Buffer(2**31 + 4096)
    buffer.data[-16:] = buffer.data[2**31 - 17 : 2**31 - 1] = 16 - LANE
    assert (read_last_bytes(buffer.slice(0, 2**31 - 1))[:, :2] == LANE[:, None] + 1).all()
    assert (read_last_bytes(buffer, 2**31)[:, 0] == LANE + 1).all()


def test_more_than_a_quarter_of_a_million_buffers_have_addresses():
    data = np.uint8(16 - LANE)
    buffers = [d.Buffer(data) for _ in range(1 << 18)]
    last = max(buffers, key=lambda buffer: buffer.index)
    assert last.index >= 1 << 18
    assert (read_last_bytes(last)[:, 1] == LANE + 1).all()
