"""Render passes.

`attachments` begins a pass. Each draw then only adds a record to a list (`draws`), with what its
state has become (`variants`, `viewports`, `restarts`). The list is drawn when the pass ends, or
earlier if a barrier or a clear needs it to be. What is drawn at once is a *part* (`parts`).

A part is drawn in *rounds* (`rounds`): as much geometry as the arena holds, and then the tiles.
Nearly every pass is one part of one round.
"""
