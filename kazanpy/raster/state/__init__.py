"""Fixed-function state, and the records and layouts that all stages share."""
