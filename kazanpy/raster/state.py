"""Fixed-function state. Enums have Vulkan's names and numbers."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import NamedTuple

from kazanpy.texel.formats import Format
from kazanpy.texel.state import CompareOp


class Topology(IntEnum):
    TRIANGLE_LIST = 3
    TRIANGLE_STRIP = 4
    TRIANGLE_FAN = 5


class CullMode(IntEnum):
    NONE = 0
    FRONT = 1
    BACK = 2
    FRONT_AND_BACK = 3


class FrontFace(IntEnum):
    COUNTER_CLOCKWISE = 0
    CLOCKWISE = 1


class BlendFactor(IntEnum):
    ZERO = 0
    ONE = 1
    SRC_COLOR = 2
    ONE_MINUS_SRC_COLOR = 3
    DST_COLOR = 4
    ONE_MINUS_DST_COLOR = 5
    SRC_ALPHA = 6
    ONE_MINUS_SRC_ALPHA = 7
    DST_ALPHA = 8
    ONE_MINUS_DST_ALPHA = 9
    CONSTANT_COLOR = 10
    ONE_MINUS_CONSTANT_COLOR = 11
    CONSTANT_ALPHA = 12
    ONE_MINUS_CONSTANT_ALPHA = 13
    SRC_ALPHA_SATURATE = 14


class BlendOp(IntEnum):
    ADD = 0
    SUBTRACT = 1
    REVERSE_SUBTRACT = 2
    MIN = 3
    MAX = 4


class ColorComponent(IntFlag):
    R = 1
    G = 2
    B = 4
    A = 8
    ALL = 15


class LoadOp(IntEnum):
    LOAD = 0
    CLEAR = 1
    DONT_CARE = 2


class StoreOp(IntEnum):
    STORE = 0
    DONT_CARE = 1


class Viewport(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    min_depth: float = 0.0
    max_depth: float = 1.0


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, kw_only=True)
class VertexAttribute:
    """Where one location's values lie in the vertex buffer bound at `binding`."""

    location: int
    binding: int
    format: Format
    offset: int = 0
    per_instance: bool = False


@dataclass(frozen=True, kw_only=True)
class Blend:
    src_color: BlendFactor = BlendFactor.ONE
    dst_color: BlendFactor = BlendFactor.ZERO
    color_op: BlendOp = BlendOp.ADD
    src_alpha: BlendFactor = BlendFactor.ONE
    dst_alpha: BlendFactor = BlendFactor.ZERO
    alpha_op: BlendOp = BlendOp.ADD


@dataclass(frozen=True, kw_only=True)
class ColorState:
    """How fragments reach one colour attachment."""

    blend: Blend | None = None
    write_mask: ColorComponent = ColorComponent.ALL


@dataclass(frozen=True, kw_only=True)
class PipelineState:
    """The state that code is specialised on. The rest is run-time data, in `DynamicState`."""

    attributes: tuple[VertexAttribute, ...] = ()
    topology: Topology = Topology.TRIANGLE_LIST
    cull_mode: CullMode = CullMode.NONE
    front_face: FrontFace = FrontFace.COUNTER_CLOCKWISE
    depth_test: bool = False
    depth_write: bool = False
    depth_compare: CompareOp = CompareOp.LESS
    colors: tuple[ColorState, ...] = ()
    """One for each colour attachment. Attachments past the end get `ColorState()`."""


@dataclass(frozen=True, kw_only=True)
class DynamicState:
    """State that changes between draws at no cost in compilation."""

    viewports: tuple[Viewport, ...] = ()
    """Empty means one viewport over the render area."""
    scissors: tuple[Rect, ...] = ()
    """One for each viewport. Empty means the render area."""
    blend_constants: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
