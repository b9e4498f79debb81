import codecs
import math

import numpy as np
import pytest
import trimesh

from kazanpy.errors import KazanError
from kazanpy.scene.mesh_files import read_mesh
from kazanpy.scene.shapes import SHAPES

QUAD = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"


def corners(mesh, name="position"):
    return mesh.attributes[name][mesh.indices.reshape(-1, 3)].astype(float)


def volume(mesh):
    return np.linalg.det(corners(mesh)).sum() / 6


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("cube", 8),
        ("sphere", 4 * math.pi / 3),
        ("cylinder", 2 * math.pi),
        ("torus", 2 * math.pi**2 * 0.35**2),
    ],
)
def test_solids_are_closed_and_face_outwards(shape, expected):
    assert volume(SHAPES[shape]()) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("shape", sorted(SHAPES.keys() - {"screen"}))
def test_normals_agree_with_winding(shape):
    mesh = SHAPES[shape]()
    a, b, c = corners(mesh).transpose(1, 0, 2)
    facing, normals = np.cross(b - a, c - a)[:, None], corners(mesh, "normal")
    assert ((facing * normals).sum(axis=2) >= 0.98 * np.linalg.norm(facing, axis=2)).all()


@pytest.mark.parametrize("faces", ["f 1/1 2/2 3/3 4/4", "f\t-4/-4  -3/-3 -2/-2 -1/-1 # last"])
def test_obj_as_people_save_it(tmp_path, faces):
    path = tmp_path / "é a.OBJ"
    path.write_bytes(codecs.BOM_UTF8 + (QUAD + faces).replace("\n", "\r\n").encode())
    mesh = read_mesh(path, fit=True)
    position = corners(mesh)
    assert position.shape == (2, 3, 3)
    assert np.abs(position).max(axis=(0, 1)).tolist() == [1, 0.5, 0]
    assert (corners(mesh, "normal") == [0, 0, 1]).all()
    assert np.array_equal(corners(mesh, "uv"), position[..., :2] * [0.5, -1] + 0.5)


@pytest.mark.parametrize("uv", ["", "1"])
def test_obj_normals_are_kept(tmp_path, uv):
    (tmp_path / "a.obj").write_text(f"{QUAD}vn 1 0 0\nf 1/{uv}/1 2/{uv}/1 3/{uv}/1\n")
    assert (corners(read_mesh(tmp_path / "a.obj", False), "normal") == [1, 0, 0]).all()


@pytest.mark.parametrize("suffix", ["ply", "stl", "glb", "gltf", "obj"])
def test_formats(tmp_path, suffix):
    trimesh.creation.box([1, 2, 3]).export(tmp_path / f"box.{suffix}")
    assert volume(read_mesh(tmp_path / f"box.{suffix}", False)) == pytest.approx(6)


def test_gltf_nodes_colours_and_normals(tmp_path):
    box, scene = trimesh.creation.box(), trimesh.Scene()
    box.visual.vertex_colors = [255, 0, 51, 255]
    box.vertex_normals = np.tile([1.0, 0, 0], (8, 1))
    scene.add_geometry(box, transform=np.diag([-2.0, 1, 1, 1]))
    scene.export(tmp_path / "a.glb", include_normals=True)
    mesh = read_mesh(tmp_path / "a.glb", False)
    assert volume(mesh) == pytest.approx(2)
    assert np.allclose(mesh.attributes["color"], [1, 0, 0.2, 1])
    assert np.allclose(mesh.attributes["normal"], [-1, 0, 0])


@pytest.mark.parametrize("suffix", ["ply", "stl", "glb", "gltf", "obj"])
@pytest.mark.parametrize("data", [b"", b"\xff\x00 junk" * 20, b"v 0 0 0\nf 1 2 9\n"])
def test_bad_files(tmp_path, suffix, data):
    (tmp_path / f"bad.{suffix}").write_bytes(data)
    with pytest.raises(KazanError, match=f"bad.{suffix}") as raised:
        read_mesh(tmp_path / f"bad.{suffix}", False)
    assert "No module" not in str(raised.value)
