"""Long index buffers, with restarts everywhere in and past a vector."""

import numpy as np
import pytest

from kazanpy import device as d
from kazanpy.device.instruments.statistics import pass_statistics
from tests.drawing import RGBA32, attach, draw, pipeline


def triangles_in_strips(indices, count):
    values = indices[:count].tolist() + [0] * (count - len(indices))
    ends = [at for at, value in enumerate(values) if value == np.iinfo(indices.dtype).max]
    starts = [0, *(at + 1 for at in ends)]
    return sum(max(end - start - 2, 0) for start, end in zip(starts, [*ends, count], strict=True))


@pytest.mark.parametrize("size", [1, 2, 4])
def test_the_triangles_are_those_of_a_plain_scan(size):
    indices = np.random.default_rng(size).integers(-1, 9, 600_000).astype(f"u{size}")
    spans = [(0, 600_000), (5, 0), (17, 40), (599_990, 25), (700_000, 4), (65_000, 70_000)]
    strips = pipeline(topology=d.Topology.TRIANGLE_STRIP, primitive_restart=True)
    given = {"index_buffer": d.IndexBuffer(d.Buffer(indices), size)}
    with pass_statistics() as passes:
        d.submit(
            d.RenderPass(
                colors=[attach(d.Image(RGBA32, 2, 2))],
                draws=[draw(strips, [(0, 0, 0, 1)] * 9, 1.0, first=first, count=count, **given)],
            )
            for first, count in spans
        )
    expected = [triangles_in_strips(indices[first:], count) for first, count in spans]
    assert [each.counts["primitives"] for each in passes] == expected
