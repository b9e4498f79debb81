"""One rendering of a scene: its empty textures at one size, and the passes that fill them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kazanpy.api.arguments import about
from kazanpy.api.compute import plan_dispatch
from kazanpy.api.image import Image
from kazanpy.api.passes import BLACK, clear_colors, pass_size, plan_pass
from kazanpy.api.texture import Texture
from kazanpy.device.commands import Command
from kazanpy.errors import SceneError
from kazanpy.scene.assets import OUTPUT, SAMPLER_KEYS, Assets, Lens
from kazanpy.scene.draws import make_draw
from kazanpy.scene.tables import Table, named, pick
from kazanpy.scene.uniforms import SceneUniforms, Viewpoint, read_transform


class Pass(NamedTuple):
    """A pass's table, with its keys checked and the scene's defaults applied."""

    place: str
    options: Table
    lens: Lens | None
    uniforms: list[Table]


class Frame:
    def __init__(self, assets: Assets, size: tuple[int, ...], time: float) -> None:
        self._assets, self._time = assets, time
        self._drawn: set[Image] = set()
        self._textures = {name: partial(self._texture, name) for name in assets.textures}
        self.images: dict[str, Image] = {}
        for name, source in assets.textures.items():
            with about("size and format" if name == OUTPUT else f"textures.{name}"):
                self.images[name] = source.image_for(size)
                Texture(self.images[name], **pick(source.options, SAMPLER_KEYS))

    def commands(self, passes: list[Pass]) -> Iterator[Command]:
        lenses = {name: self._settle(lens, passes) for name, lens in self._assets.cameras.items()}
        for each in passes:
            with about(each.place):
                yield (self._compute if "shader" in each.options else self._plan)(each, lenses)
        if self.images[OUTPUT] not in self._drawn:
            raise SceneError(f'no pass draws to "{OUTPUT}"; leave `color` out of the last one')

    def _settle(self, lens: Lens, passes: list[Pass]) -> Lens:
        """A light's matrix must be the same where its shadow map is drawn and where it is read."""
        width, height = self.images[OUTPUT].size
        if first := next((each for each in passes if each.lens is lens), None):
            with about(first.place):
                width, height = pass_size(*self._attachments(first.options))
        return replace(lens, aspect=lens.aspect or width / height)

    def _attachments(self, options: Table) -> tuple[list[Image], Image | None]:
        color = options.get("color", OUTPUT)
        colors = [self._target(name) for name in (color if isinstance(color, list) else [color])]
        return colors, self._target(options["depth"]) if "depth" in options else None

    def _target(self, name: str) -> Image:
        image = named("texture", name, self.images)
        if self._assets.textures[name].image:
            raise SceneError(f"texture `{name}` has contents; a pass draws to an empty texture")
        return image

    def _texture(self, name: str, sampler: Table, written: bool) -> Texture:
        source, image = self._assets.textures[name], self.images[name]
        if written:
            self._drawn.add(self._target(name))
        if not source.image and image not in self._drawn:
            raise SceneError(f"texture `{name}` is empty, and no earlier pass draws to it")
        return Texture(image, **pick(source.options, SAMPLER_KEYS) | sampler)

    def _compute(self, each: Pass, lenses: dict[str, Lens]) -> Command:
        size, shader = self.images[OUTPUT].size, self._assets.compute_shader(each.options["shader"])
        viewpoint = Viewpoint(size, self._time, each.lens, lenses, read_transform({}))
        uniforms = SceneUniforms(each.uniforms, viewpoint, self._textures)
        workgroup = shader._stage.workgroup_size or ()
        covering = [-(-length // step) for length, step in zip(size, workgroup, strict=False)]
        return plan_dispatch(shader, each.options.get("groups", covering), uniforms)[0]

    def _plan(self, each: Pass, lenses: dict[str, Lens]) -> Command:
        colors, depth = self._attachments(each.options)
        size = pass_size(colors, depth)
        draws = []
        for index, options in enumerate(each.options["draws"]):
            with about(f"draws[{index}]"):
                with about("transform"):
                    model = read_transform(options.get("transform", {}))
                viewpoint = Viewpoint(size, self._time, each.lens, lenses, model)
                layers = [options.get("uniforms", {}), *each.uniforms]
                uniforms = SceneUniforms(layers, viewpoint, self._textures)
                draws.append(make_draw(options, self._assets, uniforms))
        given = clear_colors(each.options.get("clear_color"), len(colors))
        clears = [
            clear or (None if image in self._drawn else BLACK)
            for image, clear in zip(colors, given, strict=True)
        ]
        clear_depth = each.options.get("clear_depth", None if depth in self._drawn else 1.0)
        self._drawn.update(colors, [depth] if depth else [])
        return plan_pass(draws, colors, depth, clears, clear_depth)
