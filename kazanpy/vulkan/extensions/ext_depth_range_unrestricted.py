"""Once this is enabled, viewports and float attachments take depths outside 0 to 1."""
