"""What the device offers: features, formats and limits."""
