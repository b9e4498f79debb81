"""Calling Slang and HLSL functions."""

import numpy as np
import pytest

import kazanpy as kz

SOURCE = """
struct Light { float3 position; float power; };
cbuffer Settings { float gain; };
RWStructuredBuffer<float> values;
static float base = 3.0;
float bump(float x, float by = 1) { base += x * by; return base; }
float2 bump(float2 x) { return x * gain; }
float3 apply(float3x4 m, float4 v) { return mul(m, v); }
void split(Light light, out float3 scaled, inout int count, float weights[2], bool unused) {
    scaled = light.position * light.power * weights[1];
    count++;
}
float4 read(Texture2D picture, SamplerState how, float2 at) { return picture.Sample(how, at); }
#if 0
float absent(Missing x) { return 0; }
#endif
float wave(float x) { return sin(x * 1.7) * x + pow(x, 0.3) / 3 * 7 + 0.1; }
float3 unit(float3 v) {
    return normalize(v);
}
[shader("compute")] [numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) { values[id.x] = wave(values[id.x]); }
"""


@pytest.fixture(scope="module", params=["slang", "hlsl"])
def path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("shaders") / f"helpers.{request.param}"
    path.write_text(SOURCE)
    return path


@pytest.fixture(scope="module")
def f(path):
    return kz.load_functions(path, uniforms={"gain": 10})


def test_overloads_defaults_and_globals(f):
    assert dir(f) == ["apply", "bump", "read", "split", "unit", "wave"]
    assert (f.bump(2), f.bump(2, by=3), f.bump([1, 2]).tolist()) == (5, 9, [10, 20])


def test_matrices_and_structs(f):
    m = np.arange(24).reshape(2, 3, 4)
    np.testing.assert_array_equal(f.apply(m, [1, 2, 3, 4]), m @ [1, 2, 3, 4])
    scaled, count = f.split({"position": [1, 2, 3], "power": 2}, 7, [0, 5], True)
    assert scaled.tolist() == [10, 20, 30] and count == 8


def test_textures(f):
    texture = kz.Texture(np.array([[0, 1]], np.float32), filter="nearest")
    assert f.read(texture, texture, [[0.25, 0], [0.75, 0]])[:, 0].tolist() == [0, 1]


def test_same_bits_as_a_dispatch(f, path):
    values = np.linspace(0.1, 9, 640, dtype=np.float32)
    called = f.wave(values)
    kz.dispatch(path, 10, uniforms={"values": values})
    assert called.tobytes() == values.tobytes()


def test_checked_mode_names_the_line(f, path):
    report = str(kz.check(lambda: f.unit([0, 0, 0])))
    assert f"{path.name}:19" in report and "return normalize(v);" in report


def test_an_error_names_the_line(tmp_path):
    (tmp_path / "bad.slang").write_text("float a() { return 1; }\nfloat b() { return nope; }")
    with pytest.raises(kz.CompileError, match=r"bad.slang:2:.*nope"):
        kz.load_functions(tmp_path / "bad.slang")
