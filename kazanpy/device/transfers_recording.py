"""A transfer command, checked and broken into steps once so that it can run many times."""

from collections.abc import Callable, Iterable
from typing import Any

from kazanpy.device import transfers, transfers_blit, transfers_copy
from kazanpy.device.transfers_blit import Resample
from kazanpy.device.transfers_copy import Move
from kazanpy.errors import UsageError
from kazanpy.jit.workers import Watch

PLANNERS: dict[type, Callable[[Any], Iterable[Move | Resample]]] = {
    transfers.CopyBuffer: transfers_copy.copy_buffer,
    transfers.FillBuffer: transfers_copy.fill_buffer,
    transfers.UpdateBuffer: transfers_copy.update_buffer,
    transfers.CopyBufferToImage: transfers_copy.copy_buffer_to_image,
    transfers.CopyImageToBuffer: transfers_copy.copy_image_to_buffer,
    transfers.CopyImage: transfers_copy.copy_image,
    transfers.ClearColorImage: transfers_copy.clear_color_image,
    transfers.ClearDepthStencilImage: transfers_copy.clear_depth_stencil_image,
    transfers.BlitImage: transfers_blit.blit_image,
    transfers.ResolveImage: transfers_blit.resolve_image,
    transfers.GenerateMipmaps: transfers_blit.generate_mipmaps,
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
