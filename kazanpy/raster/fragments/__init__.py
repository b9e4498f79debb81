"""From a pending fragment to a colour: interpolation, the fragment shader and blending."""
