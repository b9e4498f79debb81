"""Many frames of one scene or model, in order, on any executor. The manual is docs/batches.md.

`frames` keeps a bounded number of frames in flight. A *carrier* (`carriers`, `cluster`) takes each
to a worker, and takes the assets only to workers that say they lack them (`worker`). `output`
writes frames to files so that a batch can resume, by the record that `journal` keeps.
"""

from kazanpy.batch.frames import render_frames

__all__ = ["render_frames"]
