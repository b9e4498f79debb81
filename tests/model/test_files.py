"""OBJ, PLY and STL."""

import codecs
import struct
import tracemalloc

import numpy as np
import pytest

import kazanpy as kz
from tests.model.building import BLUE, HEAD_ON, QUARTERS, RED, SQUARE, corners, png

VERTICES = "v -1 1 0\nv -1 -1 0\nv 1 -1 0\nv 1 1 0\n"
UV = "vt 0 1\nvt 0 0\nvt 1 0\nvt 1 1\n"
FACET = "facet normal 0 0 0\nouter loop\nvertex {} {} {}\nvertex {} {} {}\nvertex {} {} {}\nendloop\nendfacet\n"  # noqa: E501
TRIANGLES = SQUARE[[0, 1, 2, 0, 2, 3]].reshape(2, 9)
ASCII_STL = "solid a\n" + "".join(FACET.format(*each) for each in TRIANGLES) + "endsolid a\n"
BINARY_STL = b"solid a".ljust(80) + struct.pack("<I", 2)
BINARY_STL += b"".join(bytes(12) + each.tobytes() + bytes(2) for each in TRIANGLES)
XYZ = ["float x", "float y", "float z"]
RGB = ["uchar red", "uchar green", "uchar blue"]
INDICES = "list uchar int vertex_indices"
FORMATS = ["ascii", "binary_little_endian", "binary_big_endian"]


def ply(format, comment="none", **elements):
    """Each element is its properties, and then its rows."""
    header, body = f"ply\nformat {format} 1.0\ncomment {comment}\n", b""
    for name, (properties, rows) in elements.items():
        header += f"element {name} {len(rows)}\n" + "".join(f"property {p}\n" for p in properties)
        for row in rows:
            codes, values = "<" if "little" in format else ">", []
            for each, value in zip(properties, row, strict=True):
                code = {"float": "f", "uchar": "B", "int": "i"}[each.split()[-2]]
                codes += "B" + code * len(value) if "list" in each else code
                values += [len(value), *value] if "list" in each else [value]
            text = " ".join(map(str, values)) + "\n"
            body += text.encode() if format == "ascii" else struct.pack(codes, *values)
    return (header + "end_header\n").encode() + body


@pytest.fixture
def load(tmp_path):
    def load(name, data):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return kz.load_model(tmp_path / name)

    return load


def plain(model, **options):
    return model.render(lit=False, **HEAD_ON | options)


SAVED = {
    "clean": str.encode,
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace(" ", "\t ").replace("\n", " \n\n ").rstrip().encode(),
}
TEXTS = {
    "OBJ": VERTICES + "f 1 2 3 4\n",
    "STL": ASCII_STL,
    "PLY": ply("ascii", vertex=(XYZ, SQUARE), face=([INDICES], [[[0, 1, 2, 3]]])).decode(),
}


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(load, suffix, way):
    seen = load(f"é a.{suffix}", SAVED[way](TEXTS[suffix])).render(**HEAD_ON)
    assert np.allclose(seen.depth, 5) and np.allclose(seen.normals, (0, 0, 1))


@pytest.mark.parametrize("data", [BINARY_STL, BINARY_STL + b"\n", ASCII_STL.upper()])
def test_stl(load, data):
    assert plain(load("a.stl", data)).ids.all()


@pytest.mark.parametrize(
    "reference", ["my maps\\café.png", "-s 1 1 1 -clamp on my%20maps/CAF%C3%89.png # a remark"]
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_obj_with_a_texture(load, tmp_path, reference, encoding):
    (tmp_path / "my maps").mkdir()
    (tmp_path / "my maps/café.png").write_bytes(png(np.kron(QUARTERS, np.ones((4, 4, 1)))))
    (tmp_path / "a b.mtl").write_text(f"newmtl x y\r\nKd 0 0 0\r\nmap_Kd {reference}", encoding)
    model = load("a.obj", f"mtllib .\\a b.MTL\n{VERTICES}{UV}usemtl x y\nf 1/1 2/2 \\\n3/3 4/4")
    assert corners(plain(model)) == QUARTERS


def test_obj_objects_materials_and_negative_indices(load, tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl glass\nKd 0 0.2 1\nd 0.4\n")
    half = "o {0}\nusemtl {0}\nv {1} 1 0\nv {1} -1 0\nv 0 -1 0\nv 0 1 0\nf -4 -3// -2 -1\n"
    seen = plain(load("a.obj", "mtllib a.mtl\n" + half.format("red", -1) + half.format("glass", 1)))
    assert seen.names == {1: "red", 2: "glass"} and seen.ids[0].tolist() == [1] * 4 + [2] * 4
    assert corners(seen) == [[RED, [0, 51, 255, 102]]] * 2


@pytest.mark.parametrize("color", ["1 0.2 0", "255 51 0"])
def test_obj_vertex_colours(load, color):
    model = load("a.obj", VERTICES.replace("\n", f" {color}\n") + "f 1 2 3 4")
    assert (plain(model).color == [255, 51, 0, 255]).all()


def test_normals_that_disagree_with_the_winding(load):
    model = load("a.obj", VERTICES + "vn 0.6 0 0.8\nf 4//1 3//1 2//1 1//1")
    assert np.allclose(model.render(**HEAD_ON).normals, (0.6, 0, 0.8))


@pytest.mark.parametrize("start", range(8))
@pytest.mark.parametrize("step", [1, -1])
def test_concave_polygons(load, start, step):
    outline = [(-2, 2), (-2, -2), (2, -2), (2, 2), (1, 2), (1, -1), (-1, -1), (-1, 2)]
    text = "".join(f"v {x / 2} {y / 2} 0\n" for x, y in outline)
    text += "f " + " ".join(str((start + step * at) % 8 + 1) for at in range(8))
    assert plain(load("a.obj", text), size=(4, 4)).ids.tolist() == [[1, 0, 0, 1]] * 3 + [[1] * 4]


def test_what_an_obj_names_and_lacks(load, tmp_path):
    text = f"mtllib a.mtl\n{VERTICES}{UV}usemtl x\nf 1/1 2/2 3/3 4/4"
    with pytest.warns(UserWarning, match="`a.mtl` is missing"):
        assert plain(load("a.obj", text)).ids.all()
    (tmp_path / "a.mtl").write_text("newmtl y")
    with pytest.warns(UserWarning, match="defines `x`"):
        load("a.obj", text)
    (tmp_path / "a.mtl").write_text("newmtl x\nmap_Kd gone.png")
    with pytest.raises(kz.SceneError, match=r"material `x`: the texture `gone\.png` is missing"):
        load("a.obj", text)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("order", [1, -1])
def test_ply_with_mixed_polygons_and_face_colours(load, format, order):
    vertices = [*SQUARE, (0, 1, 0), (0, -1, 0)]
    faces = [[[0, 1, 5, 4], *RED[:3]], [[4, 5, 2], *BLUE[:3]], [[4, 2, 3], *BLUE[:3]]][::order]
    data = ply(format, vertex=(XYZ, vertices), face=([INDICES, *RGB], faces), x=(XYZ, SQUARE))
    assert (plain(load("a.ply", data)).color == [RED] * 4 + [BLUE] * 4).all()


@pytest.mark.parametrize("format", FORMATS)
def test_ply_point_cloud(load, format):
    colors = [[10, 20, 30], [200, 100, 50], [1, 2, 3], [255, 254, 128]]
    rows = [[*point * 0.75, *color] for point, color in zip(SQUARE, colors, strict=True)]
    seen = load("a.ply", ply(format, vertex=(XYZ + RGB, rows))).render(**HEAD_ON)
    assert seen.color[[0, 7, 7, 0], [0, 0, 7, 7], :3].tolist() == colors
    assert seen.ids.sum() == 4 * 2 * 2


def test_ply_texture_and_strips(load, tmp_path):
    (tmp_path / "A b.png").write_bytes(png(np.kron(QUARTERS, np.ones((4, 4, 1)))))
    vertex = [*XYZ, "float s", "float t"], np.hstack([SQUARE, SQUARE[:, :2] / 2 + 0.5])
    strips = [INDICES], [[[0, 1, 2, -1, 2, 3, 0]]]
    data = ply("ascii", "TextureFile A b.png", vertex=vertex, tristrips=strips)
    assert corners(plain(load("a.ply", data))) == QUARTERS


def claiming(format, count):
    return ply(format, vertex=(XYZ, SQUARE)).replace(b"vertex 4", b"vertex %d" % count)


def test_a_ply_with_more_than_it_declares(load):
    with pytest.warns(UserWarning, match="3 more numbers"):
        load("a.ply", claiming("ascii", 3))


@pytest.mark.parametrize(
    ("name", "data", "error", "message"),
    [
        ("a.ply", claiming(FORMATS[1], 10**12), kz.LimitError, "limit is 67,108,864"),
        ("a.ply", claiming(FORMATS[1], 6 * 10**7), kz.SceneError, "ends before"),
        ("a.ply", claiming("ascii", 6 * 10**7), kz.SceneError, "ends before"),
        ("a.ply", TEXTS["PLY"].replace("2 3\n", "2 4\n"), kz.SceneError, "vertex 4"),
        ("a.ply", TEXTS["PLY"][:-4], kz.SceneError, "ends before"),
        ("a.stl", bytes(80) + b"\xff" * 54, kz.LimitError, "4,294,967,295 triangles"),
        ("a.stl", BINARY_STL[:-9], kz.SceneError, "ends before"),
        ("a.stl", ASCII_STL[:-30], kz.SceneError, "ends before"),
        ("a.obj", VERTICES + "f 1 2 5", kz.SceneError, "line 5 names `v` 5"),
        ("a.obj", VERTICES + "f 0 1 2", kz.SceneError, "line 5 names `v` 0"),
        ("a.obj", VERTICES + "f 1 2 x", kz.SceneError, "line 5 has 'x'"),
        ("a.obj", VERTICES + "v 0,5 1 1", kz.SceneError, "line 5 has '0,5 1 1'"),
        ("a.obj", VERTICES + "f" + " 1" * 5000, kz.LimitError, "corners in one polygon"),
        ("a.obj", "# nothing", kz.SceneError, "no triangles"),
        ("a.gltf", "", kz.SceneError, "is empty"),
        ("a.ply", TEXTS["PLY"].replace("element face", "elment face"), kz.SceneError, "elment"),
        ("a.glb", "version https://git-lfs.example/spec/v1", kz.SceneError, "git lfs pull"),
        ("a.fbx", "", kz.UsageError, "suffix"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_faults_are_named_before_anything_large_is_made(load, name, data, error, message):
    load("first.stl", BINARY_STL)  # What it imports is not to be counted.
    tracemalloc.start()
    try:
        with pytest.raises(error, match=f"{name}: .*{message}"):
            load(name, data)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("extra", ["1", "9 1 1", "200"])
def test_a_ply_whose_lines_end_in_undeclared_numbers(load, extra):
    text = ply("ascii", vertex=(XYZ, SQUARE), face=([INDICES], [[[0, 1, 2]], [[0, 2, 3]]])).decode()
    with pytest.warns(UserWarning, match="more numbers"):
        model = load("a.ply", text.replace("3 0 1 2\n", f"3 0 1 2 {extra}\n"))
    assert plain(model).ids.all()
