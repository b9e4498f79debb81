"""The older name of `khr_load_store_op_none`."""
