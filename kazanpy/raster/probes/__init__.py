"""The kernels of a draw that is being explained."""
