"""Where lavapipe 26 departs from the specification.

A fault excuses a case only if its conditions hold, and the same case agrees once the choices in
`detour` take it around the fault.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

PEER = "lavapipe"


class PeerFault(NamedTuple):
    name: str
    evidence: str
    applies: Callable[[Mapping[str, Any]], object]
    """Takes a case's choices. One that was not made is None."""
    detour: Mapping[str, str]


def _attachment_faults(name: str) -> list[PeerFault]:
    def packed(made: Mapping[str, Any], numeric: str) -> bool:
        return str(made[f"{name}.format"]).endswith(f"10_{numeric}_PACK32")

    return [
        PeerFault(
            "logic operations saturate 10-bit integers",
            "NOR of 838 and 128 gives 1023. Its low 10 bits are 57.",
            lambda made: made["logic_op"] is not None and packed(made, "UINT"),
            {f"{name}.format": "R16G16B16A16_UINT"},
        ),
        PeerFault(
            "a 2-bit SNORM alpha loses its sign",
            "A stored -1 becomes 1, even outside the scissor and the write mask.",
            lambda made: packed(made, "SNORM"),
            {f"{name}.format": "R8G8B8A8_SNORM"},
        ),
    ]


PEER_FAULTS = [
    *_attachment_faults("first"),
    *_attachment_faults("second"),
    PeerFault(
        "alpha to one reaches every attachment",
        '"Multisample Coverage" speaks only of the output whose location and index are zero.',
        lambda made: made["alpha_to_one"],
        {"alpha_to_one": "False"},
    ),
    PeerFault(
        "the depth bounds test keeps the wrong samples",
        "It shows once the stored depth varies. SwiftShader gives what kazanpy gives.",
        lambda made: made["depth_bounds"],
        {"depth_bounds": "False"},
    ),
    PeerFault(
        "shared-exponent vertices are not decoded",
        "The format is advertised and unsigned, yet gives values such as -121.",
        lambda made: made["family"] == "fetching" and str(made["format"]).startswith("E5"),
        {"format": "R8_UNORM"},
    ),
    PeerFault(
        "a resolve ignores the view mask",
        "Layers of no view are overwritten, from samples that nothing has written.",
        lambda made: made["view_mask"] in (5, 6) and made["samples"] > 1,
        {"view_mask": "3"},
    ),
    PeerFault(
        "multiview upsets polygon modes and clip distances",
        "The first view differs from lavapipe's own picture of the same draw without multiview.",
        lambda made: made["view_mask"] and (made["distances"] or made["polygon_mode"]),
        {"routing": "none", "geometry_stage": "False"},
    ),
    PeerFault(
        "multisampled lines leave the scissor",
        "Samples in the column to the left of the scissor are written.",
        lambda made: (
            made["drawn"] == "lines"
            and made["samples"] > 1
            and (made["viewport.cut"] or made["other.cut"])
        ),
        {"viewport.cut": "False", "other.cut": "False"},
    ),
    PeerFault(
        "multisampled lines lose samples at a tile's edge",
        "Moving the viewport by whole pixels changes lavapipe's picture, in column 63 alone.",
        lambda made: (
            made["drawn"] == "lines"
            and made["samples"] > 1
            and (made["viewport.x"] or made["other.x"])
        ),
        {"viewport.x": "0", "other.x": "0"},
    ),
    PeerFault(
        "vertices of four SNORM bytes are not clamped",
        'The SNORM code -128 gives -1.008. "Fixed-Point Data Conversions" makes it -1.',
        lambda made: (
            made["family"] == "fetching"
            and str(made["format"]).count("8") == 4
            and "SNORM" in str(made["format"])
        ),
        {"format": "R8G8_SNORM"},
    ),
    PeerFault(
        "the input sample mask ignores early tests",
        '"Sample Mask" gives it the coverage left by the operations that ran before shading.',
        lambda made: made["early"] and "SampleMaskIn" in made["color"],
        {"early": "False"},
    ),
    PeerFault(
        "a multisampled line of half a pixel is dropped",
        "Three samples lie 1/16 pixel or more inside its rectangle, and are not written.",
        lambda made: made["drawn"] == "lines" and made["samples"] > 1 and made["grid"] == 2,
        {"samples": "1"},
    ),
    PeerFault(
        "clipping makes noperspective varyings NaN",
        "Every input is finite, and the clipped value is a weighted mean of them.",
        lambda made: made["qualifiers"] == "noperspective" and (made["beyond"] or made["deep"]),
        {"qualifiers": "smooth"},
    ),
    PeerFault(
        "texels of under 8 bits are rounded to 8",
        "The 5-bit code 30 samples as 247/255 with no filter. Its value is 30/31.",
        lambda made: made["family"] == "sampling" and str(made["format"]).endswith("PACK16"),
        {"format": "R8G8B8A8_UNORM"},
    ),
]
