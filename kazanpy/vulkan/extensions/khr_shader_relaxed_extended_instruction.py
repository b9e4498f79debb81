"""Debug information may refer to what is defined after it."""
