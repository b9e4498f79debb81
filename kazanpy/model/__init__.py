"""Model files, and their pictures.

A reader turns its format into `parts`, for a model or for a scene's mesh. `layout` makes draws of
them, `views` places the camera and the lights, `renderer` draws with the shaders in `shaders/`, and
`model` is the public face of them all.
"""
