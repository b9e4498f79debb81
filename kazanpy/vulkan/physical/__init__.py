"""The instance, and what its physical device says of itself."""
