"""The control shader, the tessellator and the evaluation shader."""
