"""Input assembly reads indices of 1, 2 or 4 bytes alike."""
