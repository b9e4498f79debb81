"""The same as VK_EXT_depth_clamp_zero_one."""
