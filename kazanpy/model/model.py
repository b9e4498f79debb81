"""Models, and the pictures that they give."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kazanpy.api import arguments
from kazanpy.api.arguments import Floats, about, brief
from kazanpy.api.image import Image
from kazanpy.api.passes import DEFAULT_SIZE
from kazanpy.api.space import Camera, product
from kazanpy.device.instruments.listening import current_listener
from kazanpy.errors import UsageError
from kazanpy.float_modes import in_default_modes, methods_in_default_modes
from kazanpy.free_memory import within_memory
from kazanpy.model import memory, views
from kazanpy.model.files import read_parts
from kazanpy.model.layout import Layout
from kazanpy.model.parts import Parts, Placement
from kazanpy.model.renderer import Geometry, Look, Renderer


@in_default_modes
@within_memory
def load_model(path: str | os.PathLike[str], *, materials: bool = True) -> "Model":
    """Read a glTF, GLB, OBJ, PLY or STL file, and all the files that it names."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(
            f"`path` cannot be {brief(path)}. For a mesh in memory, see kazanpy.Model."
        )
    parts = read_parts(Path(path), arguments.boolean("materials", materials))
    with about(str(path)):
        return Model._of(parts)


@methods_in_default_modes
class Model:
    """Meshes with their materials and places. It never changes, and holds all its data.

    `faces` has a row for each polygon, or for each line if it has two columns. With none, the
    vertices are a point cloud. `colors` is one sRGB colour, or one for each vertex or each face.
    """

    @within_memory
    def __init__(
        self,
        vertices: ArrayLike,
        faces: ArrayLike | None = None,
        *,
        normals: ArrayLike | None = None,
        colors: ArrayLike | None = None,
        uv: ArrayLike | None = None,
        texture: ArrayLike | None = None,
    ) -> None:
        self.__setstate__(memory.from_arrays(vertices, faces, normals, colors, uv, texture))

    @classmethod
    @within_memory
    def from_trimesh(cls, source: object) -> Self:
        """A copy of a `Trimesh`, a `PointCloud`, a `Path2D`, a `Path3D` or a `Scene` of them."""
        return cls._of(memory.from_trimesh(source))

    @classmethod
    @within_memory
    def combine(cls, models: Mapping[str, "Model | tuple[Model, ArrayLike]"]) -> Self:
        """Each entry becomes one object: a model, or a model and the 4x4 matrix that places it."""
        parts = Parts([], [])
        for id, (name, entry) in enumerate(arguments.mapping("models", models).items(), 1):
            model, pose = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, None)
            if not isinstance(model, Model):
                raise UsageError(f"`{name}` must be a Model or (Model, matrix), not {brief(entry)}")
            matrix = np.eye(4) if pose is None else views.affine(str(name), pose)
            parts.names.append(str(name))
            parts.placements.extend(
                Placement(each.primitive, product(matrix, each.matrix), id)
                for each in model._parts.placements
            )
        return cls._of(parts)

    @property
    def size(self) -> tuple[int, int]:
        """Of a picture, unless `render` is given another."""
        return DEFAULT_SIZE

    @property
    def bounds(self) -> Floats:
        """The least x, y and z, and then the greatest."""
        return self._layout.bounds.copy()

    @property
    def names(self) -> dict[int, str]:
        """Of the objects, by id."""
        return dict(enumerate(self._parts.names, 1))

    @within_memory
    def render(
        self,
        *,
        size: Sequence[int] | None = None,
        turn: float = 0.0,
        up: str = "y",
        pose: ArrayLike | None = None,
        intrinsics: ArrayLike | None = None,
        convention: str = "opengl",
        camera: Camera | None = None,
        background: ArrayLike = (0.0, 0.0, 0.0, 0.0),
        lights: Sequence[tuple[ArrayLike, ArrayLike]] | None = None,
        ambient: ArrayLike = 0.35,
        lit: bool = True,
        point_size: float = 2.0,
        samples: int = 4,
        timeout: float | None = None,
    ) -> "Rendering":
        """Draw the model, framed and lit unless the arguments say otherwise.

        `pose` takes the camera's axes to the world's. By the "opengl" `convention`, as in pyrender,
        the camera looks down -z with y up, and the first pixel's centre is (0.5, 0.5). By "opencv"
        it looks down +z with y down, and that centre is (0, 0).
        """
        width, height = self.size if size is None else arguments.integers("size", size, 2, low=1)
        view = views.choose_view(
            self._layout.sphere,
            (width, height),
            turn=turn,
            up=up,
            pose=pose,
            intrinsics=intrinsics,
            convention=convention,
            camera=camera,
        )
        look = Look(
            lights=views.choose_lights(view, lights),
            ambient=views.radiance("ambient", ambient),
            lit=arguments.boolean("lit", lit),
            background=tuple(
                arguments.number_within("background", each, 0, 1)
                for each in arguments.rgba("background", background)
            ),
            point_size=arguments.number_within("point_size", point_size, 1, 64),
            samples=arguments.integer("samples", samples),
        )
        timeout = None if timeout is None else arguments.number("timeout", timeout)

        @within_memory
        def geometry() -> Geometry:
            with self._renderer() as renderer:
                return renderer.geometry(view, look, timeout)

        with self._renderer() as renderer:
            return Rendering(renderer.color(view, look, timeout), view, self._parts.names, geometry)

    def __repr__(self) -> str:
        count = len(self._parts.names)
        return f"<kazanpy.Model of {count} object{'s' * (count != 1)}>"

    def __getstate__(self) -> Parts:
        return self._parts

    def __setstate__(self, parts: Parts) -> None:
        self._parts, self._layout = parts, Layout(parts.placements)
        self._idle: list[Renderer] = []

    @classmethod
    def _of(cls, parts: Parts) -> Self:
        model = cls.__new__(cls)
        model.__setstate__(parts)
        return model

    @contextmanager
    def _renderer(self) -> Iterator[Renderer]:
        """Each thread takes its own, so there is no lock for a fork to leave held."""
        if current_listener():  # What it records would report to this listener for ever.
            yield Renderer(self._layout)
            return
        try:
            renderer = self._idle.pop()
        except IndexError:
            renderer = Renderer(self._layout)
        yield renderer
        self._idle.append(renderer)


@methods_in_default_modes
class Rendering:
    """One view of a model. Depth, normals and ids are drawn when one of them is first read."""

    def __init__(
        self, image: Image, view: views.View, names: list[str], geometry: Callable[[], Geometry]
    ) -> None:
        self.image, self._names = image, names
        self.pose, self.intrinsics = view.stated()
        self._geometry: Geometry | Callable[[], Geometry] = geometry

    @property
    def color(self) -> NDArray[np.uint8]:
        """(height, width, 4): sRGB, with straight alpha."""
        return np.asarray(self.image)

    @property
    def depth(self) -> NDArray[np.float32]:
        """(height, width): the distance along the view axis, in the model's units; 0 if empty."""
        return self._drawn().depth

    @property
    def normals(self) -> NDArray[np.float32]:
        """(height, width, 3): unit vectors in the world's axes; 0 if empty."""
        return self._drawn().normals

    @property
    def ids(self) -> NDArray[np.uint32]:
        """(height, width): keys of `names`; 0 if empty."""
        return self._drawn().ids

    @property
    def names(self) -> dict[int, str]:
        return dict(enumerate(self._names, 1))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.image.__array__(dtype, copy)

    def __repr__(self) -> str:
        return f"<kazanpy.Rendering {'x'.join(map(str, self.image.size))}>"

    def _repr_png_(self) -> bytes:
        return self.image._repr_png_()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_geometry": self._drawn()}

    def _drawn(self) -> Geometry:
        if callable(geometry := self._geometry):
            self._geometry = geometry = geometry()
        return geometry
