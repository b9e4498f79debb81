"""kazanpy's render passes, as Vulkan's dynamic rendering."""

from typing import Any, NamedTuple

from benchmarks.vulkan.binding import VK, PeerError
from benchmarks.vulkan.resources import Resources
from kazanpy.device.commands import Attachment, RenderPass
from kazanpy.raster.state.pipeline import Rect, ResolveMode


class Target(NamedTuple):
    """What a Vulkan pipeline must know of its pass. A format of 0 means no attachment."""

    colors: tuple[int, ...]
    depth: int
    stencil: int
    samples: int
    view_mask: int


def _attachments(command: RenderPass) -> list[Attachment]:
    return [each for each in (*command.colors, command.depth, command.stencil) if each]


def target_of(command: RenderPass) -> Target:
    depth, stencil = command.depth, command.stencil
    if depth and stencil and depth.view.image is not stencil.view.image:
        raise PeerError("Vulkan keeps depth and stencil in one image. Use a format with both.")
    return Target(
        tuple(each.view.format.number if each else 0 for each in command.colors),
        depth.view.image.format.number if depth else 0,
        stencil.view.image.format.number if stencil else 0,
        next((each.view.samples for each in _attachments(command)), command.samples),
        command.view_mask,
    )


def area_of(command: RenderPass) -> Rect:
    views = [each.view for each in _attachments(command)]
    return command.area or Rect(0, 0, min(v.width for v in views), min(v.height for v in views))


def rendering_info(command: RenderPass, resources: Resources) -> dict[str, Any]:
    def describe(attachment: Attachment | None, clear: str) -> dict[str, Any]:
        if not attachment:
            return {}
        format = attachment.view.format
        info = {
            "imageView": resources.attachment(attachment.view),
            "imageLayout": VK.IMAGE_LAYOUT_GENERAL,
            "loadOp": attachment.load,
            "storeOp": attachment.store,
            "clearValue": _clear_value(attachment, clear),
        }
        if attachment.resolve:
            averages = clear == "color" and not format.is_integer
            usual = ResolveMode.AVERAGE if averages else ResolveMode.SAMPLE_ZERO
            info["resolveMode"] = attachment.resolve_mode or usual
            info["resolveImageView"] = resources.attachment(attachment.resolve)
            info["resolveImageLayout"] = VK.IMAGE_LAYOUT_GENERAL
        return info

    return {
        "renderArea": rectangle(area_of(command)),
        "layerCount": command.layers,
        "viewMask": command.view_mask,
        "pColorAttachments": [describe(each, "color") for each in command.colors],
        "pDepthAttachment": describe(command.depth, "depth") or None,
        "pStencilAttachment": describe(command.stencil, "stencil") or None,
    }


def _clear_value(attachment: Attachment, aspect: str) -> dict[str, Any]:
    clear = attachment.clear
    if aspect != "color":
        return {"depthStencil": {aspect: clear[0] if aspect == "depth" else int(clear[0])}}
    if attachment.view.format.is_integer:
        return {"color": {"uint32": tuple(int(value) % 2**32 for value in clear)}}
    return {"color": {"float32": tuple(clear)}}


def overlap(one: Rect, other: Rect) -> Rect:
    x, y = max(one.x, other.x), max(one.y, other.y)
    right = min(one.x + one.width, other.x + other.width)
    bottom = min(one.y + one.height, other.y + other.height)
    return Rect(x, y, max(right - x, 0), max(bottom - y, 0))


def rectangle(rect: Rect) -> tuple[tuple[int, int], tuple[int, int]]:
    return (rect.x, rect.y), (rect.width, rect.height)
