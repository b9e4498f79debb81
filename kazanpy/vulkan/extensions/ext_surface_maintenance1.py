"""The first name of `khr_surface_maintenance1`."""
