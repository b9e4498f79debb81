"""The ballots and broadcasts that came before Vulkan 1.1's."""
