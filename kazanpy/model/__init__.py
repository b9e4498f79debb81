"""Model files, and their pictures.

A reader turns its format into `parts`. `views` places the camera and the lights, `renderer` draws
the parts with the shaders in `shaders/`, and `model` is the public face of them all.
"""
