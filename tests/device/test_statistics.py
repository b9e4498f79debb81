import numpy as np
import pytest

from kazanpy import device as d
from kazanpy.device.instruments.statistics import PHASES, pass_statistics
from tests.drawing import (
    ADD,
    FLAT,
    SCREEN,
    covered,
    draw,
    draw_pixels,
    fragment,
    index_buffer,
    pipeline,
    random_triangles,
    render,
    shrink_arena,
    signed_area,
)

DERIVATIVES = fragment("color = dFdx(perspective);")


@pytest.fixture(autouse=True, params=[1, 2])
def threads(request, monkeypatch):
    monkeypatch.setenv("KAZANPY_THREADS", str(request.param))


def measured(draws, *size, **options):
    with pass_statistics() as passes:
        render(draws, *size, **options)
    [statistics] = passes
    return statistics


def test_hidden_fragments_are_not_counted():
    statistics = measured([draw(pipeline(), SCREEN, instance_count=3)] * 2, 200, 100)
    assert statistics.counts == {
        "draws": 2,
        "primitives": 6,
        "vertices": 18,
        "clipped": 0,
        "culled": 0,
        "binned": 6,
        "fragments": 20_000,
        "lanes": 20_000,
    }
    for phase, activities in PHASES.items():
        shares = [statistics.share(phase, each) for each in activities]
        assert min(shares) >= 0
        assert sum(shares) == pytest.approx(statistics.seconds[phase])


def test_indexed_vertices_are_shared():
    square, indices = [(0, 0), (8, 0), (0, 8), (8, 8)], index_buffer([0, 1, 2, 2, 1, 3])
    counts = measured([draw_pixels(pipeline(), square, index_buffer=indices, count=6)]).counts
    assert (counts["primitives"], counts["vertices"], counts["fragments"]) == (2, 4, 64)


def test_a_cut_corner_leaves_two_triangles():
    cut = [(-1, -1, 0.5, 1), (1, -1, 0.5, 1), (0, 1, -0.5, 1)]
    behind = [(x, y, -1, 1) for x, y, _, _ in cut]
    counts = measured([draw(pipeline(), cut + behind)]).counts
    assert (counts["clipped"], counts["culled"], counts["binned"]) == (1, 1, 2)


@pytest.mark.parametrize(("shader", "lanes"), [(FLAT, 16), (DERIVATIVES, 32)])
def test_helpers_take_lanes_but_are_not_fragments(shader, lanes):
    one_pixel = np.array([(0, 0), (1.25, 0), (0, 1.25)])
    counts = measured([draw_pixels(pipeline(shader), [one_pixel + 5 * i for i in range(5)])]).counts
    assert (counts["fragments"], counts["lanes"]) == (5, lanes)


@pytest.mark.parametrize("shader", [FLAT, DERIVATIVES], ids=["singly", "quads"])
@pytest.mark.parametrize(
    "arena", [None, (1 << 22, 1 << 16), (1 << 17, 1 << 22), (1 << 10, 1 << 22)]
)
def test_counts_hold_over_batches_and_rounds(shader, arena, monkeypatch):
    rounds = shrink_arena(monkeypatch, *arena) if arena else None
    triangles = random_triangles(np.random.default_rng(0), 900, 150, 100, 12)
    pixels = np.array([covered(each, 150, 100).sum() for each in triangles])
    triangles, pixels = triangles[pixels > 0], pixels[pixels > 0]
    front = np.array([signed_area(each) > 0 for each in triangles])
    state = pipeline(shader, colors=ADD, cull_mode=d.CullMode.BACK)
    draws = [draw_pixels(state, part) for part in np.array_split(triangles, 40)]
    counts = measured(draws, 150, 100).counts
    assert counts.pop("lanes") >= counts["fragments"]
    assert counts == {
        "draws": 40,
        "primitives": len(front),
        "vertices": 3 * len(front),
        "clipped": 0,
        "culled": sum(~front),
        "binned": sum(front),
        "fragments": sum(pixels[front]),
    }
    assert rounds is None or len(rounds) > 1
