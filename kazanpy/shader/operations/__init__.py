"""The instructions that compute a result from values."""
