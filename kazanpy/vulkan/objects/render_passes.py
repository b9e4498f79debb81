"""Render pass objects and framebuffers.

A render pass is a list of *steps*: a pass of the device's own for each subpass, and before that one
for each clear that has to come first. A step is a BEGIN_PASS record that has, in place of each
view, one more than the number of its attachment.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device.physical.format_features import usual_resolve_mode
from kazanpy.device.resources.handles import Kind
from kazanpy.device.stream.table import BEGIN_PASS, DEPTH, FIRST_COLOR, STENCIL
from kazanpy.errors import LimitError
from kazanpy.jit.language.memory import ADDRESS
from kazanpy.jit.language.records import record
from kazanpy.raster.state.pipeline import LoadOp, StoreOp
from kazanpy.raster.state.records import MAX_ATTACHMENTS
from kazanpy.texel.encoding.formats import Format
from kazanpy.vulkan.abi.entry import command, commands
from kazanpy.vulkan.abi.handles import Object
from kazanpy.vulkan.abi.structs import Struct
from kazanpy.vulkan.link import heap
from kazanpy.vulkan.objects.devices import Device
from kazanpy.vulkan.objects.images import format_of
from kazanpy.vulkan.registry import vk

RENDER_PASS = record(steps=ADDRESS, step_count=np.int32, count=np.int32)
FRAMEBUFFER = record(views=ADDRESS, count=np.int32, layers=np.int32)
"""In both, `count` is of attachments."""

ONLY_CLEARS = 1
"""The label of a step that is no subpass."""


def _index(reference: Struct | None) -> int | None:
    unused = reference is None or reference.attachment == vk.ATTACHMENT_UNUSED
    return None if unused or reference is None else int(reference.attachment)


class _Use(NamedTuple):
    """One aspect of an attachment that a subpass draws to."""

    place: int
    attachment: int
    resolve: int | None = None
    mode: int = 0


class Subpass:
    def __init__(self, description: Struct, formats: Sequence[Format], view_mask: int) -> None:
        self.view_mask = view_mask
        colors = [_index(each) for each in description.color_attachments]
        if len(colors) > MAX_ATTACHMENTS:
            raise LimitError(f"a subpass can have at most {MAX_ATTACHMENTS} colour attachments.")
        resolves = [_index(each) for each in description.resolve_attachments] or [None] * len(
            colors
        )
        self.colors = [
            _Use(place, index, target, usual_resolve_mode(formats[index]))
            for place, (index, target) in enumerate(zip(colors, resolves, strict=True), FIRST_COLOR)
            if index is not None
        ]
        self.depth_stencil: list[_Use] = []
        self.unresolved: list[_Use] = []
        """Aspects that a resolve leaves alone in its target, which are still loaded."""
        index = _index(description.depth_stencil_attachment)
        resolve = description.find("VkSubpassDescriptionDepthStencilResolve")
        target = _index(resolve.depth_stencil_resolve_attachment) if resolve else None
        for place, aspect in ((DEPTH, "depth"), (STENCIL, "stencil")):
            target_has_it, mode = (
                target is not None and getattr(formats[target], f"has_{aspect}"),
                0,
            )
            if index is not None and getattr(formats[index], f"has_{aspect}"):
                mode = getattr(resolve, f"{aspect}_resolve_mode") if target_has_it else 0
                self.depth_stencil.append(_Use(place, index, target if mode else None, mode))
            if target is not None and target_has_it and not mode:
                self.unresolved.append(_Use(place, target))
        self.inputs = [_index(each) for each in description.input_attachments]
        self.touches = {*self.inputs, *colors, *resolves, index, target} - {None}


def _step(view_mask: int, attachments: dict[int, tuple[Any, ...]], label: int = 0) -> NDArray[Any]:
    step = np.zeros((), BEGIN_PASS.dtype)
    step["command"], step["length"] = BEGIN_PASS.number, step.itemsize
    step["view_mask"], step["label"] = view_mask, label
    for place, attachment in attachments.items():
        step["attachments"][place] = attachment
    return step


class RenderPass(Object):
    kind = Kind.RENDER_PASS

    def __init__(self, info: Struct) -> None:
        formats = [format_of(each.format) for each in info.attachments]
        multiview = info.find("VkRenderPassMultiviewCreateInfo")
        masks = (multiview and multiview.view_masks) or [
            getattr(each, "view_mask", 0) for each in info.subpasses
        ]
        self.subpasses = [
            Subpass(each, formats, mask) for each, mask in zip(info.subpasses, masks, strict=True)
        ]
        numbers = range(len(self.subpasses))
        steps = [step for n in numbers for step in self._steps_of(n, info.attachments)]
        self._steps = heap.array(steps, BEGIN_PASS.dtype)
        self.publish(
            heap.array((self._steps.ctypes.data, len(self._steps), len(formats)), RENDER_PASS)
        )

    def _steps_of(self, number: int, attachments: Sequence[Struct]) -> Iterator[NDArray[Any]]:
        earlier, (subpass, *later) = self.subpasses[:number], self.subpasses[number:]
        own = {}
        for use in (*subpass.unresolved, *subpass.depth_stencil, *subpass.colors):
            given, prefix = attachments[use.attachment], "stencil_" * (use.place == STENCIL)
            load, store = getattr(given, f"{prefix}load_op"), getattr(given, f"{prefix}store_op")
            before = [each.view_mask for each in earlier if use.attachment in each.touches]
            # Shaders read memory, which the pass's own clear would reach only at its end.
            if before or use.attachment in subpass.inputs or use in subpass.unresolved:
                # With multiview, each view is loaded by the first subpass that draws it.
                fresh = subpass.view_mask & ~reduce(operator.or_, before, 0)
                if load == LoadOp.CLEAR and (fresh or not before):
                    cleared = use.attachment + 1, 0, 0, load, StoreOp.STORE, 0
                    yield _step(fresh, {use.place: cleared}, ONLY_CLEARS)
                load = LoadOp.LOAD
            if any(use.attachment in each.touches for each in later):
                store = StoreOp.STORE
            if use not in subpass.unresolved:
                resolve = 0 if use.resolve is None else use.resolve + 1
                own[use.place] = use.attachment + 1, resolve, use.mode, load, store, 0
        yield _step(subpass.view_mask, own)


class Framebuffer(Object):
    kind = Kind.FRAMEBUFFER

    def __init__(self, info: Struct) -> None:
        imageless = info.flags & vk.FRAMEBUFFER_CREATE_IMAGELESS_BIT
        views = [] if imageless else [view.handle for view in info.attachments]
        self._views = heap.array(views, np.int64)
        self.publish(heap.array((self._views.ctypes.data, len(views), info.layers), FRAMEBUFFER))


@commands("vkCreateRenderPass", "vkCreateRenderPass2")
def create_render_pass(device: Device, info: Struct) -> RenderPass:
    return RenderPass(info)


@command
def create_framebuffer(device: Device, info: Struct) -> Framebuffer:
    return Framebuffer(info)


@command
def get_render_area_granularity(device: Device, render_pass: RenderPass, out: Struct) -> None:
    out.fill({"width": 1, "height": 1})
