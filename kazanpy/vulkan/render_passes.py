"""Render pass objects and framebuffers. Each subpass becomes a pass of the device's own."""

import operator
import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from kazanpy import device as core
from kazanpy.vulkan.entry import command, commands
from kazanpy.vulkan.logical import Device
from kazanpy.vulkan.memory import ImageView, format_of
from kazanpy.vulkan.objects import Object
from kazanpy.vulkan.registry import vk
from kazanpy.vulkan.structs import Struct


class Clear(NamedTuple):
    """A copy of a VkClearValue, read in every way that it may be meant."""

    floats: tuple[float, ...]
    signed: tuple[int, ...]
    unsigned: tuple[int, ...]

    @staticmethod
    def of(color: Struct) -> "Clear":
        return Clear(*(struct.unpack(words, color.raw) for words in ("4f", "4i", "4I")))

    def values(self, format: Any, aspect: str) -> tuple[float, ...]:
        if aspect != "color":
            return self.floats[:1] if aspect == "depth" else (self.unsigned[1] & 255,)
        if not format.is_integer:
            return self.floats
        return self.signed if format.numeric.is_signed else self.unsigned


NO_CLEAR = Clear((0.0,) * 4, (0,) * 4, (0,) * 4)


def load_op(number: int) -> core.LoadOp:
    """What may be anything is cleared: that is faster than loading, and the same every time."""
    return (
        core.LoadOp.CLEAR
        if number in (core.LoadOp.CLEAR, core.LoadOp.DONT_CARE)
        else core.LoadOp.LOAD
    )


def store_op(number: int) -> core.StoreOp:
    return core.StoreOp.DONT_CARE if number == core.StoreOp.DONT_CARE else core.StoreOp.STORE


def rect(area: Struct) -> core.Rect:
    return core.Rect(*struct.unpack("2i2I", area.raw))


def _index(reference: Struct | None) -> int | None:
    unused = reference is None or reference.attachment == vk.ATTACHMENT_UNUSED
    return None if unused or reference is None else int(reference.attachment)


class _Use(NamedTuple):
    """One aspect of an attachment that a subpass draws to."""

    aspect: str
    attachment: int
    resolve: int | None = None
    mode: int = 0


class Subpass:
    def __init__(self, description: Struct, formats: Sequence[Any], view_mask: int) -> None:
        self.view_mask = view_mask
        colors = [_index(each) for each in description.color_attachments]
        resolves = [_index(each) for each in description.resolve_attachments] or [None] * len(
            colors
        )
        self.colors = [
            None if index is None else _Use("color", index, target)
            for index, target in zip(colors, resolves, strict=True)
        ]
        self.depth_stencil: dict[str, _Use] = {}
        index = _index(description.depth_stencil_attachment)
        resolve = description.find("VkSubpassDescriptionDepthStencilResolve")
        target = _index(resolve.depth_stencil_resolve_attachment) if resolve else None
        self.unresolved: list[_Use] = []
        """Aspects that a resolve leaves alone in its target, which are still loaded."""
        for aspect in ("depth", "stencil"):
            if index is not None and getattr(formats[index], f"has_{aspect}"):
                resolves_it = target is not None and getattr(formats[target], f"has_{aspect}")
                mode = getattr(resolve, f"{aspect}_resolve_mode") if resolves_it else 0
                self.depth_stencil[aspect] = _Use(aspect, index, target if mode else None, mode)
            if target is not None and getattr(formats[target], f"has_{aspect}"):
                use = self.depth_stencil.get(aspect)
                self.unresolved += [] if use and use.mode else [_Use(aspect, target)]
        self.inputs = [_index(each) for each in description.input_attachments]
        self.touches = {*self.inputs, *colors, *resolves, index, target} - {None}


class RenderPass(Object):
    def __init__(self, info: Struct) -> None:
        formats = [format_of(each.format) for each in info.attachments]
        self._operations = [
            {
                "color": (each.load_op, each.store_op),
                "depth": (each.load_op, each.store_op),
                "stencil": (each.stencil_load_op, each.stencil_store_op),
            }
            for each in info.attachments
        ]
        multiview = info.find("VkRenderPassMultiviewCreateInfo")
        masks = (multiview and multiview.view_masks) or [
            getattr(each, "view_mask", 0) for each in info.subpasses
        ]
        self.subpasses = [
            Subpass(each, formats, mask) for each, mask in zip(info.subpasses, masks, strict=True)
        ]

    def passes(
        self, views: Sequence[ImageView], clears: Sequence[Clear], frame: core.RenderPass
    ) -> list[list[core.RenderPass]]:
        """For each subpass: the clears that must come first, and then its own pass."""
        return [self._passes(number, views, clears, frame) for number in range(len(self.subpasses))]

    def _passes(
        self,
        number: int,
        views: Sequence[ImageView],
        clears: Sequence[Clear],
        frame: core.RenderPass,
    ) -> list[core.RenderPass]:
        earlier, subpass, later = (
            self.subpasses[:number],
            self.subpasses[number],
            self.subpasses[number + 1 :],
        )
        frame, preludes = replace(frame, view_mask=subpass.view_mask), []

        def attach(use: _Use) -> core.Attachment:
            view, (load, store) = (
                views[use.attachment].attachment,
                self._operations[use.attachment][use.aspect],
            )
            clear = (clears[use.attachment] if load == core.LoadOp.CLEAR else NO_CLEAR).values(
                view.format, use.aspect
            )
            attachment = core.Attachment(view=view, load=load_op(load), clear=clear)
            if before := [each.view_mask for each in earlier if use.attachment in each.touches]:
                # With multiview, each view is loaded by the first subpass that draws it.
                fresh = frame.view_mask & ~reduce(operator.or_, before)
                if fresh and load == core.LoadOp.CLEAR:
                    preludes.append(
                        replace(frame, view_mask=fresh, **alone(use.aspect, attachment))
                    )
                attachment = replace(attachment, load=core.LoadOp.LOAD)
            elif use.attachment in subpass.inputs or use in subpass.unresolved:
                # Shaders read memory, which the pass's own clear would reach only at its end.
                if load == core.LoadOp.CLEAR:
                    preludes.append(replace(frame, **alone(use.aspect, attachment)))
                attachment = replace(attachment, load=core.LoadOp.LOAD)
            needed = any(use.attachment in each.touches for each in later)
            return replace(
                attachment,
                store=core.StoreOp.STORE if needed else store_op(store),
                resolve=None if use.resolve is None else views[use.resolve].attachment,
                resolve_mode=core.ResolveMode(use.mode) if use.mode else None,
            )

        for use in subpass.unresolved:
            attach(use)
        others: dict[str, Any] = {
            aspect: attach(use) for aspect, use in subpass.depth_stencil.items()
        }
        own = replace(
            frame, colors=[attach(use) if use else None for use in subpass.colors], **others
        )
        return [*preludes, own]


def alone(aspect: str, attachment: core.Attachment) -> dict[str, Any]:
    """The fields of a pass that has just this attachment."""
    return {"colors": [], "depth": None, "stencil": None} | (
        {"colors": [attachment]} if aspect == "color" else {aspect: attachment}
    )


class Framebuffer(Object):
    def __init__(self, info: Struct) -> None:
        imageless = info.flags & vk.FRAMEBUFFER_CREATE_IMAGELESS_BIT
        self.views: list[ImageView] = [] if imageless else info.attachments
        self.layers: int = info.layers
        self.latest: tuple[object, list[list[core.RenderPass]]] = None, []
        """How it was last begun, which is mostly how it is next begun, and the passes for that."""


@commands("vkCreateRenderPass", "vkCreateRenderPass2")
def create_render_pass(device: Device, info: Struct) -> RenderPass:
    return RenderPass(info)


@command
def create_framebuffer(device: Device, info: Struct) -> Framebuffer:
    return Framebuffer(info)


@command
def get_render_area_granularity(device: Device, render_pass: RenderPass, out: Struct) -> None:
    out.fill({"width": 1, "height": 1})
