"""One measurement, for a fresh process on Linux: the peak memory of drawing a large mesh.

Usage: python -m benchmarks.memory WIDTH HEIGHT AROUND ACROSS
"""

import json
import sys
from pathlib import Path

from benchmarks.workloads import Size, mesh
from kazanpy import device

RESET = Path("/proc/self/clear_refs")


def _peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def measure(size: Size, around: int, across: int) -> dict[str, int]:
    """`beyond_bytes` is all else that the process holds, Python and LLVM included."""
    (render_pass,), _ = mesh(size, around, across)
    assert isinstance(render_pass, device.RenderPass)
    (draw,) = render_pass.draws
    assert draw.index_buffer
    targets = [each.view.image for each in (*render_pass.colors, render_pass.depth) if each]
    buffers = [draw.index_buffer.buffer, draw.vertex_buffers[0].buffer]
    own = sum(each.size for each in buffers) + sum(each.memory_size for each in targets)
    RESET.write_text("5")  # Forgets the peak of making the mesh.
    device.record([render_pass]).submit()
    return {"triangles": draw.count // 3, "own_bytes": own, "beyond_bytes": _peak_bytes() - own}


if __name__ == "__main__":
    width, height, around, across = map(int, sys.argv[1:])
    print(json.dumps(measure((width, height), around, across)))
