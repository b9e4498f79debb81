"""Buffers, push constants and local variables, in range and out of it."""

import numpy as np
import pytest

from tests.shader.running import SCREEN, assembled, floats, glsl, run

INDICES = np.array([0, 3, -1, 1000, 2**30, 2**31 - 1, -(2**31), 2**28 + 1], np.int32)
"""Two in range, then some that would come back into range if an offset wrapped."""
INDEX = """layout(binding = 0) buffer Indices { int indices[]; };
layout(push_constant) uniform Push { int given; };"""

MEMBERS = "float a; vec3 b; float c[2]; Inner d[2]; bool e;"
WORDS = {
    # Where a, b.z, c[0], c[1], d[0].v.y, d[1].v.y, d[1].f and e lie, by each layout's rules.
    "std140": [0, 6, 8, 12, 19, 23, 20, 24],
    "std430": [0, 6, 7, 8, 13, 17, 14, 18],
    "scalar": [0, 3, 4, 5, 8, 11, 9, 12],
}
INNER = "struct Inner { float f; vec2 v; };"


@pytest.mark.parametrize("layout", WORDS)
@pytest.mark.parametrize("storage", ["binding = 0) uniform", "binding = 0) buffer", "push"])
def test_reads_follow_the_layout(layout, storage):
    storage = storage.replace("push", "push_constant) uniform")
    data = np.arange(1, 33, dtype=np.float32)
    data[WORDS[layout][-1]] = 0
    body = "Inner copy = d[1]; result.x = float[](a, b.z, c[0], c[X - 2], d[0].v.y, d[X - 4].v.y,"
    body += "copy.f, float(e))[X];"
    block = f"{INNER} layout({layout}, {storage} Data {{ {MEMBERS} }};"
    assert (run(body, block, bound=[data], push=data)[..., 0] == data[WORDS[layout]]).all()


@pytest.mark.parametrize("layout", WORDS)
def test_writes_follow_the_layout(layout):
    data, expected = np.zeros((2, 32), np.float32)
    body = "a = 1; b.z = 2; c[X] = 3 + X; d[X] = Inner(7 * X, vec2(0, 5 + X)); e = true;"
    block = f"{INNER} layout({layout}, binding = 0) buffer Data {{ {MEMBERS} }};"
    run(body, block, size=(2, 1), bound=[data])
    expected[WORDS[layout]] = [1, 2, 3, 4, 5, 6, 7, np.int32(1).view(np.float32)]
    assert (data == expected).all()


def at_each_index(body, declarations, uniform, *bound):
    """result.x for each of INDICES as `i`."""
    body = f"int i = {'given' if uniform else 'indices[X]'}; {body}"
    options = {"type": "ivec4", "size": (8, 1), "bound": [INDICES, *bound]}
    if not uniform:
        return run(body, INDEX + declarations, **options)[0, :, 0].tolist()
    return [run(body, INDEX + declarations, push=i.tobytes(), **options)[0, 0, 0] for i in INDICES]


@pytest.mark.parametrize("uniform", [False, True])
class TestOutOfRange:
    def test_buffers(self, uniform):
        memory = np.arange(1, 13, dtype=np.int32)
        block = "layout(binding = 1) buffer Data { int data[]; };"
        read = at_each_index("result.x = data[i];", block, uniform, memory[4:8])
        assert read == [5, 8, 0, 0, 0, 0, 0, 0]
        at_each_index("data[i] = -1 - i; data[4] = data[i | -1] = 9;", block, uniform, memory[4:8])
        assert memory.tolist() == [1, 2, 3, 4, -1, 6, 7, -4, 9, 10, 11, 12]

    @pytest.mark.parametrize("size", [4, 100])
    def test_local_arrays(self, uniform, size):
        body = f"""int a[{size}]; for (int k = 0; k < {size}; k++) a[k] = 1;
            a[i] += 5; result.x = a[i] * 1000 - {size};
            for (int k = 0; k < {size}; k++) result.x += a[k];"""
        assert at_each_index(body, "", uniform) == [6005, 6005, 0, 0, 0, 0, 0, 0]

    def test_arrays_of_buffers(self, uniform):
        memory = np.array([[1], [2], [3], [4]], np.int32)
        block = "layout(binding = 1) buffer Data { int n; } data[4];"
        read = at_each_index("result.x = data[nonuniformEXT(i)].n;", block, uniform, list(memory))
        assert read == [1, 4, 0, 0, 0, 0, 0, 0]
        at_each_index("data[nonuniformEXT(i)].n = 7 + i;", block, uniform, list(memory))
        assert memory.ravel().tolist() == [7, 2, 3, 10]


def test_null_and_short_buffers_read_as_zero():
    block = "layout(binding = 0) uniform Data { float a, b; } data[];"
    body = "result.xy = vec2(data[nonuniformEXT(X)].a, data[nonuniformEXT(X)].b);"
    bound = [np.array([1, 2], np.float32), None, np.array([3], np.float32)]
    assert run(body, block, bound=[bound])[0, :4, :2].tolist() == [[1, 2], [0, 0], [3, 0], [0, 0]]


def test_runtime_array_length():
    block = "layout(binding = 0) buffer Data { int head; vec2 tail[]; } data[4];"
    bound = [np.zeros(size, np.uint8) for size in (4, 16, 39)]
    image = run("result.x = data[nonuniformEXT(X)].tail.length();", block, bound=[bound])
    assert image[0, :4, 0].tolist() == [0, 1, 3, 0]


def test_uninitialised_variables_are_zero_at_each_call():
    function = "int f(int i) { int a[50], b; b += a[i]++ + 1; return b; }"
    assert (
        run("result.x = 0; for (int i = 0; i < 3; i++) result.x += f(X);", function).T[0] == 3
    ).all()


def test_specialization_constants():
    constants = """layout(constant_id = 0) const int count = 2;
        layout(constant_id = 1) const float scale = 1;
        layout(constant_id = 2) const bool on = false;"""
    body = """float a[count + 1]; for (int i = 0; i <= count; i++) a[i] = i * scale;
        result = vec4(a[count], a.length(), on ? 5 : 6, 0);"""
    assert run(body, constants)[0, 0].tolist() == [2, 3, 6, 0]
    image = run(body, constants, specialization={0: 40, "scale": 0.5, 2: True})
    assert image[0, 0].tolist() == [20, 41, 5, 0]


def test_vertex_shaders_write_buffers():
    data = np.zeros(16, np.int32)
    loop = "{ for (int i = 0; i <= gl_VertexIndex; i++) data[gl_VertexIndex] = i + 1;"
    source = "layout(binding = 0) buffer Data { int data[]; };" + SCREEN.replace("{", loop)
    run("", bound=[data], vertex=glsl(source, "vert"))
    assert data.tolist() == [1, 2, 3] + [0] * 13


def test_copy_memory():
    declarations = floats(f=3) + "%local = TypePointer StorageClass.Function %vec4"
    body = """%a = Variable %local StorageClass.Function
        %v = CompositeConstruct %vec4 %f %f %f %f; Store %a %v; CopyMemory %result %a"""
    assert assembled(declarations, body) == [3, 3, 3, 3]
