import codecs
import pickle

import numpy as np
import pytest

import kazanpy as kz
from kazanpy.cli import main
from kazanpy.raster.state.pipeline import LoadOp
from kazanpy.scene.patterns import PATTERNS, paint

HEAD = """version = 1
size = [8, 4]
camera = { position = [0, 0, 5] }
pipelines.lit.shaders = ["shader.vert", "shader.frag"]
meshes.box.shape = "cube"
textures.surface.pixels = [[[1, 0, 0]]]
uniforms = { light_direction = [0, 0, 1], tint = [1, 1, 1] }
"""
DRAW = '[[draws]]\npipeline = "lit"\nmesh = "box"\n'


@pytest.fixture
def load(tmp_path):
    main(["new", str(tmp_path)])

    def load(text):
        (tmp_path / "s.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return kz.load_scene(tmp_path / "s.toml")

    return load


def block(draw, binding):
    return draw.bindings[0, binding][0].data.view(np.float32)


def test_built_ins_and_overrides(load):
    scene = load(HEAD + DRAW + "transform.scale = 2\nuniforms.Material.tint = [4, 5, 6]")
    (command,), image = pickle.loads(pickle.dumps(scene)).commands((30, 10))
    expected = kz.Camera(position=[0, 0, 5]).view_projection(3) @ np.diag([2, 2, 2, 1])
    assert (image.width, image.height) == (30, 10)
    assert np.allclose(block(command.draws[0], 0)[:16].reshape(4, 4).T, expected)
    assert np.allclose(block(command.draws[0], 0)[16:].reshape(3, 4), np.eye(3, 4) / 2)
    assert block(command.draws[0], 1).tolist() == [0, 0, 1, 0, 4, 5, 6]


def test_a_lights_matrix_is_the_same_in_every_pass(load):
    scene = load(
        HEAD
        + """cameras.sun = { position = [1, 2, 3], height = 4 }
        textures.shadow = { format = "D32_SFLOAT", size = [16, 16] }
        [[passes]]
        color = []
        depth = "shadow"
        camera = "sun"
        draws = [{ shaders = ["shader.vert"], mesh = "box", depth_test = true }]
        [[passes]]
        uniforms = { model_view_projection = "sun.view_projection", surface = "shadow" }
        draws = [{ pipeline = "lit", mesh = "box" }]
        [[passes]]"""
    )
    (shadow, lit, last), _ = scene.commands()
    assert np.array_equal(block(shadow.draws[0], 0), block(lit.draws[0], 0))
    assert lit.draws[0].bindings[0, 2][0].view.image is shadow.depth.view.image
    loads = shadow.depth.load, lit.colors[0].load, last.colors[0].load
    assert loads == (LoadOp.CLEAR, LoadOp.CLEAR, LoadOp.LOAD)


def test_input_names_and_instances(load, tmp_path):
    (tmp_path / "i.vert").write_text(
        """#version 450
        layout(location = 0) in vec4 aPosition;
        layout(location = 1) in vec4 odd;
        layout(location = 2) in mat4 place;
        void main() { gl_Position = place * (aPosition + odd); }"""
    )
    extra = """shaders = ["i.vert"]
        attributes.odd = "uv"
        instance_attributes.place = [{ translate = [1, 2, 3] }, {}]"""
    draw = load(HEAD + DRAW + DRAW + extra).commands()[0][0].draws[1]
    assert (draw.count, draw.instance_count) == (36, 2)
    assert [draw.vertex_buffers[index].stride for index in (0, 1)] == [12, 8]
    assert draw.vertex_buffers[5].buffer.data.view("f4").tolist() == [1, 2, 3, 1, 0, 0, 0, 1]


def test_a_scene_saved_on_windows_renders(load):
    text = HEAD.replace('"shader.vert"', r"'.\shader.vert'") + DRAW + 'cull_mode = "BACK"'
    pixels = np.asarray(load(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()).render())
    assert (pixels[1, 3].tolist(), pixels[0, 0].tolist()) == ([255, 0, 0, 255], [0, 0, 0, 255])


@pytest.mark.parametrize("name", PATTERNS)
def test_patterns_tile(name):
    x, y = np.random.default_rng(0).integers(0, 4 * 64, (2, 500)) / 64
    mix = PATTERNS[name](x, y, 4, 1)
    assert np.array_equal(mix, PATTERNS[name](x + 4, y + 8, 4, 1))
    assert 0 <= mix.min() < 0.3 < 0.7 < mix.max() <= 1
    assert paint(PATTERNS[name], (6, 3), np.eye(4), 4, 1).shape == (3, 6, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("size = [1, 1]", "`version` is missing"),
        ("version = 2", "upgrade kazanpy"),
        ("version = 1\nx = [", "not valid TOML"),
        (HEAD, "nothing to draw"),
        (HEAD + "sise = 1", "unknown key `sise`. Did you mean `size`"),
        (HEAD + DRAW + "cullmode = 1", r"draws\[0\]: unknown key `cullmode`.*`cull_mode`"),
        (HEAD + DRAW + 'cull_mode = "bak"', "Did you mean `back`"),
        (HEAD + DRAW + 'depth_test = "yes"', "true or false"),
        (HEAD + DRAW + "uniforms.tnt = 1", "Did you mean `tint`"),
        (HEAD + DRAW + 'uniforms.tint = "sun.view"', "no camera named 'sun'"),
        (HEAD + DRAW + 'uniforms.surface = "output"', "no earlier pass"),
        (HEAD + DRAW + "transform.rotation = 1", "transform: .*Did you mean `rotate`"),
        (HEAD + DRAW.replace("box", "boxx"), "Did you mean `box`"),
        (HEAD + DRAW.replace("[[draws]]", "[draws]"), "double brackets"),
        (HEAD + 'textures.a.file = "x\\ta.png"', "single quotes"),
        (HEAD + 'textures.a.file = "gone.png"', r"textures\.a: cannot read .*gone\.png"),
        (HEAD + 'textures.a.filter = "cubic"\n' + DRAW, r"textures\.a: `filter`"),
        (HEAD + 'meshes.a = { shape = "cube", segments = 3 }', r"meshes\.a: unknown key"),
        (HEAD.replace("camera = ", "cameras.a = ") + DRAW, "needs a camera"),
    ],
)
def test_errors_name_the_place_and_the_cure(load, text, message):
    with pytest.raises(kz.SceneError, match=rf"s\.toml(:\d+)?: .*{message}"):
        load(text).commands()


WRONG_VALUES = [
    "true",
    "-1",
    "nan",
    '""',
    '"x"',
    "[]",
    "[[]]",
    '["x", 1]',
    "{}",
    "[{}]",
    "12:00:00",
]
PLACES = {
    "{} = {}\n": "format time clear_color clear_depth clear_stencil samples buffers.b",
    "textures.t.{} = {}\n": "file pixels pattern size scale format mipmaps address_mode compare "
    "view layers samples swizzle max_anisotropy reduction unnormalized",
    "textures.t = {{ view = 'output', {} = {} }}\n": "level layer format",
    "meshes.m = {{ attributes = {{ a = [1] }}, indices = [0], {} = {} }}\n": "index_type",
    "meshes.m.{} = {}\n": "file shape attributes attributes.position",
    "cameras.c = {{ position = [0, 0, 1], {} = {} }}\n": "up fov height aspect",
    "pipelines.p.shaders = [{{ file = 'shader.vert', {} = {} }}]\n": "stage entry_point constants",
    DRAW
    + "{} = {}\n": "shaders blend write_mask transform uniforms uniforms.tint uniforms.surface "
    "uniforms.Material attributes attributes.uv instance_attributes count viewport scissor "
    "vertex_offset indirect query formats formats.uv divisors divisors.uv stencil stencil.compare "
    "depth_bias depth_bounds line_width logic_op sample_mask sample_shading patch_control_points",
}


@pytest.mark.filterwarnings("ignore:.*has no effect here")
@pytest.mark.parametrize("place", PLACES)
def test_wrong_types_raise_only_our_errors(load, place):
    for key in PLACES[place].split():
        refused = 0
        for value in WRONG_VALUES:
            try:
                load(HEAD + place.format(key, value) + DRAW).commands()
            except kz.KazanError:
                refused += 1
        assert refused > len(WRONG_VALUES) / 2, key


def test_a_scene_from_a_table_and_a_path(tmp_path):
    options = {"version": 1, "size": [3, 2], "draws": []}
    assert kz.Scene(options, path=tmp_path / "s.toml").render().size == (3, 2)
