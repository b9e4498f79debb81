"""Cube maps against the specification's tables, with neighbours found by geometry."""

from itertools import product

import numpy as np
import pytest

from kazanpy.device.resources import Image
from kazanpy.errors import UsageError
from kazanpy.texel.access.fetch import size
from kazanpy.texel.access.lookup import Lookup
from kazanpy.texel.descriptors.state import CompareOp, Sampler
from kazanpy.texel.descriptors.views import ViewType
from tests.texel.test_sample import COUNT, NEAREST, explicit, gather, noise, query_lod, run, sample

X, Y, Z = np.eye(3)
AXES = np.array([(-Z, -Y, X), (Z, -Y, -X), (X, Z, Y), (X, -Z, -Y), (X, -Y, Z), (-X, -Y, -Z)])


@pytest.fixture
def random():
    return np.random.default_rng(11)


def face_of(direction):
    return 5 - np.argmax((AXES[:, 2] @ direction)[::-1], axis=0)  # ties go to z, then y


def on(face, direction):
    s, t, r = np.einsum("nij,jn->in", AXES[face], direction)
    return np.array([s, t]) / r / 2 + 0.5


def nearest(faces, direction):
    face, width = face_of(direction), faces.shape[1]
    x, y = np.minimum(on(face, direction) * width, width - 1).astype(int)
    return faces[face, y, x]


def footprint(faces, direction):
    """The four texels, with x changing fastest, and their weights."""
    face, width = face_of(direction), faces.shape[1]
    low, fraction = np.divmod(on(face, direction) * width - 0.5, 1)
    texels, corners, weights = [], [], []
    for y, x in product((0, 1), repeat=2):
        s, t = (low + [[x], [y]] + 0.5) / width * 2 - 1
        texels.append(nearest(faces, np.einsum("nij,in->jn", AXES[face], [s, t, np.ones_like(s)])))
        corners.append((abs(s) > 1) & (abs(t) > 1))
        weights.append(abs(1 - x - fraction[0]) * abs(1 - y - fraction[1]))
    texels = np.array(texels)
    others = (texels.sum(axis=0) - texels) / 3
    return np.where(np.array(corners)[..., None], others, texels), np.array(weights)[..., None]


def bilinear(faces, direction):
    return np.multiply(*footprint(faces, direction)).sum(axis=0)


def faces_of(image, level=0, cube=0):
    return np.array([image.read(level, 6 * cube + face) for face in range(6)])


@pytest.mark.parametrize("name", ["R8G8B8A8_UNORM", "R16G16B16A16_SFLOAT", "R8_SNORM"])
def test_filtering_crosses_edges_and_corners(random, name):
    image = noise(random, name, 5, 5, layers=12)
    direction, lod = random.uniform(-3, 3, (3, COUNT)), random.uniform(0, 2, COUNT)
    direction[:, :64] = random.choice([-1, 1], (3, 64))
    layer = random.integers(-1, 3, COUNT)
    expected = sum(
        bilinear(faces_of(image, level, cube), direction)
        * (np.maximum(1 - abs(lod - level), 0) * (layer.clip(0, 1) == cube))[:, None]
        for level, cube in np.ndindex(3, 2)
    )
    actual = explicit(
        image.view(type=ViewType.CUBE_ARRAY), Sampler(), [*direction, layer * 1.0], lod
    )
    np.testing.assert_allclose(actual, expected, atol=3e-4)


@pytest.mark.parametrize("lanes", [1, 16])
def test_nearest_stays_on_its_face(random, lanes):
    image = noise(random, "R32_UINT", 7, 7, layers=6)
    direction = random.uniform(-3, 3, (3, COUNT))
    direction[:, :64] = random.choice([-1, 1], (3, 64))
    actual = explicit(
        image.view(type=ViewType.CUBE), NEAREST, direction, np.zeros(COUNT), lanes=lanes
    )
    assert (actual == nearest(faces_of(image), direction)).all()


def test_gather_and_compare(random):
    image = noise(random, "D32_SFLOAT", 3, 3, layers=6)
    view, direction = image.view(type=ViewType.CUBE), random.uniform(-1, 1, (3, COUNT))
    gathered = run(view, lambda it, *at: gather(it, view.state, NEAREST, Lookup(at), 0), *direction)
    texels, _ = footprint(faces_of(image), direction)
    np.testing.assert_allclose(gathered, texels[[2, 3, 1, 0], :, 0].T, atol=1e-4)

    def compare(image, half, *at):
        lookup = Lookup(at, reference=half)
        return sample(image, view.state, Sampler(compare=CompareOp.LESS, max_lod=0), lookup)

    actual = run(view, compare, np.full(COUNT, 0.5), *direction)[:, 0]
    expected = bilinear((faces_of(image) > 0.5) * 1.0, direction)[:, 0]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("implicit", [True, False])
def test_level_of_detail(random, implicit):
    view = Image("R8_UNORM", 256, 256, layers=6, levels=9).view(type=ViewType.CUBE)
    corner, dx, dy = np.repeat(random.uniform(-1, 1, (3, 3, COUNT // 4)), 4, axis=-1)
    dx, dy, lane = dx / 16, dy / 16, np.arange(COUNT)
    direction = corner + dx * (lane & 1) + dy * (lane >> 1 & 1)

    def emit(image, *values):
        gradients = None if implicit else (values[3:6], values[6:])
        return query_lod(image, view.state, Sampler(), Lookup(values[:3], gradients=gradients))

    face = face_of(direction)
    slopes = [(on(face, direction + 1e-6 * d) - on(face, direction)) / 1e-6 for d in (dx, dy)]
    expected = np.log2(256 * np.linalg.norm(slopes, axis=1).max(axis=0))
    np.testing.assert_allclose(run(view, emit, *direction, *dx, *dy)[:, 1], expected, atol=2**-8)


def test_size_counts_cubes():
    view = Image("R8_UNORM", 8, 8, layers=18, levels=2).view(type=ViewType.CUBE_ARRAY)
    actual = run(view, lambda it, level: size(it, view.state, level), np.arange(16), dtype=np.int32)
    assert actual[1, :3].tolist() == [4, 4, 3]


@pytest.mark.parametrize(("height", "layers"), [(2, 6), (4, 5), (4, 7)])
def test_a_cube_has_six_square_faces(height, layers):
    with pytest.raises(UsageError, match="six square layers"):
        Image("R8_UNORM", 4, height, layers=layers).view(type=ViewType.CUBE_ARRAY)
