"""What exporters really write."""

import io
import json
import re
import struct

import numpy as np
import PIL.Image
import pytest
import trimesh

import kazanpy as kz
from tests.model.building import BLUE, GREEN, HEAD_ON, RED, SQUARE, UNLIT, png
from tests.model.test_files import (
    ASCII_STL,
    BINARY_STL,
    FORMATS,
    INDICES,
    RGB,
    TEXTS,
    UV,
    VERTICES,
    XYZ,
    plain,
    ply,
)

FACE = [INDICES], [[[0, 1, 2, 3]]]
TEXTURED = f"mtllib a.mtl\nusemtl m\n{VERTICES}{UV}f 1/1 2/2 3/3 4/4"


@pytest.fixture
def load(tmp_path):
    def load(files):
        for name, data in files.items():
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return kz.load_model(tmp_path / next(iter(files)))

    return load


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize("tail", [b"", b"\r\n"])
def test_an_stl_that_counts_too_few(load, count, tail):
    data = BINARY_STL[:80] + struct.pack("<I", count) + BINARY_STL[84:] + tail
    with pytest.warns(UserWarning, match="it holds 2"):
        assert plain(load({"a.stl": data})).ids.all()


@pytest.mark.filterwarnings("error")
def test_padding_is_not_triangles(load):
    assert plain(load({"a.stl": BINARY_STL + bytes(100)})).ids.all()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.stl", BINARY_STL + b"made by me", "10 more bytes"),
        ("a.ply", ply(FORMATS[1], vertex=(XYZ, SQUARE)).replace(b"x 4", b"x 3"), "more bytes"),
        ("a.obj", VERTICES + "f 1 2 3\nf 1 3", "line 6 has too few corners"),
        ("a.obj", VERTICES + UV + "f 1/1 2/2 3/5", "line 9 names `vt` 5"),
    ],
    ids=range(4),
)
def test_what_is_left_unread_is_named(load, name, data, message):
    with pytest.warns(UserWarning, match=message):
        load({name: data})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ASCII_STL + "solid b\nfacet normal", "ends before"),
        (ASCII_STL.replace("endloop", "vertex 0 0 0\nendloop"), "three vertices"),
        (ASCII_STL.replace("1.0 0.0", "1.0", 1), "three numbers"),
    ],
    ids=range(3),
)
def test_bad_text_stl(load, text, message):
    with pytest.raises(kz.SceneError, match=message):
        load({"a.stl": text})


def test_solids_of_one_name(load):
    assert load({"b.stl": ASCII_STL * 3}).names == {1: "a", 2: "a_1", 3: "a_2"}


@pytest.mark.parametrize("suffix", [".gltf", ".glb"])
@pytest.mark.parametrize("spelling", [r"\1.0", r"\1e0"])
def test_whole_floats_in_gltf(gltf, monkeypatch, suffix, spelling):
    material = UNLIT | {"pbrMetallicRoughness": {"baseColorTexture": gltf.texture([[GREEN]])}}
    gltf.square(material, more={"mode": 4}).add("nodes", children=[0])
    gltf.root |= {"scene": 0, "scenes": [{"nodes": [1]}]}
    dumps = json.dumps
    monkeypatch.setattr(
        json, "dumps", lambda root: re.sub(r"(?<=[ \[])(\d+)(?=[,\]}])", spelling, dumps(root))
    )
    assert (kz.load_model(gltf.save(suffix)).render(**HEAD_ON).color == GREEN).all()


@pytest.mark.parametrize("inner", [{}, {"ACME_x": {}}])
def test_inner_extensions_leave_the_materials(gltf, inner):
    pbr = {"baseColorFactor": [0, 1, 0, 1], "extensions": inner, "alphaMode": "nonsense"}
    assert (gltf.square(UNLIT | {"pbrMetallicRoughness": pbr}).render().color == GREEN).all()


def test_inner_extensions_are_not_the_materials(gltf):
    pbr = {"baseColorFactor": [0, 1, 0, 1]} | UNLIT
    assert (gltf.square({"pbrMetallicRoughness": pbr}).render().color != GREEN).any()


@pytest.mark.parametrize("mirrored", ["mesh", "joint", "both"])
def test_a_skin_under_a_negative_scale(gltf, mirrored):
    weights = {"JOINTS_0": np.zeros((4, 4), "u1"), "WEIGHTS_0": [[1, 0, 0, 0]] * 4}
    gltf.add("nodes", mesh=gltf.mesh(UNLIT, **weights), skin=gltf.add("skins", joints=[1]))
    gltf.add("nodes")
    gltf.add("nodes", scale=[-1, 1, 1], children={"mesh": [0], "joint": [1]}.get(mirrored, [0, 1]))
    assert gltf.render().ids.all()


@pytest.mark.parametrize("back", ["4 3 2 1", "1 4 3 2"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("suffix", ["obj", "ply"])
def test_back_to_back(load, back, order, suffix):
    points = SQUARE @ kz.transform(rotate=(10, 20, 30))[:3, :3].T
    faces = [("front", "1 2 3 4", GREEN), ("back", back, RED)][::order]
    obj = "mtllib a.mtl\n" + "".join("v {:.6f} {:.6f} {:.6f}\n".format(*each) for each in points)
    obj += "".join(f"o {name}\nusemtl {name}\nf {face}\n" for name, face, _ in faces)
    rows = [[[int(each) - 1 for each in face.split()], *color[:3]] for _, face, color in faces]
    data = {"obj": obj, "ply": ply("ascii", vertex=(XYZ, points), face=([INDICES, *RGB], rows))}
    mtl = "newmtl front\nKd 0 1 0\nnewmtl back\nKd 1 0 0"
    model = load({f"a.{suffix}": data[suffix], "a.mtl": mtl})
    for turn, name, color in ((0, "front", GREEN), (40, "front", GREEN), (180, "back", RED)):
        seen = model.render(size=(64, 64), turn=turn, lit=False, samples=1)
        assert np.unique(seen.color[seen.ids > 0], axis=0).tolist() == [color]
        assert suffix == "ply" or {seen.names[id] for id in seen.ids[seen.ids > 0]} == {name}


@pytest.mark.parametrize("keyword", "og")
@pytest.mark.parametrize("comment", ["", " # a remark"])
def test_a_hash_in_names(load, keyword, comment):
    obj = f"mtllib set #1.mtl{comment}\n{VERTICES}{UV}"
    obj += f"{keyword} part #1{comment}\nusemtl Paint #1{comment}\nf 1 2 3\n"
    obj += f"{keyword} part #2\nusemtl Paint #2\nf 1/1 3/3 4/4\n"
    mtl = f"newmtl Paint #1\nKd 1 0 0 #red\nnewmtl Paint #2{comment}\nmap_Kd map #2.png{comment}"
    seen = plain(load({"a.obj": obj, "set #1.mtl": mtl, "map #2.png": png([[BLUE]])}))
    assert seen.names == {1: "part #1", 2: "part #2"}
    assert seen.color[[7, 0], [0, 7]].tolist() == [RED, BLUE]


@pytest.mark.parametrize(
    "word", ["-1.#IND00", "1.#QNAN0", "-1.#INF", "1.#INF00e+000", "-1.#J", "-nan(ind)", "nan"]
)
@pytest.mark.parametrize("suffix", ["obj", "mtl", "ply", "stl", "gltf"])
@pytest.mark.filterwarnings("ignore:a material's")
def test_numbers_as_windows_prints_them(load, gltf, word, suffix):
    normals = [*XYZ, "float nx", "float ny", "float nz"], [[*p, word, 0, 0] for p in SQUARE]
    text = gltf.square().save(".gltf").read_text()
    in_json = word.replace("nan", "NaN") if word == "nan" else word
    files = {
        "obj": {"a.obj": f"vn {word} {word} {word}\nv {word} 0 0\n{VERTICES}f 2//1 3 4 5"},
        "mtl": {"a.obj": TEXTURED, "a.mtl": f"newmtl m\nNs {word}\nd {word}"},
        "ply": {"a.ply": ply("ascii", vertex=normals, face=FACE)},
        "stl": {"a.stl": TEXTS["STL"].replace("normal 0", f"normal {word}")},
        "gltf": {"a.gltf": text.replace('"count"', f'"min": [{in_json}], "count"')},
    }
    seen = load(files[suffix]).render(**HEAD_ON)
    assert np.allclose(seen.normals, (0, 0, 1)) and (seen.color[..., 3] == 255).all()


LEFT = np.repeat([[255] * 4 + [0] * 4], 8, axis=0)


@pytest.mark.parametrize(
    ("pixels", "statement"),
    [
        (LEFT, "map_d o.png"),
        (np.dstack([LEFT] * 3), "map_Kd green.png\nmap_d o.png"),
        (np.dstack([0 * LEFT] * 3 + [LEFT]), "map_d o.png"),
        (np.dstack([255 - LEFT] * 2 + [LEFT]), "map_d -imfchan b o.png"),
        (255 - LEFT, "map_d -o 0.5 0 o.png"),
        (np.dstack([0 * LEFT, 0 * LEFT + 255, 0 * LEFT, LEFT]), "map_Kd o.png\nmap_d ./o.png"),
    ],
)
def test_an_opacity_map(load, pixels, statement):
    files = {"a.obj": TEXTURED, "a.mtl": f"newmtl m\nKd 0 1 0\n{statement}"}
    seen = plain(load(files | {"o.png": png(pixels), "green.png": png([[GREEN]])}))
    assert (seen.color == [GREEN] * 4 + [[0] * 4] * 4).all() and (seen.ids == LEFT // 255).all()


def test_a_grey_opacity_map_is_translucent(load):
    files = {"a.obj": TEXTURED, "a.mtl": "newmtl m\nKd 0 1 0\nmap_d o.png"}
    with pytest.warns(UserWarning, match="`o.png` is missing"):
        assert (plain(load(files)).color == GREEN).all()
    assert (plain(load(files | {"o.png": png([[102]])})).color == [0, 255, 0, 102]).all()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("owner", ["vertex", "face"])
@pytest.mark.parametrize(
    ("types", "values"),
    [
        ("uchar uchar uchar float", (204, 102, 0, 1.0)),
        ("float float float uchar", (0.8, 0.4, 0, 255)),
        ("float float float float", (204, 102, 0, 1.0)),
        ("uchar float uchar uchar", (204, 0.4, 0, 255)),
    ],
)
def test_ply_channels_of_different_types(load, format, owner, types, values):
    elements = {"vertex": (XYZ, SQUARE), "face": FACE}
    channels = map(" ".join, zip(types.split(), ("red", "green", "blue", "alpha"), strict=True))
    properties, rows = elements[owner]
    elements[owner] = [*properties, *channels], [[*row, *values] for row in rows]
    assert (plain(load({"a.ply": ply(format, **elements)})).color == [204, 102, 0, 255]).all()


def colors_seen(model):
    seen = model.render(size=(32, 32), samples=1)
    return sorted(np.unique(seen.color[seen.color[..., 3] > 0], axis=0).tolist())


@pytest.mark.parametrize("format", FORMATS)
def test_ply_edges_with_colours(load, format):
    edges = ["int vertex1", "int vertex2", *RGB], [[0, 2, *RED[:3]], [2, 3, *BLUE[:3]]]
    assert colors_seen(load({"a.ply": ply(format, vertex=(XYZ, SQUARE), edge=edges)})) == [
        BLUE,
        RED,
    ]


@pytest.mark.parametrize("axes", [2, 3])
def test_trimesh_paths(axes):
    lines = trimesh.path.entities
    entities = [lines.Line([0, 1, 2], color=RED), lines.Arc([2, 3, 0], color=BLUE)]
    kind = trimesh.path.Path2D if axes == 2 else trimesh.path.Path3D
    path = kind(entities, SQUARE[:, :axes], process=False)
    assert colors_seen(kz.Model.from_trimesh(path)) == [BLUE, RED]
    scene = trimesh.Scene([path, trimesh.PointCloud([[0, 0, 0]], colors=[GREEN]), kind()])
    model = kz.Model.from_trimesh(scene)
    assert colors_seen(model) == [BLUE, GREEN, RED]
    assert model.bounds[1, 0] == pytest.approx(2**0.5, abs=0.01)  # Where the arc bulges.


def test_a_huge_coordinate_in_memory():
    with pytest.raises(kz.SceneError, match="too large"):
        kz.Model([[0, 0, 0], [1e308, 0, 0], [0, 1, 0]], [[0, 1, 2]])


def saved(pixels, format):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, format)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "glow"),
    [
        ("a.png", saved(np.array([[100]], "u2"), "PNG"), 0.2 / (100 / 65535 / 12.92)),
        ("a.pfm", b"PF\n1 1\n-1.0\n" + struct.pack("<3f", 40, 40, 40), 0.2 / 40),
        ("a.hdr", b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n\xa0\xa0\xa0\x86", 0.2 / 40),
    ],
    ids=["16 bits", "pfm", "hdr"],
)
def test_textures_keep_their_range(gltf, name, data, glow):
    (gltf.folder / name).write_bytes(data)
    texture = {"index": gltf.add("textures", source=gltf.add("images", uri=name))}
    gltf.square({"emissiveTexture": texture, "emissiveFactor": [glow] * 3})
    assert (gltf.render(lights=[], ambient=0).color == [124, 124, 124, 255]).all()  # 0.2 as sRGB.
