import pickle
import sys

import numpy as np
import pytest

import kazanpy as kz
from tests.api.test_compute import DOUBLE, floats, frozen, shader

VERTEX = """#version 460
layout(location = 0) in vec2 position;
layout(binding = 0) uniform Look { vec4 tint; mat2 turn; } look;
void main() { gl_Position = vec4(look.turn * position, 0, 1); }"""
FRAGMENT = """#version 460
layout(binding = 0) uniform Look { vec4 tint; mat2 turn; } look;
layout(push_constant) uniform Object { float gain; float lift; };
layout(binding = 1) uniform sampler2D picture;
layout(location = 0) out vec4 color;
void main() { color = gain * look.tint * texelFetch(picture, ivec2(0), 0) + lift; }"""
SCALE = """layout(binding = 0) buffer Data { float values[]; };
layout(push_constant) uniform Settings { float factor; };
layout(binding = 1) uniform More { float term; };
void main() { values[i] = values[i] * factor + term; }"""
SCREEN = [[-1, -1], [-1, 3], [3, -1]]
FLOATS = "R32G32B32A32_SFLOAT"


@pytest.fixture(scope="module")
def pipeline():
    return kz.Pipeline(
        kz.Shader.from_glsl(VERTEX, "vertex"), kz.Shader.from_glsl(FRAGMENT, "fragment")
    )


def column(pipeline, x=0, position=SCREEN, **uniforms):
    """Draws pixel x of a row."""
    usual = {"tint": [1] * 4, "turn": np.eye(2), "gain": 1, "lift": 0}
    uniforms = usual | {"picture": np.ones((1, 1, 4), np.float32)} | uniforms
    return kz.Draw(pipeline, {"position": position}, uniforms=uniforms, viewport=(x, 0, 1, 1))


def row(draws):
    return kz.render(draws, color=kz.Image((len(draws), 1), format=FLOATS), clear_color=[-1] * 4)


def reds(image):
    return np.asarray(image)[0, :, 0].tolist()


def recorded(*calls):
    with kz.record() as recording:
        for text, uniforms in calls:
            kz.dispatch(shader(text), uniforms=uniforms)
    return recording


def test_new_uniforms_reach_all_draws_or_one_and_stay(pipeline):
    draws = [column(pipeline, x, lift=x) for x in range(3)]
    with kz.record() as recording:
        image = row(draws)
    assert reds(image) == [0, 0, 0]
    recording.run()
    assert reds(image) == [1, 2, 3]
    recording.run({"gain": 10, "look": {"tint": [2] * 4}}, per_draw={draws[1]: {"gain": 100}})
    assert reds(image) == [20, 201, 22]
    recording.run(per_draw={draws[2]: {"tint": [3] * 4}, draws[0]: {"turn": np.zeros((2, 2))}})
    assert reds(image) == [-1, 201, 32]
    recording.run({"push_constants": np.float32([1, 7]).tobytes()})
    assert reds(image) == [-1, 9, 10]
    assert reds(row(draws)) == [1, 2, 3]


def test_a_draw_sees_its_vertices_textures_and_shared_blocks_afresh(pipeline):
    position, picture = np.float32(SCREEN), kz.Image((1, 1), format=FLOATS)
    look = bytearray(np.float32([1] * 4 + [1, 0, 0, 0, 0, 1, 0, 0]).tobytes())
    with kz.record() as recording:
        image = row([column(pipeline, 0, position, picture=picture, look=look)])
    np.asarray(picture)[:], look[:4] = 5, np.float32(3).tobytes()
    recording.run()
    assert reds(image) == [15]
    with pytest.raises(kz.UsageError, match=r"block `look`.* in place"):
        recording.run({"tint": [1] * 4})
    position += 9
    recording.run()
    assert reds(image) == [-1]


def test_a_dispatch_takes_new_uniforms_and_contents():
    values = floats(4)
    recording = recorded((SCALE, {"values": values, "factor": 2, "term": 0}))
    assert values.tolist() == [0, 1, 2, 3]
    recording.run()
    values += 1
    recording.run({"factor": 10, "term": 0.5})
    assert values.tolist() == [10.5, 30.5, 50.5, 70.5]


def test_copies_are_made_and_brought_back_between_dispatches():
    padded = "layout(binding = 0) buffer Data { uint count; float step; vec3 points[]; };"
    padded += "void main() { atomicAdd(count, 1); points[i] += step + atomicAdd(count, 0) / 99; }"
    image = "layout(binding = 0, r32f) uniform image2D picture;"
    image += "void main() { imageStore(picture, xy, imageLoad(picture, xy) + 100); }"
    points, count = np.zeros((4, 3), np.float32), np.zeros((), np.uint32)
    recording = recorded(
        (DOUBLE, {"values": points.ravel()}),
        (padded, {"points": points, "count": count, "step": 1}),
        (image, {"picture": points.reshape(1, 12)}),
        (DOUBLE, {"values": points.ravel()}),
    )
    expected = floats(12)
    points.flat = expected
    for step in 1, 5:
        recording.run({"step": step})
        expected[:4] = 2 * (2 * expected[:4] + step + 100)
        expected[4:] += step
        assert points.ravel().tolist() == expected.tolist()
    assert count == 8


@pytest.mark.parametrize("key", ["Source", "source"])
@pytest.mark.parametrize("view", [lambda a: a[::2], lambda a: frozen(a[:4])])
def test_an_input_that_cannot_be_shared_is_read_at_each_run(key, view):
    text = """layout(binding = 0) readonly buffer Source { float source[]; };
    layout(binding = 1) buffer Data { float values[]; };
    void main() { values[i] = source[i]; }"""
    whole, values = floats(8), floats(4)
    recording = recorded((text, {key: view(whole), "values": values}))
    whole += 10
    recording.run()
    assert values.tolist() == view(whole).tolist()


def test_an_array_of_groups_is_read_at_each_run():
    groups, values = np.array([0]), np.ones(12, np.float32)
    with kz.record() as recording:
        kz.dispatch(shader(DOUBLE), groups, uniforms={"values": values})
    groups[0] = 2
    recording.run()
    assert values.tolist() == [2] * 8 + [1] * 4


def test_transfers_are_recorded_but_new_images_are_ready_at_once():
    with kz.record() as recording:
        depth = kz.Image((1, 1), format="D32_SFLOAT")
        source, target = kz.Image.from_array(np.ones((2, 2, 4))), kz.Image((2, 2), format=FLOATS)
        source.copy_to(target)
        source.clear([3] * 4)
        source.generate_mipmaps()
    assert (np.asarray(depth).item(), reds(source.view(level=1)), reds(target)) == (1, [1], [0, 0])
    recording.run()
    assert (reds(source.view(level=1)), reds(target)) == ([3], [1, 1])


def test_a_function_and_a_check_answer_at_once_while_recording(pipeline):
    with kz.record():
        assert kz.load_functions("float twice(float x) { return 2 * x; }").twice(4.0) == 8
        assert reds(kz.check(lambda: row([column(pipeline)])).result) == [1]


@pytest.mark.parametrize(
    ("uniforms", "message"),
    [
        ({"tnit": 1}, "no shader here has a uniform `tnit`.*tint"),
        ({"turn": np.eye(3)}, "turn"),
        ({"gain": None}, "`gain`.*no value"),
        ({"look": b"abc"}, "takes 48 bytes"),
        ({"picture": np.ones((1, 1))}, "`picture`: it cannot change"),
        ({"values": floats(4)}, "`Data`.*in place"),
        ([1], "must map names"),
    ],
)
def test_a_wrong_value_changes_nothing(pipeline, uniforms, message):
    values = floats(4)
    with kz.record() as recording:
        image = row([column(pipeline)])
        kz.dispatch(shader(DOUBLE), uniforms={"values": values})
    with pytest.raises(kz.UsageError, match=message):
        recording.run({"lift": 9} | uniforms if isinstance(uniforms, dict) else uniforms)
    recording.run()
    assert (reds(image), values[1]) == ([1], 2)


def test_a_runtime_array_keeps_its_length():
    text = """layout(binding = 0) readonly buffer Source { float source[]; };
    layout(binding = 1) buffer Data { float values[]; };
    void main() { values[i] = source[i]; }"""
    values = floats(4)
    recording = recorded((text, {"source": [0] * 4, "values": values}))
    recording.run({"source": [4, 3, 2, 1]})
    assert values.tolist() == [4, 3, 2, 1]
    for longer in {"source": [0] * 5}, {"Source": floats(5)}:
        with pytest.raises(kz.UsageError, match="recorded with 16 bytes, and would now have 20"):
            recording.run(longer)


def test_misuse_is_named(pipeline):
    with kz.record() as recording:
        with pytest.raises(kz.UsageError, match="already open"), kz.record():
            pass
        with pytest.raises(kz.UsageError, match="after the `with` block"):
            recording.run()
        with pytest.raises(kz.UsageError, match="give `timeout` to `run`"):
            kz.render([], timeout=1)
    with pytest.raises(kz.UsageError, match="not a recorded Draw"):
        recording.run(per_draw={column(pipeline): {}})
    with pytest.raises(kz.UsageError, match="above 0"):
        recording.run(timeout=0)
    with pytest.raises(kz.UsageError, match="pickled"):
        pickle.dumps(recording)
    with pytest.raises(ZeroDivisionError), kz.record() as broken:
        _ = 1 / 0
    with pytest.raises(kz.UsageError, match="never finished"):
        broken.run()
    assert reds(row([column(pipeline)])) == [1]


def test_a_run_that_timed_out_can_be_followed_by_another():
    text = """layout(binding = 0) buffer Data { volatile float values[]; };
    layout(push_constant) uniform Settings { float goal; };
    void main() { while (values[i] != goal) values[i] = 7; }"""
    values = floats(4)
    recording = recorded((text, {"values": values, "goal": 8}))
    with pytest.raises(kz.TimeLimitError):
        recording.run(timeout=0.3)
    recording.run({"goal": 7})
    assert values.tolist() == [7] * 4


def test_a_run_can_be_checked():
    recording = recorded((DOUBLE, {"values": floats(3)}))
    assert kz.check(recording.run).findings


def test_a_run_executes_no_python_for_each_draw(pipeline):
    def lines_of_a_run(count):
        with kz.record() as recording:
            row([column(pipeline, x, lift=x) for x in range(count)])
        recording.run()
        counts = []

        def trace(*_):
            counts[-1] += 1
            return trace

        outer = sys.gettrace()
        for _ in range(5):  # The least, since a run may happen to take up better code.
            counts.append(0)
            sys.settrace(trace)
            try:
                recording.run()
            finally:
                sys.settrace(outer)
        return min(counts)

    assert lines_of_a_run(900) < lines_of_a_run(300) + 600
