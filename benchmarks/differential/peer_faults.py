"""Where lavapipe 26 departs from the specification, and what it should have drawn instead.

Each fault has a function that mends lavapipe's values, and the subject must agree with the result.
Most work the right values out from other pictures of lavapipe's. The rest take the subject's word
for the few values that the fault spoils, so the case must also agree on a detour round the fault.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from benchmarks.differential import fragments, meshes
from benchmarks.differential.case import NO_CHOICES, Values

PEER = "lavapipe"
Made = Mapping[str, Any]
"""A case's choices. One that was not made is None."""


class Redraw(Protocol):
    def __call__(
        self, forced: Mapping[str, str] = ..., *, down: int = 0, vertices: int | None = None
    ) -> Values:
        """The peer's values for the case: with other choices, some pixels further down, or cut
        short after some vertices."""


class PeerFault(NamedTuple):
    name: str
    evidence: str
    applies: Callable[[Made], object]
    mend: Callable[[Redraw, Made, Values], Values]
    """Also takes the subject's values."""
    detour: Mapping[str, str] = NO_CHOICES
    lost_pixels: int = 0
    """How many may still differ, for a fault whose place the values do not show."""


def _excusing(theirs: Values, ours: Values, name: str, spoiled: Any) -> Values:
    return theirs | {name: np.where(spoiled & np.isfinite(ours[name]), ours[name], theirs[name])}


def _saturated(name: str, draw: Redraw, made: Made, ours: Values) -> Values:
    theirs = draw()
    return _excusing(theirs, ours, name, theirs[name] == (1023, 1023, 1023, 3))


def _packed_snorm(name: str, draw: Redraw, made: Made, ours: Values) -> Values:
    """A logic operation magnifies an error of two codes without limit."""
    theirs, alpha = draw(), np.arange(4) == 3
    near = abs(ours[name] - theirs[name]) < 3.5 / 511
    spoiled = np.where(alpha, ours[name] < 0, near) | (made["logic_op"] is not None)
    return _excusing(theirs, ours, name, spoiled)


def _first_alpha_alone(draw: Redraw, made: Made, ours: Values) -> Values:
    """The clear colour's alpha is 1 too. The edges and corners of polygons are added to it."""
    plain = draw({"alpha_to_one": "False"})
    alpha = draw()["color"] if made["polygon_mode"] else 1
    return plain | {"color": np.where(np.arange(4) == 3, alpha, plain["color"])}


def _stop_at_the_bounds(draw: Redraw, made: Made, ours: Values) -> Values:
    """Draws triangle by triangle without the test. Once its depth is out of bounds, a sample keeps
    what it has. That gives neither the count, nor a colour that is the mean of several samples."""
    untested = partial(draw, {"depth_bounds": "False"})
    (low, high), right = made["bounds"], untested(vertices=0)
    for vertices in range(3, fragments.VERTICES + 1, 3):
        later, inside = (
            untested(vertices=vertices),
            (low <= right["depth"]) & (right["depth"] <= high),
        )
        right = later | {
            name: np.where(inside, later[name], right[name]) for name in later.keys() - {"query"}
        }
    for name in right.keys() & ({"query"} if made["samples"] == 1 else {"query", "color", "facts"}):
        right = _excusing(right, ours, name, True)
    return right


def _decoded_here(draw: Redraw, made: Made, ours: Values) -> Values:
    words = draw({"format": "R32_UINT"})["color"]
    word = words[..., :1].astype(np.int64)
    rgb = (word >> np.array([0, 9, 18]) & 511) * 2.0 ** ((word >> 27) - 24)
    return {"color": np.concatenate([rgb, words[..., 3:]], axis=-1)}


def _in_view(made: Made) -> Any:
    return (made["view_mask"] >> np.arange(3) & 1).reshape(3, 1, 1, 1) == 1


def _other_layers_untouched(draw: Redraw, made: Made, ours: Values) -> Values:
    return {n: v if n == "query" else np.where(_in_view(made), v, 0) for n, v in draw().items()}


def _view_by_view(draw: Redraw, made: Made, ours: Values) -> Values:
    views = [draw({"routing": "none", "geometry_stage": "False"}, down=view) for view in range(3)]
    return draw() | {
        name: np.where(_in_view(made), np.concatenate([view[name] for view in views]), 0)
        for name in ours.keys() - {"query"}
    }


def _in_scissor(made: Made, name: str, early: int = 0) -> Any:
    (y, x), cut = np.ogrid[: meshes.SIZE[1], : meshes.SIZE[0]], meshes.CUT
    x, y = x + early - made[f"{name}.x"] - cut.x, y + early - made[f"{name}.y"] - cut.y
    return ((x >= 0) & (x < cut.width) & (y >= 0) & (y < cut.height))[..., None]


def _cut_here(draw: Redraw, made: Made, ours: Values) -> Values:
    if made["routing"] == "layers":  # A pixel does not say which of two scissors applies to it.
        names = [name for name in ("viewport", "other") if made[f"{name}.cut"]]
        rims = np.any([_in_scissor(made, n) ^ _in_scissor(made, n, 1) for n in names], axis=0)
        return {name: np.where(rims, ours[name], values) for name, values in draw().items()}
    whole, blank = draw({"viewport.cut": "False"}), draw(vertices=0)
    return {n: np.where(_in_scissor(made, "viewport"), whole[n], blank[n]) for n in whole}


def _column_63(draw: Redraw, made: Made, ours: Values) -> Values:
    column = np.arange(meshes.SIZE[0])[:, None] == 63
    return {name: np.where(column, ours[name], values) for name, values in draw().items()}


def _not_a_number(draw: Redraw, made: Made, ours: Values) -> Values:
    theirs = draw()
    return _excusing(theirs, ours, "color", np.isnan(theirs["color"]))


def _within_8_bits(draw: Redraw, made: Made, ours: Values) -> Values:
    return {n: np.clip(ours[n], v - 1 / 255, v + 1 / 255) for n, v in draw().items()}


def _multisampled_lines(made: Made) -> bool:
    return bool(made["drawn"] == "lines" and made["samples"] > 1)


def _attachment_faults(name: str) -> list[PeerFault]:
    def packed(made: Made, numeric: str) -> bool:
        return str(made[f"{name}.format"]).endswith(f"10_{numeric}_PACK32")

    return [
        PeerFault(
            "logic operations saturate 10-bit integers",
            "NOR of 838 and 128 gives 1023. Its low 10 bits are 57.",
            lambda made: made["logic_op"] is not None and packed(made, "UINT"),
            partial(_saturated, name),
            {f"{name}.format": "R16G16B16A16_UINT"},
        ),
        PeerFault(
            "10-bit SNORM attachments lose the sign of alpha, and low bits of colour",
            "A stored alpha of -1 becomes 1, even outside the scissor. -0.836 is stored as -0.840.",
            lambda made: packed(made, "SNORM"),
            partial(_packed_snorm, name),
            {f"{name}.format": "R8G8B8A8_SNORM"},
        ),
    ]


PEER_FAULTS = [
    # First, since it draws other layers than the mends of the rest expect.
    PeerFault(
        "multiview upsets polygon modes and clip distances",
        "The first view differs from lavapipe's own picture of the same draw without multiview.",
        lambda made: made["view_mask"] and (made["distances"] or made["polygon_mode"]),
        _view_by_view,
    ),
    *_attachment_faults("first"),
    *_attachment_faults("second"),
    PeerFault(
        "alpha to one reaches the wrong attachments",
        '"Multisample Coverage" speaks only of the output whose location and index are zero.',
        lambda made: made["alpha_to_one"],
        _first_alpha_alone,
    ),
    PeerFault(
        "with the depth bounds test on, depth and stencil are written outside triangles",
        "Their edges become steps of 4x4 pixels. SwiftShader gives what kazanpy gives.",
        lambda made: made["depth_bounds"] and made["format"].has_depth,
        _stop_at_the_bounds,
        {"no_depth_write": "True", "no_stencil_test": "True"},
    ),
    PeerFault(
        "shared-exponent vertices are not decoded",
        "The format is advertised and unsigned, yet gives values such as -121.",
        lambda made: made["family"] == "fetching" and str(made["format"]).startswith("E5"),
        _decoded_here,
    ),
    PeerFault(
        "a resolve ignores the view mask",
        "Layers of no view are overwritten, from samples that nothing has written.",
        lambda made: made["view_mask"] and made["samples"] > 1,
        _other_layers_untouched,
    ),
    PeerFault(
        "multisampled lines leave the scissor",
        "Samples just above it and to its left are written, and some in its last column are not.",
        lambda made: _multisampled_lines(made) and (made["viewport.cut"] or made["other.cut"]),
        _cut_here,
    ),
    PeerFault(
        "multisampled lines lose samples at a tile's edge",
        "Moving the viewport by whole pixels changes lavapipe's picture, in column 63 alone.",
        lambda made: _multisampled_lines(made) and (made["viewport.x"] or made["other.x"]),
        _column_63,
        {"viewport.x": "0", "other.x": "0"},
    ),
    PeerFault(
        "vertices of four SNORM bytes are not clamped",
        'The SNORM code -128 gives -1.008. "Fixed-Point Data Conversions" makes it -1.',
        lambda made: made["family"] == "fetching" and "8_SNORM" in str(made["format"]),
        lambda draw, made, ours: {"color": np.maximum(draw()["color"], -1)},
    ),
    PeerFault(
        "a multisampled line of half a pixel is dropped",
        "Three samples lie 1/16 pixel or more inside its rectangle, and are not written.",
        lambda made: _multisampled_lines(made) and made["grid"] == 2,
        lambda draw, made, ours: draw(),
        {"samples": "1"},
        lost_pixels=3,
    ),
    PeerFault(
        "clipping makes noperspective varyings NaN",
        "Every input is finite, and the clipped value is a weighted mean of them.",
        lambda made: made["qualifiers"] == "noperspective" and (made["beyond"] or made["deep"]),
        _not_a_number,
        {"qualifiers": "smooth"},
    ),
    PeerFault(
        "texels of under 8 bits are rounded to 8",
        "The 5-bit code 30 samples as 247/255 with no filter. Its value is 30/31.",
        lambda made: made["family"] == "sampling" and str(made["format"]).endswith("PACK16"),
        _within_8_bits,
    ),
]
