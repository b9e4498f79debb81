"""The newer name of `ext_index_type_uint8`."""
