"""The first name of `khr_calibrated_timestamps`."""
