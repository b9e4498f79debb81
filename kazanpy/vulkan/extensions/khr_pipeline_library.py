"""What `ext_graphics_pipeline_library` builds on."""
