import numpy as np
import pytest
from numpy.testing import assert_allclose

import kazanpy as kz
from kazanpy.api import space


def test_sine_and_cosine():
    degrees = np.random.default_rng(0).uniform(-720, 720, 1000)
    expected = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    assert_allclose(space.sine_cosine(degrees), expected, atol=1e-14)
    assert np.array_equal(space.sine_cosine([0, 90, 180, -90]), [[0, 1, 0, -1], [1, 0, -1, 0]])


def test_transform_scales_then_turns_then_moves():
    matrix = kz.transform(scale=[1, 2, 1], rotate=[90, 90, 0], translate=[0, 0, 5])
    assert (matrix @ [0, 1, 0, 1]).tolist() == [2, 0, 5, 1]


def test_inverses():
    matrix = kz.transform(scale=[1, -2, 3], rotate=[10, 90, 30], translate=[4, 5, 6])
    assert_allclose(space.inverse(matrix), np.linalg.inv(matrix), atol=1e-14)
    assert_allclose(
        space.normal_matrix(matrix)[:3, :3], np.linalg.inv(matrix)[:3, :3].T, atol=1e-14
    )


@pytest.mark.parametrize(("lens", "far_half"), [({"fov": 90}, 9), ({"height": 2}, 1)])
def test_frustum_corners_reach_vulkans_clip_volume(lens, far_half):
    matrix = kz.Camera(position=[5, 0, 0], near=1, far=9, **lens).view_projection(2)
    near_top_right, far_bottom_left = [4, 1, -2, 1], [-4, -far_half, 2 * far_half, 1]
    for point, expected in (near_top_right, [1, -1, 0]), (far_bottom_left, [-1, 1, 1]):
        clip = matrix @ point
        assert_allclose(clip[:3] / clip[3], expected, atol=1e-14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"position": [0, 0, 0]}, "must differ"),
        ({"position": [0, 3, 0]}, "along `up`"),
        ({"position": [1, 2]}, "3 finite"),
        ({"fov": 180}, "`fov`"),
        ({"near": 0}, "`near`"),
        ({"far": 0.01}, "`far`"),
    ],
)
def test_bad_cameras(options, message):
    with pytest.raises(kz.UsageError, match=message):
        kz.Camera(**{"position": [0, 0, 1]} | options)
