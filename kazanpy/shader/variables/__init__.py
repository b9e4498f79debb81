"""Where variables live, and the instructions that load, store and copy them."""
