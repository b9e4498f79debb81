"""The votes that came before Vulkan 1.1's."""
