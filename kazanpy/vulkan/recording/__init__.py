"""The `vkCmd` commands, which append records to a command buffer's stream."""
