"""The transfers that filter or convert texels: blits, resolves and mip generation."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kazanpy.device import transfers
from kazanpy.device.format_features import FormatFeature, format_features, usual_resolve_mode
from kazanpy.device.memory import Keeper
from kazanpy.device.resources import Image
from kazanpy.device.transfers import Aspect, Subresource, Triple
from kazanpy.device.transfers.copies import Move
from kazanpy.device.transfers.exact import srgb_tables
from kazanpy.device.transfers.kernel import JOB, RESAMPLE, Plan, resample
from kazanpy.device.transfers.regions import (
    Bytes,
    Part,
    aspect_of,
    boxes,
    levels,
    paired,
    parts,
    triple,
)
from kazanpy.errors import UnsupportedError, UsageError
from kazanpy.jit.kernel import cached_kernel
from kazanpy.jit.kinds import LANES
from kazanpy.jit.workers import Watch, run_parallel, thread_count
from kazanpy.raster.state import ResolveMode
from kazanpy.texel.descriptor import ViewType
from kazanpy.texel.state import Filter

_TAPS_PER_THREAD = 1 << 17
"""Less work than this takes no longer than waking a thread."""


class Taps(NamedTuple):
    """Along one axis. Both arrays have a row for each tap and a column for each target texel."""

    texels: NDArray[Any]
    weights: NDArray[Any]


def _picked(texels: NDArray[Any]) -> Taps:
    return Taps(texels[None], np.ones((1, len(texels))))


def _scaled(source: Sequence[int], target: Sequence[int], size: int, filter: int) -> Taps:
    """The specification's u, as an exact fraction. Each sequence is an axis's two bounds."""
    first, last = source if target[0] < target[1] else source[::-1]
    count = abs(target[1] - target[0])
    u, one = 2 * count * first + (2 * np.arange(count) + 1) * (last - first), 2 * count
    left, share = np.divmod(u - count, one)
    if filter == Filter.NEAREST or size == 1 or not share.any():
        return _picked(np.minimum(u // one, size - 1))
    # A tap never weighs nothing, since that would turn an infinite texel into NaN.
    texels = np.clip([left, left + (share > 0)], 0, size - 1)
    weight = np.where(share > 0, share / one, 0.5)
    return Taps(texels, np.array([1 - weight, weight]))


def _halved(size: int, averaged: bool) -> Taps:
    """A box filter. With an odd size, each texel covers parts of three."""
    half, index = size // 2, np.arange(max(size // 2, 1))
    if size == 1 or not averaged:
        return _picked(2 * index)
    middle = np.full(half, half)
    shares = [half - index, middle, index + 1] if size % 2 else [middle, middle]
    return Taps(2 * index + np.arange(len(shares))[:, None], np.array(shares) / size)


def _plan(
    old: Part, new: Part, axes: Sequence[Taps], mode: ResolveMode | None, is_mip: bool
) -> Plan:
    taps, narrow = tuple(len(axis.texels) for axis in axes), axes[0].texels.shape[1] < LANES
    steps = np.diff(axes[0].texels)
    stride = next((step for step in (1, 2) if not narrow and np.all(steps == step)), 0)
    even = all(np.all(axis.weights == 1 / len(axis.weights)) for axis in axes)
    filters = mode is None and not is_mip
    if filters and even and old.format == new.format and math.prod(taps).bit_count() == 1:
        mode = ResolveMode.AVERAGE
    return Plan(old.format, new.format, taps, stride, narrow, mode, filters, is_mip)


class Resample:
    """A step that fills a box of `new` from `old`. Along z, taps count planes of samples."""

    def __init__(
        self,
        old: Part,
        new: Part,
        box: Bytes,
        axes: Sequence[Taps],
        mode: ResolveMode | None = None,
        is_mip: bool = False,
    ) -> None:
        self._keeper = keeper = Keeper()
        keeper.keep((old, new))
        self._job = job = np.zeros((), JOB)
        job["target"], job["row_pitch"] = box.ctypes.data, new.row_pitch
        job["plane_pitch"] = new.plane_pitch % 2**31  # 2^31 belongs to a lone plane
        job["source"] = old.image.memory.address + old.start
        job["srgb_tables"] = keeper.address(srgb_tables())
        pitches = old.format.size, old.row_pitch, old.sample_pitch
        if old.format.is_compressed:
            view = old.image.view(None, old.level, 1, old.layers.start, type=ViewType.D2_ARRAY)
            job["source"], pitches = keeper.address(view.entry), (1, 1, 1)
        for index, ((texels, weights), pitch) in enumerate(zip(axes, pitches, strict=True)):
            taps, count = texels.shape
            room = max(count, LANES)
            offsets, shares = np.zeros((taps, room), np.int32), np.zeros((taps, room), np.float32)
            offsets[:, :count], shares[:, :count] = texels * pitch, weights
            job["axes"][index] = keeper.address(offsets), keeper.address(shares), count, room
        self._rows = box.shape[0] * box.shape[2]
        self._work = math.prod(axis.texels.size for axis in axes)
        self._kernel = cached_kernel(resample, RESAMPLE, _plan(old, new, axes, mode, is_mip))

    def link(self) -> None:
        _ = self._kernel.address

    def run(self, watch: Watch) -> None:
        # Even the least work goes to a worker, whose rounding and denormal modes are known.
        count = min(thread_count(), self._rows, self._work // _TAPS_PER_THREAD + 1)
        job, rows = self._job.ctypes.data, self._rows
        run_parallel(
            lambda i: self._kernel(job, rows * i // count, rows * (i + 1) // count), count, watch
        )


def _check_blit(old: Part, new: Part, filter: int) -> None:
    for part, feature in ((old, FormatFeature.BLIT_SRC), (new, FormatFeature.BLIT_DST)):
        if feature not in format_features(part.format).image:
            end = "from" if part is old else "to"
            raise UnsupportedError(f"kazanpy cannot blit {end} {part.format}. Copy it instead.")
        if part.image.samples > 1:
            raise UsageError(f"{part.image!r} is multisampled. Resolve or copy it instead.")
    colours = aspect_of(old.format) == aspect_of(new.format) == Aspect.COLOR
    integers = old.format.is_integer or new.format.is_integer
    if (not colours and old.format != new.format) or (
        integers and old.format.numeric != new.format.numeric
    ):
        raise UsageError(
            f"{old.format} does not convert to {new.format}. Depth and stencil keep their format, "
            "and integers stay integers of the same sign."
        )
    if filter not in tuple(Filter) or (filter == Filter.LINEAR and (integers or not colours)):
        raise UsageError(f"{old.format} cannot be filtered by {filter!r}. Use Filter.NEAREST.")


def _bounds(part: Part, given: tuple[Triple, Triple] | None) -> list[tuple[int, int]]:
    """For each axis. Along z they count planes, which may be layers."""
    first, last = (triple("a corner", corner) for corner in given or ((0, 0, 0), part.size))
    if any(max(ends) > size for *ends, size in zip(first, last, part.size, strict=True)):
        raise UsageError(f"the corners {first} and {last} are outside {part!r}.")
    layers = len(part.layers)
    return [*zip(first[:2], last[:2], strict=True), (first[2] * layers, last[2] * layers)]


def _decoded(old: Part, axes: Sequence[Taps]) -> tuple[Resample, Part, list[Taps]]:
    """Decodes the compressed texels that the taps reach, each once, to an image of their own."""
    reached = [np.arange(axis.texels.min(), axis.texels.max() + 1) for axis in axes]
    width, height, planes = map(len, reached)
    [plain] = parts(Image(old.format.decoded, width, height, layers=planes), Subresource())
    step = Resample(old, plain, plain.all(), [_picked(texels) for texels in reached])
    return step, plain, [Taps(axis.texels - axis.texels.min(), axis.weights) for axis in axes]


def _blit(
    old: Part, new: Part, region: transfers.ImageBlit, filter: int
) -> Iterator[Move | Resample]:
    _check_blit(old, new, filter)
    if old.image.depth == new.image.depth == 1 and old.planes != new.planes:
        raise UsageError(f"the source has {old.planes} layers, and the target {new.planes}.")
    source, target = _bounds(old, region.source_bounds), _bounds(new, region.target_bounds)
    if any(first == last for first, last in target):
        return
    filters = filter, filter, filter if old.image.depth > 1 else Filter.NEAREST
    axes = list(map(_scaled, source, target, (*old.size[:2], old.planes), filters))
    box = _cut(new, target)
    if old.format.is_compressed:
        step, old, axes = _decoded(old, axes)
        yield step
    runs = [axis.texels[0] for axis in axes if len(axis.texels) == 1]
    if old.format == new.format and len(runs) == 3 and all(np.all(np.diff(r) == 1) for r in runs):
        yield Move(_cut(old, [(run[0], run[-1] + 1) for run in runs]), box)
    else:
        yield Resample(old, new, box, axes)


def _cut(part: Part, bounds: Sequence[tuple[int, int]]) -> Bytes:
    (left, right), (top, bottom), (front, back) = map(sorted, bounds)
    size = part.format.size
    return part.all()[front:back, :, top:bottom, left * size : right * size]


def blit_image(command: transfers.BlitImage) -> Iterator[Move | Resample]:
    for region in command.regions:
        ends = parts(command.source, region.source), parts(command.target, region.target)
        for old, new in paired(*ends):
            yield from _blit(old, new, region, command.filter)


def resolve_image(command: transfers.ResolveImage) -> Iterator[Move | Resample]:
    for region in command.regions:
        for old, source, new, target in boxes(command.source, command.target, region):
            samples, format = old.image.samples, old.format
            if samples == 1 or new.image.samples > 1 or format != new.format:
                raise UsageError(
                    f"{old.image!r} has {samples} samples and {new.image!r} has "
                    f"{new.image.samples}, but a resolve goes from several to one in one format."
                )
            mode = command.mode or usual_resolve_mode(format)
            if mode == ResolveMode.SAMPLE_ZERO:
                yield Move(source[:, :1], target)
                continue
            if mode not in tuple(ResolveMode) or (
                mode == ResolveMode.AVERAGE and format.is_integer
            ):
                raise UsageError(f"{format} cannot be resolved by {mode!r}. Take sample zero.")
            planes, _, height, row = source.shape
            x, y, _ = region.source_offset
            each = np.arange(planes * samples).reshape(planes, samples).T
            axes = [_picked(x + np.arange(row // format.size)), _picked(y + np.arange(height))]
            axes.append(Taps(each, np.full(each.shape, 1 / samples)))
            yield Resample(old, new, target, axes, ResolveMode(mode))


def generate_mipmaps(command: transfers.GenerateMipmaps) -> Iterator[Resample]:
    for above, below in pairwise(levels(command.image, command.range)):
        for old, new in zip(above, below, strict=True):
            if old.format.is_compressed:
                raise UsageError(f"kazanpy cannot compress to {old.format}. Store each level.")
            axes = [_halved(size, not old.format.is_integer) for size in old.size]
            if old.image.depth == 1:
                axes[2] = _picked(np.arange(old.planes))
            yield Resample(old, new, new.all(), axes, is_mip=True)
