"""The first name of `khr_swapchain_maintenance1`."""
