"""The draws of a model. They are recorded once, and a new view only rewrites two small buffers."""

from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.api.arguments import Floats
from kazanpy.api.draw import Draw
from kazanpy.api.image import Image
from kazanpy.api.passes import Clears, plan_pass
from kazanpy.api.pipeline import Pipeline
from kazanpy.api.shader import Shader
from kazanpy.api.space import dot
from kazanpy.api.texture import Texture
from kazanpy.device import Recording, record
from kazanpy.device.commands import Command
from kazanpy.model.layout import PLACEMENT, Batch, Layout, Shape
from kazanpy.model.limits import MAX_LIGHTS
from kazanpy.model.parts import MAPS
from kazanpy.model.views import View

SHADERS = Path(__file__).with_name("shaders")

_FRAME = np.dtype(  # As in frame.glsl.
    [
        ("projection", "f4", (4, 4)),
        ("backward", "f4", 3),
        ("orthographic", "f4"),
        ("up", "f4", 3),
        ("point_size", "f4"),
        ("ambient", "f4", 3),
        ("lit", "f4"),
        ("background", "f4", 4),
        ("light_count", "f4", 4),
        ("lights", "f4", (MAX_LIGHTS, 2, 4)),
    ]
)
_ABSENT = {"normal": [[0.0] * 3], "tangent": [[0.0] * 4], "color": [[1.0] * 4], "part": [[0.0]]} | {
    f"{name}_uv": [[0.0] * 2] for name in MAPS
}
_TOPOLOGIES = {1: "point_list", 2: "line_list", 3: "triangle_list"}
_CULLS = {"both": "none", "near": "back", "far": "front"}  # By the sides that are drawn.
_RESULT_FORMAT = "R8G8B8A8_SRGB"
_FAINTEST = 0.5 / 255  # A blended surface with less alpha leaves no depth, as it leaves no colour.
# Enough to cover the rounding of a plane's depth, however it is cut into triangles.
_PUSHED_BACK = {"constant": -64, "slope": -1 / 16}


class Look(NamedTuple):
    """What a picture takes besides its view."""

    lights: Floats
    ambient: tuple[float, ...]
    lit: bool
    background: tuple[float, ...]
    point_size: float
    samples: int


class Geometry(NamedTuple):
    depth: NDArray[np.float32]
    normals: NDArray[np.float32]
    ids: NDArray[np.uint32]


@cache
def _shader(name: str, *switches: str) -> Shader:
    return Shader(SHADERS / name, constants=dict.fromkeys(switches, True))


@cache
def _pipeline(
    vertex: Shader, fragment: Shader, corners: int, side: str, mirrored: bool, blends: bool
) -> Pipeline:
    return Pipeline(
        vertex,
        fragment,
        topology=_TOPOLOGIES[corners],
        cull_mode=_CULLS[side],
        front_face="clockwise" if mirrored else "counter_clockwise",
        depth_test=True,
        depth_write=not blends,
        depth_compare="greater_or_equal",
        depth_bias=_PUSHED_BACK if side == "far" and not blends else None,
        blend="premultiplied" if blends else None,
    )


@cache
def _finishing_pipeline() -> Pipeline:
    return Pipeline(_shader("finish.vert"), _shader("finish.frag"))


@cache
def _blank() -> Texture:
    return Texture(Image((1, 1)))


def _plan(draws: list[Draw], images: list[Image], samples: int) -> list[Command]:
    zeros = Clears([(0.0, 0.0, 0.0, 0.0)] * len(images), 0.0, None)  # A depth of 0 is the farthest.
    return plan_pass(draws, images, None, zeros, samples)


def _has_two_sides(shape: Shape) -> bool:
    return shape.material.double_sided and shape.indices.shape[1] == 3


def _with_far_sides(shape: Shape) -> Shape:
    """Before each part's triangles comes a copy that is turned over, so one draw shows both."""
    attributes = {
        name: np.concatenate([each, -each if name == "normal" else each])
        for name, each in shape.attributes.items()
    }
    turned = shape.indices[:, ::-1] + len(shape.attributes["position"])
    indices = np.concatenate([turned, shape.indices])
    order = np.argsort(attributes["part"][indices[:, 0], 0], kind="stable")
    return shape._replace(attributes=attributes, indices=indices[order])


def _rows_of(shape: Shape, parts: NDArray[np.int64]) -> NDArray[np.uint32]:
    """The indices of some parts of a joined shape, in the order given."""
    owners = shape.attributes["part"][shape.indices[:, 0], 0]
    starts, ends = owners.searchsorted(parts), owners.searchsorted(parts, "right")
    counts = ends - starts
    rows = np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())
    return np.asarray(shape.indices[rows])


class _Passes(NamedTuple):
    """Recorded once, and submitted for as long as `key` holds."""

    key: object
    recording: Recording
    results: list[Image]


class Renderer:
    """For one thread at a time."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._blocks = {
            "Frame": bytearray(_FRAME.itemsize),
            "Placements": bytearray(layout.records.tobytes()),
        }
        self._frame = np.frombuffer(self._blocks["Frame"], _FRAME)
        self._placements = np.frombuffer(self._blocks["Placements"], PLACEMENT)
        self._unshaded: list[Draw] = []
        self._color: _Passes | None = None
        self._geometry: _Passes | None = None
        self._opaque: list[Draw] = []
        self._blended: dict[int, Batch] = {}
        self._blended_draws: dict[int, list[Draw]] = {}
        for batch in layout.batches:
            if batch.shape.material.alpha_mode != "blend":
                self._opaque += self._depth_draws(batch, "color.frag")
            else:
                if batch.shape.parts is not None and _has_two_sides(batch.shape):
                    batch = batch._replace(shape=_with_far_sides(batch.shape))
                self._blended |= dict.fromkeys(batch.placements, batch)

    def color(self, view: View, look: Look, timeout: float | None) -> Image:
        self._aim(view, look)
        distances = -dot(self._placements["offset"], view.pose[:3, 2])
        far_first = sorted(self._blended, key=lambda at: -distances[at])
        key = view.size, look.samples, far_first
        if not self._color or self._color.key != key:
            self._color = _Passes(key, *self._record_color(*key))
        self._color.recording.submit(timeout)
        image = Image(view.size, format=_RESULT_FORMAT)
        np.asarray(image)[:] = self._color.results[0]
        return image

    def geometry(self, view: View, look: Look, timeout: float | None) -> Geometry:
        self._aim(view, look)
        if not self._geometry or self._geometry.key != view.size:
            self._geometry = _Passes(view.size, *self._record_geometry(view.size))
        self._geometry.recording.submit(timeout)
        surface, ids = map(np.asarray, self._geometry.results)
        depth = surface[..., 3] * np.float32(self._layout.unit)
        return Geometry(depth, surface[..., :3].copy(), ids.copy())

    def _aim(self, view: View, look: Look) -> None:
        layout, frame = self._layout, self._frame
        self._placements["offset"] = (layout.centres - view.pose[:3, 3]) / layout.unit
        frame["projection"] = view.projection(layout.sphere, layout.unit).T
        frame["backward"], frame["orthographic"] = view.pose[:3, 2], view.orthographic
        frame["up"], frame["point_size"] = view.up, look.point_size
        frame["ambient"], frame["lit"] = look.ambient, look.lit
        frame["background"], frame["light_count"] = look.background, len(look.lights)
        frame["lights"][0, : len(look.lights), :, :3] = look.lights

    def _record_color(
        self, size: tuple[int, int], samples: int, far_first: list[int]
    ) -> tuple[Recording, list[Image]]:
        draws = list(self._opaque)
        for _, run in groupby(far_first, lambda at: self._blended[at].placements.start):
            draws += self._translucent_draws(list(run))
        # With 8 bits, dividing by a faint pixel's alpha would leave little of its colour.
        premultiplied = Image(size, format="R16G16B16A16_UNORM")
        result = Image(size, format=_RESULT_FORMAT)
        uniforms = {"Frame": self._blocks["Frame"], "premultiplied": premultiplied}
        finish = Draw(_finishing_pipeline(), count=3, uniforms=uniforms)
        commands = _plan(draws, [premultiplied], samples) + _plan([finish], [result], 1)
        return record(commands), [result]

    def _record_geometry(self, size: tuple[int, int]) -> tuple[Recording, list[Image]]:
        """With one sample, at each pixel's centre, so that nothing is a mix of two surfaces."""
        if not self._unshaded:
            self._unshaded = [
                draw
                for each in self._layout.batches
                for draw in self._depth_draws(each, "geometry.frag")
            ]
        images = [Image(size, format=each) for each in ("R32G32B32A32_SFLOAT", "R32_UINT")]
        return record(_plan(self._unshaded, images, 1)), images

    def _depth_draws(self, batch: Batch, fragment: str) -> list[Draw]:
        """Of two faces in one plane, that which faces the camera wins."""
        sides = ["both" if batch.shape.material.double_sided else "near"]
        if self._layout.has_opposed_faces and _has_two_sides(batch.shape):
            sides = ["near", "far"]
        return [self._draw(batch, fragment, side) for side in sides]

    def _translucent_draws(self, run: list[int]) -> list[Draw]:
        """Of some of one batch's placements, in order. A far side goes under its near side."""
        shape, mirrored, placements = batch = self._blended[run[0]]
        if shape.parts is not None:
            rows = _rows_of(shape, np.array(run) - placements.start)
            some = batch._replace(shape=shape._replace(indices=rows))
            return [self._draw(some, "color.frag", "near")]
        sides = ("far", "near") if _has_two_sides(shape) else ("near",)
        for at in run:
            if at not in self._blended_draws:
                one = Batch(shape, mirrored, range(at, at + 1))
                self._blended_draws[at] = [self._draw(one, "color.frag", side) for side in sides]
        return [draw for at in run for draw in self._blended_draws[at]]

    def _draw(self, batch: Batch, fragment: str, side: str) -> Draw:
        shape, material, colored = batch.shape, batch.shape.material, fragment == "color.frag"
        corners, blends = shape.indices.shape[1], material.alpha_mode == "blend"
        maps = MAPS if colored else MAPS[:2]
        switches = [f"has_{name}_map" for name in maps if name in material.maps]
        if material.alpha_mode == "mask" or (blends and not colored):
            switches.append("has_holes")
        elif not colored:
            switches = []
        joined = [] if shape.parts is None else ["joined"]
        shaders = _shader("model.vert", *joined), _shader(fragment, *switches, *joined)
        absent = {name: value for name, value in _ABSENT.items() if name not in shape.attributes}
        values = {
            "normal_scale": material.normal_scale,
            "occlusion_strength": material.occlusion_strength,
            "alpha_cutoff": _FAINTEST if blends else material.alpha_cutoff,
            "blends": blends,
            "unlit": material.unlit,
            "srgb": material.srgb,
            "wound": material.wound,
            "triangles": corners == 3,
        }
        textures = {
            f"{name}_map": material.maps[name].texture if name in material.maps else _blank()
            for name in maps
        }
        return Draw(
            _pipeline(*shaders, corners, side, batch.mirrored, blends and colored),
            shape.attributes,
            indices=shape.indices.ravel(),
            instance_attributes=absent,
            divisors=dict.fromkeys(absent, 0),
            instance_count=1 if joined else len(batch.placements),
            uniforms={
                **self._blocks,
                **textures,
                **values,
                "first_placement": batch.placements.start,
            },
        )
