"""What native code needs to run with no Python: the system, waiting, and finding routines."""
