"""Checks a pass's attachments, and describes them to the rasterizer."""

from typing import Any, NamedTuple

import numpy as np

from kazanpy.device.commands import Attachment, RenderPass
from kazanpy.device.format_features import is_renderable, usual_resolve_mode
from kazanpy.device.kernels import lasting_kernel
from kazanpy.device.limits import MAX_IMAGE_LAYERS, MAX_IMAGE_SIZE
from kazanpy.device.resources import ImageView, Surface
from kazanpy.errors import LimitError, UnsupportedError, UsageError
from kazanpy.raster.records import MAX_ATTACHMENTS
from kazanpy.raster.resolve import resolve
from kazanpy.raster.samples import POSITIONS
from kazanpy.raster.state import LoadOp, Rect, ResolveMode, StoreOp
from kazanpy.raster.targets import Targets, word_count
from kazanpy.raster.transfer import TRANSFER, transfer
from kazanpy.texel.formats import FORMATS, Format, encode_texel


class _Aspect(NamedTuple):
    role: str
    attachment: Attachment

    @property
    def views(self) -> list[ImageView]:
        return [view for view in (self.attachment.view, self.attachment.resolve) if view]

    @property
    def format(self) -> Format:
        return (
            FORMATS["S8_UINT"] if self.role == "stencil" else self.attachment.view.format.planes[0]
        )

    def surface(self, view: ImageView) -> Surface:
        return (view.stencil_surface if self.role == "stencil" else None) or view.surface

    @property
    def resolve_mode(self) -> ResolveMode:
        mode = self.attachment.resolve_mode or usual_resolve_mode(self.format)
        if mode == ResolveMode.AVERAGE and self.format.is_integer:
            raise UsageError(f"the samples of {self.format} cannot be averaged.")
        return mode

    def check(self) -> None:
        view, target = self.attachment.view, self.attachment.resolve
        for format in (each.format for each in self.views):
            roles = {"depth": format.has_depth, "stencil": format.has_stencil}
            if not roles.get(self.role, not any(roles.values())):
                raise UsageError(f"a {format} image cannot be a {self.role} attachment.")
        if not is_renderable(view.format):
            raise UnsupportedError(
                f"kazanpy cannot draw to {view.format}. Use a format with four channels."
            )
        if target and (
            target.samples > 1
            or (self.role != "stencil" and target.format.planes[0] != self.format)
        ):
            raise UsageError(f"{view} resolves to an image of its own format with one sample.")


class Attachments:
    def __init__(self, command: RenderPass) -> None:
        if len(command.colors) > MAX_ATTACHMENTS:
            raise LimitError(
                f"a pass has {len(command.colors)} colour attachments; "
                f"the limit is {MAX_ATTACHMENTS}."
            )
        given = [("depth", command.depth), ("stencil", command.stencil)]
        given += [("colour", each) for each in command.colors]
        aspects = [_Aspect(role, each) if each else None for role, each in given]
        present = [each for each in aspects if each]
        for aspect in present:
            aspect.check()
        counts = {each.attachment.view.samples for each in present} or {command.samples}
        if len(counts) > 1 or not counts <= POSITIONS.keys():
            raise UsageError(
                f"a pass needs one sample count out of {list(POSITIONS)}, not {sorted(counts)}."
            )
        depth, stencil, *colors = (each.format if each else None for each in aspects)
        self.targets = Targets(tuple(colors), depth, stencil is not None, counts.pop())
        self._placed = [
            (a, p) for a, p in zip(aspects, self.targets.first_planes, strict=False) if a
        ]
        views = [view for each in present for view in each.views]
        self.area = _area(command, views)
        most = min((max(view.layers, view.depth) for view in views), default=MAX_IMAGE_LAYERS)
        if (
            not 1 <= max(command.layers, command.view_mask.bit_length()) <= most
            or command.view_mask < 0
        ):
            raise UsageError(f"a pass has layers or views beyond the {most} of its attachments.")
        for each in present:  # so that they compile while the draws are prepared
            lasting_kernel(transfer, TRANSFER, each.format.size, True)

    def surfaces(self, layer: int, *, first: bool, last: bool) -> list[tuple[Any, ...]]:
        """The SURFACE records of one round. Between rounds, every attachment is kept."""
        records: list[tuple[Any, ...]] = []
        samples = self.targets.samples
        for aspect, plane in self._placed:
            attachment, format = aspect.attachment, aspect.format
            clears = first and attachment.load == LoadOp.CLEAR
            stores = not last or attachment.store == StoreOp.STORE
            clear = encode_texel(format, attachment.clear) if clears else b""
            load = 0 if clears else lasting_kernel(transfer, TRANSFER, format.size, False).address
            store = lasting_kernel(transfer, TRANSFER, format.size, True).address
            records.append((
                load, 0, store if stores else 0, *_place(aspect.surface(attachment.view), layer),
                samples, plane, word_count(format) * clears,
                np.frombuffer(clear.ljust(16, b"\0"), np.int32),
            ))  # fmt: skip
            if last and attachment.resolve:
                mode, combine = aspect.resolve_mode, 0
                if mode != ResolveMode.SAMPLE_ZERO and samples > 1:
                    combine = lasting_kernel(resolve, TRANSFER, format, mode, samples).address
                place = _place(aspect.surface(attachment.resolve), layer)
                records.append((0, combine, store, *place, 1, plane, 0, (0, 0, 0, 0)))
        return records

    def touch_every_tile(self, *, first: bool, last: bool) -> bool:
        attachments = [aspect.attachment for aspect, _ in self._placed]
        return any((first and a.load == LoadOp.CLEAR) or (last and a.resolve) for a in attachments)


def _place(surface: Surface, layer: int) -> tuple[int, int, int, int]:
    address = surface.address + layer * surface.layer_pitch
    return address, surface.row_pitch, surface.layer_pitch, surface.sample_pitch


def _area(command: RenderPass, views: list[ImageView]) -> Rect:
    if not views and command.area is None:
        raise UsageError("a pass needs an attachment, or else an `area`.")
    width = min((view.width for view in views), default=MAX_IMAGE_SIZE)
    height = min((view.height for view in views), default=MAX_IMAGE_SIZE)
    area = Rect(*command.area) if command.area else Rect(0, 0, width, height)
    if min(area) < 0 or area.x + area.width > width or area.y + area.height > height:
        raise UsageError(f"the render area {area} is outside its {width}x{height} attachments.")
    return area
