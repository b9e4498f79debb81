"""Any image can be viewed in another format of its size, a swapchain's too."""
