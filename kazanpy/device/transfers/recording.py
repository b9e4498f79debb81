"""A transfer command, checked and broken into steps once so that it can run many times."""

from collections.abc import Callable, Iterable
from typing import Any

from kazanpy.device import transfers
from kazanpy.device.transfers import blits, copies
from kazanpy.device.transfers.blits import Resample
from kazanpy.device.transfers.copies import Move
from kazanpy.errors import UsageError
from kazanpy.jit.workers import Watch

PLANNERS: dict[type, Callable[[Any], Iterable[Move | Resample]]] = {
    transfers.CopyBuffer: copies.copy_buffer,
    transfers.FillBuffer: copies.fill_buffer,
    transfers.UpdateBuffer: copies.update_buffer,
    transfers.CopyBufferToImage: copies.copy_buffer_to_image,
    transfers.CopyImageToBuffer: copies.copy_image_to_buffer,
    transfers.CopyImage: copies.copy_image,
    transfers.ClearColorImage: copies.clear_color_image,
    transfers.ClearDepthStencilImage: copies.clear_depth_stencil_image,
    transfers.BlitImage: blits.blit_image,
    transfers.ResolveImage: blits.resolve_image,
    transfers.GenerateMipmaps: blits.generate_mipmaps,
}


class RecordedTransfer:
    def __init__(self, command: transfers.Transfer) -> None:
        try:
            self._steps = list(PLANNERS[type(command)](command))
        except UsageError as error:
            raise UsageError(f"{type(command).__name__}: {error}") from None

    def link(self) -> None:
        for step in self._steps:
            step.link()

    def run(self, watch: Watch) -> None:
        for step in self._steps:
            step.run(watch)
