"""The first form of `khr_global_priority`, without the query."""
