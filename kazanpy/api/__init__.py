"""The Python API. Import its names from `kazanpy`; these modules are internal."""
