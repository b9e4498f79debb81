"""A shader's sample mask may leave out the samples that failed the early tests."""
