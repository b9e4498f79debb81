"""The same as VK_KHR_line_rasterization."""
