"""The first form of the query in `khr_global_priority`."""
