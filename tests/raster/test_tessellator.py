"""The tessellator against the rules of the specification's tessellation and invariance chapters."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from kazanpy.jit.running.kernel import cached_kernel
from kazanpy.raster.state.pipeline import DomainOrigin
from kazanpy.raster.tessellation.tessellator import MESH, TESSELLATE, Domain, tessellate
from kazanpy.spirv.enums import ExecutionMode as Mode

SPACINGS = EQUAL, EVEN, ODD = (
    Mode.SpacingEqual,
    Mode.SpacingFractionalEven,
    Mode.SpacingFractionalOdd,
)
SIDES = {Mode.Triangles: 3, Mode.Quads: 4}
surfaces = pytest.mark.parametrize(("shape", "spacing"), list(itertools.product(SIDES, SPACINGS)))


def domain(shape, spacing=EQUAL, clockwise=True, points=False, origin=DomainOrigin.UPPER_LEFT):
    return Domain(shape, spacing, clockwise, points, origin)


def run(domain, levels, mesh=None):
    """The points' coordinates and the primitives' point numbers."""
    mesh = np.zeros((), MESH) if mesh is None else mesh
    levels = np.array(levels, np.float32)
    cached_kernel(tessellate, TESSELLATE, domain)(levels.ctypes.data, mesh.ctypes.data)
    points = np.stack([mesh[axis][: mesh["point_count"]] for axis in "uvw"], 1)
    return points.astype(float), mesh["corners"][: domain.corners, : mesh["primitive_count"]].T + 0


def segments(spacing, level):
    level = 0 if math.isnan(level) else level
    if spacing == EQUAL:
        return math.ceil(min(max(level, 1), 64))
    count = math.ceil(min(max(level, 2), 64) if spacing == EVEN else min(max(level, 1), 63))
    return count + (count % 2 != (spacing == ODD))


def some_levels():
    random = np.random.default_rng(4)
    awkward = [0.5, 1, 1.0000002, 2, 2.0000005, 3, 3.0000005, 17, 18, 33, 61.00001, 62.00001, 99]
    cases = [[level] * 6 for level in [*range(1, 66), math.inf]]
    cases += [[1, 1, 2, 1, inner, inner] for inner in (1, -3, math.nan)]
    cases += [*random.choice(awkward, (60, 6)), *random.uniform(0.1, 8, (60, 6))]
    return np.array([*cases, *random.uniform(0.1, 66, (20, 6))], np.float32).tolist()


def areas(points, triangles):
    a, b, c = (points[triangles[:, i], :2] for i in range(3))
    return ((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]) / 2


def edge(shape, points, number):
    """The places of the points on the edge that an outer level governs."""
    if shape == Mode.Triangles:
        return np.sort(points[points[:, number] == 0, (number + 1) % 3])
    return np.sort(points[points[:, number % 2] == number // 2, 1 - number % 2])


def interior_points(shape, spacing, levels):
    inner = [segments(spacing, level) for level in levels[4 : 2 + SIDES[shape]]]
    if {*inner, *(segments(spacing, level) for level in levels[: SIDES[shape]])} == {1}:
        return 0
    inner = [segments(spacing, 1.001) if count == 1 else count for count in inner]
    if shape == Mode.Quads:
        return (inner[0] - 1) * (inner[1] - 1)
    return sum(3 * count or 1 for count in range(inner[0] - 2, -1, -2))


def interior_meets_rim(shape, spacing, levels):
    """Vulkan allows that for an inner level of 1, with odd spacing."""
    inner = levels[4 : 2 + SIDES[shape]]
    return spacing == ODD and any(segments(spacing, level) == 1 for level in inner)


@surfaces
def test_triangles_cover_the_domain_once(shape, spacing):
    for levels in some_levels():
        points, triangles = run(domain(shape, spacing), levels)
        rim = sum(segments(spacing, level) for level in levels[: SIDES[shape]])
        inside = interior_points(shape, spacing, levels)
        on_rim = inside > 0 and interior_meets_rim(shape, spacing, levels)
        assert len(points) == rim + inside, levels
        assert on_rim or len(np.unique(points, axis=0)) == len(points), levels
        assert len(triangles) == rim + 2 * inside - 2, levels
        area = areas(points, triangles)
        assert area.min() == 0 if on_rim else area.min() > 0, levels
        assert area.sum() == (1 if shape == Mode.Quads else 0.5), levels
        # Every edge but the rim's is walked once in each direction.
        starts, ends = triangles.ravel(), np.roll(triangles, 1, 1).ravel()
        forward, backward = starts * 8192 + ends, ends * 8192 + starts
        assert len(np.unique(forward)) == len(forward), levels
        assert len(np.setdiff1d(forward, backward)) == rim, levels
        assert points.min() >= 0
        assert np.array_equal(1 - points, np.float32(1) - points.astype(np.float32))
        third = 1 - points[:, 0] - points[:, 1] if shape == Mode.Triangles else 0
        assert np.all(points[:, 2] == third)


@surfaces
def test_an_edge_depends_on_its_level_alone_and_is_symmetric(shape, spacing):
    for levels in some_levels():
        points, _ = run(domain(shape, spacing), levels)
        rim = sum(segments(spacing, level) for level in levels[: SIDES[shape]])
        for number in range(SIDES[shape]):
            places = edge(shape, points[:rim], number)
            line, _ = run(domain(Mode.Isolines, spacing), [1, levels[number], 0, 0, 0, 0])
            assert np.array_equal(places, line[:, 0])
            assert np.array_equal(places, 1 - places[::-1])


@pytest.mark.parametrize("spacing", SPACINGS)
def test_two_segments_grow_with_the_level(spacing):
    ratios = {}
    for level in np.arange(2.125, 63, 0.125):
        points, _ = run(domain(Mode.Isolines, spacing), [1, level, 0, 0, 0, 0])
        lengths = np.sort(np.diff(points[:, 0]))
        count = segments(spacing, level)
        assert len(lengths) == count
        assert np.ptp(lengths[0 if spacing == EQUAL or level == count else 2 :]) < 1e-6
        if spacing != EQUAL:
            assert lengths[0] / lengths[-1] > ratios.get(count, 0)
            ratios[count] = lengths[0] / lengths[-1]


@pytest.mark.parametrize("spacing", SPACINGS)
def test_isolines(spacing):
    for levels in some_levels():
        points, lines = run(domain(Mode.Isolines, spacing), levels)
        count, each = segments(EQUAL, levels[0]), segments(spacing, levels[1])
        assert (len(points), len(lines)) == (count * (each + 1), count * each)
        heights = np.unique(points[:, 1])
        assert np.allclose(heights, np.arange(count) / count, atol=1e-6)
        assert np.array_equal(heights[1:], 1 - heights[:0:-1])
        steps = points[lines[:, 1]] - points[lines[:, 0]]
        assert steps[:, 0].min() > 0
        assert steps.sum(0).tolist() == [count, 0, 0]


def test_inner_points_are_where_the_specification_draws_them():
    points, _ = run(domain(Mode.Quads), [1, 1, 1, 1, 4, 2])
    assert points[4:, :2].tolist() == [[0.25, 0.5], [0.5, 0.5], [0.75, 0.5]]
    points, _ = run(domain(Mode.Triangles), [1, 1, 1, 1, 4, 1])
    assert np.allclose(points[3:] * 12, np.round(points[3:] * 12), atol=1e-5)
    found = Counter(tuple(sorted(point)) for point in np.round(points[3:] * 12).tolist())
    assert found == {(2, 2, 8): 3, (2, 5, 5): 3, (4, 4, 4): 1}


@pytest.mark.parametrize("shape", SIDES)
def test_winding_follows_the_order_and_the_origin(shape):
    mesh = np.zeros((), MESH)  # shared, so that one domain's mesh must not pass for another's
    for levels in ([1] * 6, [2, 3, 4, 5, 7, 6]):
        sets = set()
        for clockwise, origin in itertools.product((False, True), DomainOrigin):
            points, triangles = run(domain(shape, EQUAL, clockwise, False, origin), levels, mesh)
            positive = clockwise == (origin == DomainOrigin.UPPER_LEFT)
            assert np.all((areas(points, triangles) > 0) == positive)
            sets.add(np.sort(triangles).tobytes())
        assert len(sets) == 1


@pytest.mark.parametrize("shape", [*SIDES, Mode.Isolines])
def test_point_mode_gives_each_point_once(shape):
    for levels in some_levels():
        points, numbers = run(domain(shape, ODD, points=True), levels)
        assert np.array_equal(points, run(domain(shape, ODD), levels)[0])
        assert sorted(numbers.ravel()) == list(range(len(points)))


@pytest.mark.parametrize(("shape", "relevant"), [*SIDES.items(), (Mode.Isolines, 2)])
def test_only_a_relevant_outer_level_discards(shape, relevant):
    mesh = np.zeros((), MESH)
    for index, bad in itertools.product(range(6), (0, -1, math.nan)):
        assert len(run(domain(shape), [1] * 6, mesh)[1]) > 0
        points, primitives = run(domain(shape), np.where(np.arange(6) == index, bad, 1), mesh)
        assert (len(points) == 0) == (len(primitives) == 0) == (index < relevant)


@surfaces
def test_a_mesh_used_again_is_as_good_as_new(shape, spacing):
    mesh = np.zeros((), MESH)
    for levels in np.random.default_rng(1).choice([1, 1, 1, 1, 1.5, 2], (200, 6)):
        again, new = run(domain(shape, spacing), levels, mesh), run(domain(shape, spacing), levels)
        assert all(map(np.array_equal, again, new))
