"""The same as VK_EXT_rasterization_order_attachment_access."""
